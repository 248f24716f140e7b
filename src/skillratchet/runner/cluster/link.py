"""The coordinator's line to one worker. Orders and replies travel in batches."""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from distributed import Client

from skillratchet.core.faults import describe
from skillratchet.runner.cluster import post
from skillratchet.workspace.journal import Journal

_CLOSE_SECONDS = 5


class Link:
    """`state` is opening, open, lost, or unfit for a `problem`. The worker `held` those before."""

    def __init__(self, client: Client, address: str, journal: Journal) -> None:
        self._client, self.address, self._journal = client, address, journal
        self.state, self.problem, self.held = "opening", "", set[str]()
        self.waiting: dict[str, asyncio.Future[bytes | None]] = {}
        self.journalled: list[str] = []
        self._name, self._orders = os.urandom(16).hex(), list[tuple[str, bytes]]()
        self._has_orders = asyncio.Event()

    async def open(self, setup: tuple[list[str], bytes]) -> tuple[str, Any]:
        """Why the worker cannot serve, or else what it says of its parts."""
        try:
            problem, about, held = await self._ask(post.open_post, str(Path.cwd()), setup)
        except OSError:
            raise
        except Exception as error:
            return f"it cannot run skillratchet ({describe(error)}).", None
        self.held = set(held)
        return problem, about

    async def serve(self) -> None:
        """Until the worker, its process or the line to it is lost."""
        try:
            with suppress(Exception):
                async with asyncio.TaskGroup() as both:
                    both.create_task(self._deliver())
                    both.create_task(self._collect())
        finally:
            self.state = "lost"
            for reply in self.waiting.values():
                if not reply.done():
                    reply.set_result(None)

    async def call(self, invocation: str, order: bytes) -> bytes | None:
        """None if no reply can come on this line."""
        self.waiting[invocation] = reply = asyncio.Future[bytes | None]()
        self._orders.append((invocation, b"" if invocation in self.held else order))
        self._has_orders.set()
        try:
            return await reply
        finally:
            del self.waiting[invocation]

    async def close(self) -> None:
        with suppress(Exception):
            async with asyncio.timeout(_CLOSE_SECONDS):
                await self._ask(post.close_post, await self._safe_to_forget())

    async def _deliver(self) -> None:
        while await self._has_orders.wait():
            self._has_orders.clear()
            orders, self._orders = self._orders, []
            await self._ask(post.deliver, orders)

    async def _collect(self) -> None:
        while True:
            for invocation, reply in await self._ask(post.collect, await self._safe_to_forget()):
                if reply is None:  # its process is gone, so it must get no further call
                    self.state = "lost"
                if (waiting := self.waiting.get(invocation)) and not waiting.done():
                    waiting.set_result(reply)

    async def _safe_to_forget(self) -> list[str]:
        journalled, self.journalled = self.journalled, []
        await asyncio.shield(self._journal.durable())  # others wait for the same commit
        return journalled

    async def _ask(self, function: Callable[..., Any], *arguments: Any) -> Any:
        asked = self._client.run(function, self._name, *arguments, workers=[self.address])
        return (await asked)[self.address]
