"""The workers that a run can use, as they come and go."""

import asyncio
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from distributed import Client

from skillratchet.core.errors import OperationalError
from skillratchet.core.protocols import Progress
from skillratchet.runner.cluster.connecting import is_guarded
from skillratchet.runner.cluster.link import Link
from skillratchet.workspace.journal import Journal

NO_WORKER_SECONDS = 120.0
_SCAN_SECONDS = 1.0


class Crew:
    """Each worker is sent the `recipe`. `admit` says from its answer why it must be left out."""

    def __init__(
        self,
        client: Client,
        journal: Journal,
        recipe: bytes,
        admit: Callable[[Any], str],
        progress: Progress,
    ) -> None:
        self._client, self._journal, self._progress = client, journal, progress
        self._setup, self._admit = (_own_search_path(), recipe), admit
        self.links: dict[str, Link] = {}
        self.changed = asyncio.Event()
        self._serving: dict[Link, asyncio.Task[None]] = {}
        self._scanning = asyncio.create_task(self._keep_scanning())

    def in_state(self, *states: str) -> list[Link]:
        return [link for link in self.links.values() if link.state in states]

    def leave_out(self, link: Link, problem: str) -> None:
        was, link.state, link.problem = link.state, "unfit", problem
        if was != "unfit" and self.in_state("open", "opening"):
            self._progress.note(f"The worker {link.address} is left out: {problem}")
        self.changed.set()

    async def until[T](self, find: Callable[[], T | None]) -> T:
        """Raises a fatal fault if the scheduler is lost, or no worker can serve."""
        last_worker = time.monotonic()
        while not (found := find()):
            if self._scanning.done():
                raise OperationalError("the cluster's scheduler was lost", fatal=True)
            if self.in_state("open", "opening", "lost"):
                last_worker = time.monotonic()
            elif unfit := self.in_state("unfit"):
                problem = f"the worker {unfit[0].address} cannot be used: {unfit[0].problem}"
                raise OperationalError(problem.rstrip("."), fatal=True)
            if time.monotonic() - last_worker > NO_WORKER_SECONDS:
                raise OperationalError("the cluster has no worker", fatal=True)
            self.changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self.changed.wait(), _SCAN_SECONDS)
        return found

    async def close(self) -> None:
        served = [link for link, task in self._serving.items() if not task.done()]
        await asyncio.gather(*(link.close() for link in served))
        tasks = [self._scanning, *self._serving.values()]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await self._client.close()  # type: ignore[no-untyped-call]

    async def _keep_scanning(self) -> None:
        with suppress(Exception):
            await self._scan()
            if not self.links:
                self._progress.note("Waiting for a worker to join the cluster.")
            while True:
                await asyncio.sleep(_SCAN_SECONDS)
                await self._scan()
        for task in self._serving.values():
            task.cancel()

    async def _scan(self) -> None:
        present = await self._client.nthreads()  # type: ignore[no-untyped-call]
        for address, link in list(self.links.items()):
            if address not in present or link.state == "lost":
                self._serving.pop(self.links.pop(address)).cancel()
        for address in present.keys() - self.links.keys():
            self.links[address] = link = Link(self._client, address, self._journal)
            self._serving[link] = asyncio.create_task(self._serve(link))
        self.changed.set()

    async def _serve(self, link: Link) -> None:
        if not is_guarded(link.address):
            return self.leave_out(link, "a worker off loopback needs TLS.")
        with suppress(OSError):  # the line broke, and the next scan tries again
            problem, about = await link.open(self._setup)
            if problem := problem or self._admit(about):
                return self.leave_out(link, problem)
            link.state = "open"
            self.changed.set()
            await link.serve()
        link.state = "unfit" if link.problem else "lost"
        return self.changed.set()


def _own_search_path() -> list[str]:
    """Folders of the project are named from its top, since a worker's copy may lie elsewhere."""
    own = [each or "." for each in sys.path if "-packages" not in each and "/lib/" not in each]
    return [each if (near := os.path.relpath(each)).startswith("..") else near for each in own]
