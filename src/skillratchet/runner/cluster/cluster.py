"""The site that hands each call to the least busy worker."""

import math
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

from skillratchet.core.errors import OperationalError, Stopped, UserError
from skillratchet.core.protocols import Progress
from skillratchet.core.text import count
from skillratchet.runner.cluster.connecting import connect
from skillratchet.runner.cluster.crew import Crew
from skillratchet.runner.cluster.link import Link
from skillratchet.runner.cluster.parcels import pack_order, unpack_reply
from skillratchet.runner.site import Site, invocation
from skillratchet.workspace.journal import Journal

_SECONDS_FOR_THE_REST = 30  # once one worker is ready; the others may hold replies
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
        self._carriers: dict[str, Link] = {}
        self._is_open, self._first_ready = False, 0.0
        # Orders that were in a process when it died. Each then runs alone, or one that kills its
        # process would waste its neighbours' money at every attempt.
        self._suspects: set[int] = set()
        self._alone: set[Link] = set()
        self._suspects_waiting = 0

    async def open(self, journal: Journal, check: Callable[[], None]) -> None:
        client, cargo = await connect(self._address), self._cargo
        self._crew = crew = Crew(client, journal, cargo.recipe, cargo.admit, self._progress)
        self._check, self._is_open, self._first_ready = check, True, 0.0
        try:
            await crew.until(self._can_start)
        except OperationalError as fault:
            kind = UserError if crew.in_state("unfit") else Stopped
            raise kind(f"The run cannot start: {fault}.") from None
        ready, late = len(crew.in_state("open")), len(crew.in_state("opening"))
        waiting = f", and {late:,} that may join later" * bool(late)
        self._progress.note(f"The cluster has {count(ready, 'worker')} for this run{waiting}.")

    async def close(self) -> None:
        if self._is_open:
            self._is_open = False
            await self._crew.close()

    def clock(self) -> float:
        return time.monotonic() - _on_the_way.get()

    def width(self, concurrency: int) -> int:
        by_workers = self._slots and self._is_open
        return concurrency * max(len(self._crew.in_state("open")), 1) if by_workers else concurrency

    def call[T](self, method: Callable[..., Awaitable[T]], *arguments: Any) -> Awaitable[T]:
        if (name := self._names.get(id(method.__self__))) is None:  # type: ignore[attr-defined]
            return method(*arguments)
        try:
            return self._send(invocation.get(), pack_order(name, method.__name__, arguments))
        except Exception as error:  # no failure of the agent's
            problem = f"a call cannot be sent to a worker: {error}"
            raise OperationalError(problem, fatal=True) from error

    def holds(self, invocation_id: str) -> bool:
        return self._holder(invocation_id) is not None

    def release(self, invocation_id: str) -> None:
        if link := self._carriers.pop(invocation_id, None):
            link.journalled.append(invocation_id)

    async def _send(self, call_id: str, order: bytes) -> Any:
        began, crew = self.clock(), self._crew
        link: Link | None = self._holder(call_id) or await self._place(order)
        while link:
            self._carriers[call_id], address = link, link.address
            reply = await link.call(call_id, order)
            self._alone.discard(link)
            crew.changed.set()
            if reply is not None:
                result, seconds, lacking = unpack_reply(reply)
                _on_the_way.set(time.monotonic() - began - seconds)
                return self._delivered(link, result, lacking)
            link.held.discard(call_id)
            with suppress(OperationalError):
                await crew.until(partial(self._is_settled, link))
            link = self._holder(call_id)  # only the line to it may have broken
        if any(each.address == address for each in crew.in_state("open")):
            self._suspects.add(hash(order))
            raise OperationalError(f"the process on {address} died during a call", billed=True)
        raise OperationalError(f"the worker {address} was lost during a call", billed=True)

    def _delivered(self, link: Link, result: Any, lacking: str | None) -> Any:
        if lacking:
            self._crew.leave_out(link, f"it lacks {lacking}.")
            raise OperationalError(f"the worker {link.address} lacks {lacking}", billed=True)
        if isinstance(result, OperationalError) and result.fatal:
            result.args = (f"on the worker {link.address}: {result}",)
        if isinstance(result, Exception):
            raise result
        return result

    async def _place(self, order: bytes) -> Link:
        is_suspect = bool(self._suspects) and hash(order) in self._suspects
        self._suspects_waiting += is_suspect
        try:
            link = await self._crew.until(partial(self._least_busy, is_suspect))
        finally:
            self._suspects_waiting -= is_suspect
        if is_suspect:
            self._suspects.discard(hash(order))
            self._alone.add(link)
        return link

    def _least_busy(self, alone: bool) -> Link | None:
        try:
            self._check()
        except Exception as reason:  # which must not pass for the agent's own error
            raise Stopped(str(reason)) from None
        free = (each for each in self._crew.in_state("open") if each not in self._alone)
        link = min(free, key=lambda each: len(each.waiting), default=None)
        if link is None or (self._suspects_waiting and not alone):
            return None
        return link if len(link.waiting) < (1 if alone else self._slots or math.inf) else None

    def _can_start(self) -> bool:
        self._check()
        if not self._crew.in_state("open"):
            return False
        self._first_ready = self._first_ready or time.monotonic()
        is_late = time.monotonic() - self._first_ready > _SECONDS_FOR_THE_REST
        return is_late or not self._crew.in_state("opening")

    def _is_settled(self, broken: Link) -> bool:
        """Whether its worker has gone, or has a new line."""
        link = self._crew.links.get(broken.address)
        return (
            link is None or link.state == "unfit" or (link.state == "open" and link is not broken)
        )

    def _holder(self, invocation_id: str) -> Link | None:
        holders = (each for each in self._crew.in_state("open") if invocation_id in each.held)
        return next(holders, None)
