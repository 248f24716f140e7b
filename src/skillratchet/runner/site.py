"""Where the work of a call is done. The journal and the budget stay in this process."""

import time
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from skillratchet.workspace.journal import Journal

invocation = ContextVar[str]("invocation")  # the id in the start record of the call being made


class Site:
    """This machine. A cluster overrides each method."""

    is_remote = False

    async def open(self, journal: Journal, check: Callable[[], None]) -> None:
        """`check` raises once the run is halted."""

    async def close(self) -> None:
        pass

    def clock(self) -> float:
        """For timing an agent. It stands still while a call is on its way."""
        return time.monotonic()

    def width(self, concurrency: int) -> int:
        return concurrency

    def call[T](self, method: Callable[..., Awaitable[T]], *arguments: Any) -> Awaitable[T]:
        """At most one for an invocation."""
        return method(*arguments)

    def holds(self, invocation_id: str) -> bool:
        """Whether a call of an earlier process went on without it, and can still be had."""
        return False

    def release(self, invocation_id: str) -> None:
        """Its finish record is written."""
