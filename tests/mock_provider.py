"""A loopback server that speaks the OpenAI, Anthropic and Gemini APIs from one script."""

import json
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from mock_stream import stream

INPUT_TOKENS, OUTPUT_TOKENS = 100, 10
MODELS = {
    "openai": "openai:gpt-4o-mini",
    "anthropic": "anthropic:claude-haiku-4-5",
    "gemini": "gemini:gemini-3.5-flash-lite",
}


@dataclass
class Seen:
    api: str
    system: str
    user: str
    tool_results: list
    key: str
    body: dict


@dataclass
class Say:
    text: str = ""
    tool: tuple | None = None  # its name and arguments
    usage: bool = True
    cut_off: bool = False
    refused: bool = False
    half: bool = False  # the connection breaks in the middle of the reply


@dataclass
class Fail:
    status: int  # 0 drops the connection
    message: str = "failed"
    code: str = "error"
    headers: dict = field(default_factory=dict)


class MockProvider(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []
        self.script = lambda seen: "ok"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        pass  # a client that was killed or timed out


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        api = next(api for ending, api in APIS.items() if ending in self.path)
        key = "".join(filter(None, map(self.headers.get, KEY_HEADERS))).removeprefix("Bearer ")
        seen = Seen(api, *READERS[api](body), key, body)
        self.server.seen.append(seen)
        reply = self.server.script(seen)
        if isinstance(reply, Fail):
            error = {"message": reply.message, "type": reply.code, "code": reply.code}
            if api == "gemini":
                error = {"message": reply.message, "code": reply.status, "status": reply.code}
            self.close_connection = not reply.status
            if reply.status:
                self.send(reply.status, {"type": "error", "error": error}, reply.headers)
        else:
            say = Say(reply) if isinstance(reply, str) else reply
            said = say if isinstance(say, dict) else WRITERS[api](say)
            if body.get("stream"):
                said |= {"id": uuid.uuid4().hex, "model": body["model"]}
                self.send(200, stream(api, said), {"Content-Type": "text/event-stream"})
            else:
                self.send(200, said, {}, half=getattr(say, "half", False))

    def send(self, status, document, headers, half=False):
        data = (document if isinstance(document, str) else json.dumps(document)).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data[: len(data) // (1 + half)])
        self.close_connection |= half

    def log_message(self, *arguments):
        pass


def text_of(content):
    return (
        content if isinstance(content, str) else "".join(p.get("text", "") for p in content or [])
    )


def read_openai(body):
    def said(*roles):
        return [text_of(each["content"]) for each in body["messages"] if each["role"] in roles]

    return "".join(said("system", "developer")), said("user")[0], said("tool")


def read_responses(body):
    results = [
        each["output"] for each in body["input"] if each.get("type") == "function_call_output"
    ]
    user = [each["content"] for each in body["input"] if each.get("role") == "user"][-1]
    return body.get("instructions", ""), text_of(user), results


def read_anthropic(body):
    parts = [p for each in body["messages"] for p in each["content"] if isinstance(p, dict)]
    results = [text_of(part["content"]) for part in parts if part["type"] == "tool_result"]
    return text_of(body.get("system")), text_of(body["messages"][0]["content"]), results


def read_gemini(body):
    parts = [part for each in body["contents"] for part in each["parts"]]
    responses = [
        part["functionResponse"]["response"] for part in parts if "functionResponse" in part
    ]
    results = [next(iter(response.values())) for response in responses]
    system = text_of(body.get("systemInstruction", {}).get("parts"))
    return system, text_of(body["contents"][0]["parts"]), results


def write_openai(say):
    message = {"role": "assistant", "content": say.text}
    if say.tool:
        function = {"name": say.tool[0], "arguments": json.dumps(say.tool[1])}
        message["tool_calls"] = [{"id": "call_1", "type": "function", "function": function}]
    if say.refused:
        message |= {"content": None, "refusal": "I will not."}
    reason = "length" if say.cut_off else "tool_calls" if say.tool else "stop"
    usage = {"prompt_tokens": INPUT_TOKENS, "completion_tokens": OUTPUT_TOKENS, "total_tokens": 110}
    return {
        "id": "1",
        "object": "chat.completion",
        "created": 1,
        "model": "mock",
        "choices": [{"index": 0, "message": message, "finish_reason": reason}],
        **({"usage": usage} if say.usage else {}),
    }


def write_responses(say):
    text = {"type": "output_text", "text": say.text, "annotations": []}
    output = [{"type": "message", "id": "m1", "role": "assistant", "content": [text]}]
    if say.tool:
        call = {
            "call_id": uuid.uuid4().hex,
            "name": say.tool[0],
            "arguments": json.dumps(say.tool[1]),
        }
        output = [
            {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2ln"},
            {"type": "function_call", "id": "fc_1", **call},
        ]
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS, "total_tokens": 110}
    about = {"id": "1", "object": "response", "created_at": 1, "model": "mock"}
    return {**about, "status": "completed", "output": output, "usage": usage}


def write_anthropic(say):
    content = [{"type": "text", "text": say.text}] if say.text else []
    if say.tool:
        call = {"id": uuid.uuid4().hex, "name": say.tool[0], "input": say.tool[1]}
        content.append({"type": "tool_use", **call})
    reason = "max_tokens" if say.cut_off else "tool_use" if say.tool else "end_turn"
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    return {
        "id": "1",
        "type": "message",
        "role": "assistant",
        "model": "mock",
        "content": content,
        "stop_reason": "refusal" if say.refused else reason,
        **({"usage": usage} if say.usage else {}),
    }


def write_gemini(say):
    part = {"text": say.text}
    if say.tool:
        part = {
            "functionCall": {"name": say.tool[0], "args": say.tool[1]},
            "thoughtSignature": "c2ln",
        }
    reason = "MAX_TOKENS" if say.cut_off else "SAFETY" if say.refused else "STOP"
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    return {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": reason}],
        "modelVersion": "mock",
        **({"usageMetadata": usage} if say.usage else {}),
    }


KEY_HEADERS = ("x-goog-api-key", "x-api-key", "Authorization")
APIS = {
    "/chat/completions": "openai",
    "/responses": "responses",
    "/messages": "anthropic",
    ":generateContent": "gemini",
}
READERS = {api: globals()[f"read_{api}"] for api in APIS.values()}
WRITERS = {api: globals()[f"write_{api}"] for api in APIS.values()}
