"""One run's spending against its caps, calls in flight included."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Any, Literal

from skillratchet.core.budget import Budget, Spend
from skillratchet.core.errors import BudgetSpent
from skillratchet.core.text import count, dollars
from skillratchet.workspace.journal import Journal

Role = Literal["rollout", "teacher", "request", "score"]
Reserve = Callable[[], float | None]  # the most that a call may cost, or None for "not yet"
_ROUNDING = 1e-9


class Account:
    """Built from the journal, so the caps hold across restarts."""

    def __init__(self, journal: Journal, run: int, budget: Budget) -> None:
        self.budget, self._spend = budget, Spend()
        self.lost_calls, self.lost_usd = 0, 0.0  # started, and never finished
        self.largest_reserve = 0.0
        self.kept_calls, self.kept_usd = 0, 0.0  # held back for a later stage
        self._in_flight = 0.0
        self._changed = asyncio.Event()
        unfinished = {}
        for record in journal.records("start", "finish", "void", run=run):
            if record.kind == "start":
                unfinished[record.body["id"]] = record.body
                self._count(record.body["role"], 1)
            elif record.kind == "finish":
                self._book(unfinished.pop(record.body["id"])["role"], record.body)
            else:
                self._count(record.body["role"], -1)
            self._spend.seconds = record.body.get("seconds", self._spend.seconds)
        for start in unfinished.values():
            self._count_as_lost(start, 1)
        self._lost = {start["call"]: start for start in unfinished.values()}
        self._began = time.monotonic() - self._spend.seconds

    @property
    def spend(self) -> Spend:
        self._spend.seconds = round(time.monotonic() - self._began, 3)
        return self._spend

    async def admit(self, role: Role, reserve: Reserve, check: Callable[[], None]) -> float:
        """Wait until the call fits under the caps, and hold its cost."""
        try:
            while True:
                check()
                self._check_calls_and_time(role)
                if (usd := reserve()) is not None:
                    self._check_dollars(usd)
                    if self._fits(usd + self._in_flight) or not usd:
                        break
                self._changed.clear()
                await self._changed.wait()
        except Exception:
            self._changed.set()  # others may be waiting for this one
            raise
        self._count(role, 1)
        self._in_flight += usd
        self.largest_reserve = max(self.largest_reserve, usd * (role != "teacher"))
        return usd

    def take_back(self, key: str, is_held: Callable[[str], bool]) -> dict[str, Any] | None:
        """The start record of a lost call that went on elsewhere, or whose request did."""
        start: dict[str, Any] | None = self._lost.pop(key, None)
        if start is None:
            return None
        requests = (each for call, each in self._lost.items() if call.startswith(f"{key}:"))
        if not any(is_held(each["id"]) for each in (start, *requests)):
            return None
        self._count_as_lost(start, -1)
        self._in_flight += start["reserved"]
        return start

    def wake(self) -> None:
        """Calls that wait are to look again."""
        self._changed.set()

    def settle(self, role: Role, reserved: float, finish: Mapping[str, Any]) -> None:
        self._in_flight = max(self._in_flight - reserved, 0.0)
        self._book(role, finish)
        self._changed.set()

    def _check_calls_and_time(self, role: Role) -> None:
        if role not in ("rollout", "teacher"):
            return  # what has begun is finished
        calls = self.budget.calls
        if calls is not None and self._spend.calls + self.kept_calls + 1 > calls:
            raise BudgetSpent(f"The budget of {count(calls, 'call')} is spent. Raise it to go on.")
        self.check_minutes()

    def check_minutes(self) -> None:
        minutes = self.budget.minutes
        if minutes is not None and self.spend.seconds >= 60 * minutes:
            raise BudgetSpent(f"The budget of {minutes:g} minutes is spent. Raise it to go on.")

    def _check_dollars(self, usd: float) -> None:
        if usd and not self._fits(usd):
            cap = dollars(self.budget.usd or 0)
            raise BudgetSpent(
                f"The next call could cost {dollars(usd)}, for which the cap of {cap} has no room. "
                "Raise the cap to go on."
            )

    def _fits(self, usd: float) -> bool:
        cap = self.budget.usd
        return cap is None or self._spend.usd + self.kept_usd + usd <= cap + _ROUNDING

    def _count_as_lost(self, start: Mapping[str, Any], step: int) -> None:
        usd = step * start["reserved"]
        self._book(start["role"], {"usd": usd, "soft": bool(usd)})
        self.lost_usd += usd
        self.lost_calls += step * (start["role"] in ("rollout", "teacher"))

    def _count(self, role: Role, step: int) -> None:
        self._spend.rollouts += step * (role == "rollout")
        self._spend.teacher_calls += step * (role == "teacher")
        self._spend.calls = self._spend.rollouts + self._spend.teacher_calls

    def _book(self, role: Role, finish: Mapping[str, Any]) -> None:
        spend, usd = self._spend, finish["usd"]
        if usd:
            spend.usd = round(spend.usd + usd, 12)
        if finish.get("soft"):
            spend.soft_usd = round(spend.soft_usd + usd, 12)
            spend.unpriced_calls += role == "rollout" and not usd
        spend.input_tokens += finish.get("input_tokens", 0)
        spend.output_tokens += finish.get("output_tokens", 0)
        spend.faults += "fault" in finish
        if "fault" in finish or "stopped" in finish:
            self._count(role, -1)  # it gave no result, and will be made again
