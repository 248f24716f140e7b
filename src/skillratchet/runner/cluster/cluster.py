"""The site that hands each call to the least busy worker."""

import asyncio
import sys
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

from skillratchet.core.errors import OperationalError, Stopped, UserError
from skillratchet.core.protocols import Progress
from skillratchet.core.text import count
from skillratchet.runner.cluster.connecting import connect, is_guarded
from skillratchet.runner.cluster.link import Link
from skillratchet.runner.cluster.parcels import pack_order, unpack_reply
from skillratchet.runner.site import Site, invocation
from skillratchet.workspace.journal import Journal

T = TypeVar("T")
NO_WORKER_SECONDS = 120.0
_SCAN_SECONDS = 1.0
_on_the_way = ContextVar("on_the_way", default=0.0)  # seconds so far, in this task


@dataclass(frozen=True)
class Cargo:
    """The `parts` that move, by name. On a worker, the pickled `recipe` builds them again.

    `admit` is told what a worker found out about them, and says why it must be left out.
    """

    parts: Mapping[str, object]
    recipe: bytes
    admit: Callable[[Any], str]


class Cluster(Site):
    """With `slots`, each worker takes that many calls at once. Else the run has one limit."""

    is_remote = True

    def __init__(self, address: str, cargo: Cargo, slots: int | None, progress: Progress) -> None:
        self._address, self._cargo, self._slots, self._progress = address, cargo, slots, progress
        self._names = {id(part): name for name, part in cargo.parts.items()}
        self._links: dict[str, Link] = {}
        self._serving: dict[Link, asyncio.Task[None]] = {}
        self._carriers: dict[str, Link] = {}
        self._scanning: asyncio.Task[None] | None = None

    async def open(self, journal: Journal, check: Callable[[], None]) -> None:
        self._journal, self._check, self._changed = journal, check, asyncio.Event()
        self._client = await connect(self._address)
        self._scanning = asyncio.create_task(self._keep_scanning())
        await self._scan()
        if not self._links:
            self._progress.note(f"Waiting for a worker to join {self._address}.")
        try:
            await self._until(self._all_answered)
        except OperationalError as fault:
            raise Stopped(f"The run cannot start: {fault}.") from None
        if not (fit := self._in_state("open")) and (unfit := self._in_state("unfit")):
            raise UserError(f"The worker {unfit[0].address} cannot be used: {unfit[0].problem}")
        self._progress.note(f"The cluster has {count(len(fit), 'worker')} for this run.")

    async def close(self) -> None:
        if self._scanning is None:
            return
        links, tasks = self._in_state("open"), [self._scanning, *self._serving.values()]
        self._scanning = None
        self._journal.commit_soon()
        await asyncio.gather(*(link.close() for link in links))
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await self._client.close()  # type: ignore[no-untyped-call]

    def clock(self) -> float:
        return time.monotonic() - _on_the_way.get()

    def width(self, concurrency: int) -> int:
        return concurrency * max(len(self._in_state("open")), 1) if self._slots else concurrency

    def call(self, method: Callable[..., Awaitable[T]], *arguments: Any) -> Awaitable[T]:
        if (name := self._names.get(id(method.__self__))) is None:  # type: ignore[attr-defined]
            return method(*arguments)
        return self._send(invocation.get(), name, method.__name__, arguments)

    def holds(self, invocation_id: str) -> bool:
        return self._holder(invocation_id) is not None

    def release(self, invocation_id: str) -> None:
        if link := self._carriers.pop(invocation_id, None):
            link.journalled.append(invocation_id)

    async def _send(self, call_id: str, part: str, method: str, arguments: tuple[Any, ...]) -> Any:
        try:
            order = pack_order(part, method, arguments)
        except Exception as error:  # no failure of the agent's
            raise OperationalError(
                f"a call cannot be sent to a worker: {error}", fatal=True
            ) from error
        began = self.clock()
        link: Link | None = self._holder(call_id) or await self._until(self._place)
        while link:
            self._carriers[call_id], address = link, link.address
            reply = await link.call(call_id, order)
            self._changed.set()
            if reply is not None:
                result, seconds = unpack_reply(reply)
                _on_the_way.set(time.monotonic() - began - seconds)
                if isinstance(result, Exception):
                    raise result
                return result
            link.held.discard(call_id)
            with suppress(OperationalError):
                await self._until(partial(self._is_settled, address))
            link = self._holder(call_id)  # only the line to it may have broken
        raise OperationalError(f"the worker {address} was lost during a call", billed=True)

    def _all_answered(self) -> bool:
        self._check()
        return bool(self._links) and not self._in_state("opening")

    def _is_settled(self, address: str) -> bool:
        return address not in self._links or self._links[address].state in ("open", "unfit")

    def _place(self) -> Link | None:
        try:
            self._check()
        except Exception as reason:  # which must not pass for the agent's own error
            raise Stopped(str(reason)) from None
        link = min(self._in_state("open"), key=lambda each: len(each.waiting), default=None)
        return None if link and self._slots and len(link.waiting) >= self._slots else link

    def _holder(self, invocation_id: str) -> Link | None:
        return next((each for each in self._in_state("open") if invocation_id in each.held), None)

    def _in_state(self, state: str) -> list[Link]:
        return [link for link in self._links.values() if link.state == state]

    async def _until(self, find: Callable[[], T | None]) -> T:
        last_worker = time.monotonic()
        while not (found := find()):
            if self._scanning is None or self._scanning.done():
                problem = f"the scheduler at {self._address} was lost"
                raise OperationalError(problem, fatal=True)
            if self._in_state("open") or self._in_state("opening"):
                last_worker = time.monotonic()
            if time.monotonic() - last_worker > NO_WORKER_SECONDS:
                raise OperationalError(f"{self._address} has no worker", fatal=True)
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _SCAN_SECONDS)
        return found

    async def _keep_scanning(self) -> None:
        with suppress(Exception):
            while True:
                await asyncio.sleep(_SCAN_SECONDS)
                await self._scan()
        for task in self._serving.values():
            task.cancel()

    async def _scan(self) -> None:
        present = await self._client.nthreads()  # type: ignore[no-untyped-call]
        for address, link in list(self._links.items()):
            if address not in present or link.state == "lost":
                self._serving.pop(self._links.pop(address)).cancel()
        for address in present.keys() - self._links.keys():
            self._links[address] = link = Link(self._client, address, self._journal)
            self._serving[link] = asyncio.create_task(self._serve(link))
        self._changed.set()

    async def _serve(self, link: Link) -> None:
        def admit(about: Any) -> str:
            self._changed.set()
            return self._cargo.admit(about)

        if is_guarded(link.address):
            own = [each for each in sys.path if "-packages" not in each and "/lib/" not in each]
            await link.serve((own, self._cargo.recipe), admit)
        else:
            link.state, link.problem = "unfit", "a worker off loopback needs TLS."
        if link.problem and (self._in_state("open") or self._in_state("opening")):
            self._progress.note(f"The worker {link.address} is left out: {link.problem}")
        self._changed.set()
