"""An OpenAI-compatible mock on loopback, cheap enough not to be what a benchmark measures.

It answers "right" after a delay, and a GET with the requests so far and their times.
"""

import asyncio
import json
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager

_HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n"
_DSPY_FORM = "<answer>\nright\n</answer>"


def _reply(request):
    text = _DSPY_FORM if b"<answer>" in request else "right"
    choice = {
        "index": 0,
        "finish_reason": "stop",
        "message": {"role": "assistant", "content": text},
    }
    read = len(request) // 4
    usage = {"prompt_tokens": read, "completion_tokens": 2, "total_tokens": read + 2}
    about = {"id": "1", "object": "chat.completion", "created": 1, "model": "gpt-4o-mini"}
    return {**about, "choices": [choice], "usage": usage}


class _Connection(asyncio.Protocol):
    def __init__(self, delay, times):
        self._delay, self._times, self._read = delay, times, b""

    def connection_made(self, transport):
        self._transport = transport

    def data_received(self, data):
        self._read += data
        head, whole, body = self._read.partition(b"\r\n\r\n")
        length = head.lower().partition(b"content-length:")[2].partition(b"\r")[0]
        if not whole or len(body) < int(length or 0):
            return
        self._read = b""
        if head.startswith(b"GET"):
            self._send(self._times)
            self._times.clear()
        else:
            self._times.append(time.monotonic())
            asyncio.get_running_loop().call_later(self._delay, self._send, _reply(body))

    def _send(self, document):
        body = json.dumps(document).encode()
        self._transport.write(_HEAD % len(body) + body)


async def _serve(delay):
    loop, times = asyncio.get_running_loop(), []
    server = await loop.create_server(
        lambda: _Connection(delay, times), "127.0.0.1", 0, backlog=4096
    )
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


@contextmanager
def instant_provider(delay=0.0):
    """Its URL."""
    with subprocess.Popen([sys.executable, __file__, str(delay)], stdout=subprocess.PIPE) as server:
        try:
            yield f"http://127.0.0.1:{int(server.stdout.readline())}/v1"
        finally:
            server.kill()


def request_times(url):
    """When each request came, since the last time that this was asked."""
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as reply:
        return json.load(reply)


if __name__ == "__main__":
    asyncio.run(_serve(float(sys.argv[1])))
