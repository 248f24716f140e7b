"""What runs in a Dask worker: it passes orders to a run's child, and keeps the replies."""

import asyncio
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from functools import partial
from typing import Any

from skillratchet.runner.cluster.frames import received, send

POLL_SECONDS = 5.0
_ABANDONED_SECONDS, _KEPT_SECONDS = 120, 7 * 86_400
Held = asyncio.Future[bytes | None]  # None if the child died

_posts: dict[str, _Post] = {}
_held: dict[str, tuple[Held, _Post]] = {}  # by invocation; they outlive their coordinator


class _Post:
    """For one coordinator."""

    def __init__(self, name: str) -> None:
        self.name, self.heard = name, time.monotonic()
        self.running: dict[str, Held] = {}
        self._ready: list[tuple[str, bytes | None]] = []
        self._has_news = asyncio.Event()

    async def start(self, folder: str, setup: tuple[list[str], bytes]) -> tuple[str, Any]:
        ours, theirs = socket.socketpair()
        with theirs:
            self._child = subprocess.Popen(
                [sys.executable, "-P", "-m", f"{__package__}.child", str(theirs.fileno())],
                cwd=folder if os.path.isdir(folder) else None,  # noqa: PTH112
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        reader, self.writer = await asyncio.open_connection(sock=ours)
        send(self.writer, setup)
        self._messages = received(reader)
        problem, about = await anext(self._messages, ("its process ended while loading.", None))
        self.heard, _posts[self.name] = time.monotonic(), self
        self._tasks = asyncio.gather(self._read(), self._end_when_abandoned())
        return problem, about

    def offer(self, invocation: str, held: Held | None) -> None:
        self._ready.append((invocation, held.result() if held and not held.cancelled() else None))
        self._has_news.set()

    async def news(self) -> list[tuple[str, bytes | None]]:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._has_news.wait(), POLL_SECONDS)
        self._has_news.clear()
        self.heard, ready, self._ready = time.monotonic(), self._ready, []
        return ready

    async def _read(self) -> None:
        async for invocation, reply in self._messages:
            if held := self.running.pop(invocation, None):
                held.set_result(reply)
        del _posts[self.name]
        for invocation in self.running:
            _held.pop(invocation)[0].set_result(None)
        self._has_news.set()
        self.writer.close()
        asyncio.get_running_loop().call_later(_KEPT_SECONDS, self._forget)
        await asyncio.to_thread(self._child.wait)

    async def _end_when_abandoned(self) -> None:
        while not self.writer.is_closing():
            await asyncio.sleep(POLL_SECONDS)
            if time.monotonic() - self.heard > _ABANDONED_SECONDS and not self.running:
                self.writer.close()

    def _forget(self) -> None:
        _release([invocation for invocation, (_, post) in _held.items() if post is self])


async def open_post(
    name: str, folder: str, setup: tuple[list[str], bytes]
) -> tuple[str, Any, list[str]]:
    """Why it cannot serve, or else what it says of its parts; and the invocations that it holds."""
    return *await _Post(name).start(folder, setup), list(_held)


async def deliver(name: str, orders: list[tuple[str, bytes]]) -> None:
    """An empty order asks for a reply that is held."""
    post = _posts[name]
    for invocation, order in orders:
        if order and invocation not in _held:
            post.running[invocation] = asyncio.get_running_loop().create_future()
            _held[invocation] = post.running[invocation], post
            send(post.writer, (invocation, order))
        if invocation in _held:
            _held[invocation][0].add_done_callback(partial(post.offer, invocation))
        else:
            post.offer(invocation, None)


async def collect(name: str, journalled: list[str]) -> list[tuple[str, bytes | None]]:
    _release(journalled)
    return await _posts[name].news()


async def close_post(name: str, journalled: list[str]) -> None:
    _release(journalled)
    if (post := _posts.get(name)) and not post.running:
        post.writer.close()


def _release(invocations: list[str]) -> None:
    for invocation in _held.keys() & invocations:
        held, post = _held.pop(invocation)
        if post.running.pop(invocation, None):
            send(post.writer, (invocation, None))
            held.cancel()
