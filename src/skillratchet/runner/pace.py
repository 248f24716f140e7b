"""Fitting the calls at once to a provider's rate limit: cut quickly, and regained slowly."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

_CUT, _POLL_SECONDS = 0.6, 0.2


class Pace:
    """`strikes` counts the rounds of refusals since a call last got through."""

    def __init__(self) -> None:
        self.limit, self.strikes, self._running = math.inf, 0, 0
        self._cut_at = self._resting_until = 0.0
        self._changed = asyncio.Event()

    async def enter(self, check: Callable[[], None]) -> float:
        """Wait for a place, and give the time."""
        while (now := time.monotonic()) < self._resting_until or self._running + 1 > self.limit:
            check()
            self._changed.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _POLL_SECONDS)
        self._running += 1
        return now

    def leave(self) -> None:
        self._running -= 1
        self._changed.set()

    def passed(self) -> None:
        self.strikes, self.limit = 0, self.limit + 1 / self.limit

    def refused(self, began: float, wait: float) -> None:
        """Calls that began before the last cut belong to the round that caused it."""
        if began < self._cut_at:
            return
        self._cut_at, self.strikes = time.monotonic(), self.strikes + 1
        self.limit = max(_CUT * min(self._running, self.limit), 1)
        if self.strikes > 1:  # fewer calls did not help, so the limit is on time
            self._resting_until = self._cut_at + wait
