"""The streamed forms of the Anthropic and Responses APIs, which Claude Code and Codex use."""

import json


def anthropic_events(reply):
    yield {"type": "message_start", "message": reply | {"content": [], "stop_reason": None}}
    for index, block in enumerate(reply["content"]):
        if block["type"] == "text":
            empty, delta = {"text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {"input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": reply["stop_reason"]}
    yield {"type": "message_delta", "delta": ending, "usage": reply["usage"]}
    yield {"type": "message_stop"}


def responses_events(reply):
    yield {"type": "response.created", "response": {"id": reply["id"]}}
    for item in reply["output"]:
        yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": reply}


def stream(api, reply):
    events = {"anthropic": anthropic_events, "responses": responses_events}[api](reply)
    return "".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events)
