"""Fitting the calls at once to a provider's rate limit: cut quickly, and regained slowly."""

import math
import time

_CUT = 0.6


class Pace:
    """`strikes` counts the rounds of refusals since a call last got through."""

    def __init__(self) -> None:
        self.limit, self.strikes, self.running = math.inf, 0, 0
        self._cut_at = self._resting_until = 0.0

    @property
    def has_room(self) -> bool:
        return self.running + 1 <= self.limit and time.monotonic() >= self._resting_until

    def passed(self) -> None:
        self.strikes, self.limit = 0, self.limit + 1 / self.limit

    def refused(self, began: float, wait: float) -> None:
        """Calls that began before the last cut belong to the round that caused it."""
        if began < self._cut_at:
            return
        self._cut_at, self.strikes = time.monotonic(), self.strikes + 1
        self.limit = max(_CUT * min(self.running, self.limit), 1)
        if self.strikes > 1:  # fewer calls did not help, so the limit is on time
            self._resting_until = self._cut_at + wait
