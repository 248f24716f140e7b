"""Making a paid call at most once: on disk before it starts, and on disk when it ends."""

import asyncio
import math
import os
import random
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from skillratchet.core.bill import Bill
from skillratchet.core.errors import Interrupted, OperationalError, Stopped
from skillratchet.core.secrets import Redactor
from skillratchet.runner.account import Account, Reserve, Role
from skillratchet.runner.pace import Pace
from skillratchet.runner.site import Site, invocation
from skillratchet.workspace.journal import Journal

ATTEMPTS = 4
STRIKES = 10  # times in a row that a provider may say to wait, with no call getting through
FIRST_PAUSE, LONGEST_WAIT = 0.5, 300.0
_ENDS_A_TURN = 48  # of the event loop
UNRESOLVED_IN_A_ROW = 3  # then the provider is down, and no further task is tried


@dataclass(frozen=True)
class Outcome:
    """What a call gave. `usd` is None when its cost was not measured.

    `extra` goes into its finish record as it is, also if the value is not `stored`.
    """

    value: dict[str, Any]
    usd: float | None = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    replayed: bool = False
    stored: bool = True
    extra: dict[str, Any] | None = None


Work = Callable[[], Awaitable[Outcome]]


class Calls:
    def __init__(self, journal: Journal, run: int, account: Account, site: Site) -> None:
        self._journal, self._run, self._account, self.site = journal, run, account, site
        self._paces = defaultdict[str, Pace](Pace)
        self._ids = map(f"{os.urandom(12).hex()}{{:08x}}".format, count())
        self.redact = Redactor()
        self.halted: BaseException | None = None
        self._halting, self._turnstile = asyncio.Event(), asyncio.Semaphore(_ENDS_A_TURN)
        self._unresolved = self._in_flight = 0

    def halt(self, reason: BaseException) -> None:
        """Start nothing more. Calls in flight are paid for, so they finish and are recorded."""
        self.halted = self.halted or reason
        self._halting.set()
        self._account.wake()

    async def once(self, key: str, role: Role, reserve: Reserve, work: Work) -> Outcome:
        """The recorded outcome under this key, or else that of doing the work now."""
        return self.recorded(key) or await self.make(key, role, reserve, work)

    async def make(
        self,
        key: str,
        role: Role,
        reserve: Reserve,
        work: Work,
        *,
        server: str = "",
        metered: bool = False,
    ) -> Outcome:
        """For a key that is known to have no outcome.

        Calls to one `server` share a rate limit. One that is `metered` pays only through others.
        """
        pace = self._paces[server or role]
        for attempt in count(1):
            try:
                outcome = await self._attempt(key, role, reserve, work, metered, pace)
            except OperationalError as fault:
                await self._wait_to_retry(fault, attempt, pace)
            else:
                if role != "score":  # a free score says nothing of the provider
                    self._unresolved = 0
                if self._in_flight > _ENDS_A_TURN and not metered:
                    # Calls that end together would go on as a convoy, and the line would idle.
                    async with self._turnstile:
                        await asyncio.sleep(0)
                return outcome
        raise AssertionError

    @property
    def held_to(self) -> int | None:
        """The calls at once that a rate limit has left, if one was met."""
        limit = min((pace.limit for pace in list(self._paces.values())), default=math.inf)
        return int(limit) if limit < math.inf else None

    def recorded(self, key: str) -> Outcome | None:
        record = self._journal.last(key)
        if record is None or record.kind == "void":
            return None
        usd = None if record.body.get("soft") else record.body.get("usd", 0.0)
        tokens = record.body.get("input_tokens", 0), record.body.get("output_tokens", 0)
        return Outcome(record.body["value"], usd, *tokens, replayed=True)

    async def for_free(self, key: str, work: Work) -> Outcome:
        """Work that costs nothing to repeat waits for no disk and no cap."""
        outcome = await work()
        self._journal.append("free", {"value": self.redact(outcome.value)}, run=self._run, key=key)
        return outcome

    def void(self, key: str, role: Role = "rollout") -> None:
        """Withdraw a call's result, so that it is made again."""
        self._journal.append("void", {"role": role}, run=self._run, key=key)

    async def _attempt(
        self, key: str, role: Role, reserve: Reserve, work: Work, metered: bool, pace: Pace
    ) -> Outcome:
        if held := self._account.take_back(key, self.site.holds):
            call_id, reserved = held["id"], held["reserved"]
        else:
            call_id = next(self._ids)
            reserved = await self._account.admit(
                role, lambda: reserve() if pace.has_room else None, self.check_halt
            )
        began = time.monotonic()
        pace.running += 1
        self._in_flight += not metered
        finish: dict[str, Any] = {"usd": 0.0, "stopped": True}
        invocation.set(call_id)
        try:
            if not held:
                start = {"id": call_id, "call": key, "role": role, "reserved": reserved}
                self._journal.append("start", start, run=self._run)
            if not metered:
                await self._sync()
            outcome = await work()
            pace.passed()
            finish = _cost(outcome.usd, reserved)
            if outcome.stored:
                finish["value"] = self.redact(outcome.value)
            if outcome.extra:
                finish |= outcome.extra
            if outcome.input_tokens:
                finish["input_tokens"] = outcome.input_tokens
                finish["output_tokens"] = outcome.output_tokens
            return outcome
        except OperationalError as fault:
            if (wait := fault.retry_after) is not None and wait <= LONGEST_WAIT:
                pace.refused(began, wait)
                asyncio.get_running_loop().call_later(wait + 0.01, self._account.wake)
            unsure = fault.usd is None and fault.billed and reserved
            finish = _cost(None if unsure else fault.usd or 0.0, reserved)
            finish["fault"] = self.redact(str(fault))
            raise
        except BaseException as error:
            if isinstance(error, Interrupted) or not isinstance(error, Exception):  # cut short
                finish = _cost(None if reserved else 0.0, reserved) | {"stopped": True}
                self.halt(error)
            raise
        finally:
            pace.running -= 1
            self._in_flight -= not metered
            self._account.settle(role, reserved, finish)
            finish |= {"id": call_id, "seconds": self._account.spend.seconds}
            self._journal.append(
                "finish", finish, run=self._run, key=key if "value" in finish else None
            )
            self._journal.commit_soon()
            self.site.release(call_id)

    async def _sync(self) -> None:
        if self._in_flight > 1:
            await self._journal.durable()
        else:
            self._journal.commit()  # there is nobody to share the sync with

    async def _wait_to_retry(self, fault: OperationalError, attempt: int, pace: Pace) -> None:
        wait = fault.retry_after
        if wait is None:
            hopeless = attempt >= ATTEMPTS
        else:
            hopeless = pace.strikes >= STRIKES or attempt >= 3 * STRIKES or wait > LONGEST_WAIT
        if fault.fatal or hopeless:
            tries = max(attempt, 0 if wait is None else pace.strikes)
            tried = f"after {tries} attempts" if tries > 1 else "that retrying now cannot mend"
            stop = Stopped(self.redact(f"A fault {tried}: {fault}."))
            self._unresolved += 1
            if fault.fatal or self._unresolved >= UNRESOLVED_IN_A_ROW:
                self.halt(stop)
            raise stop from None
        pause = FIRST_PAUSE * 2 ** min(attempt - 1, 6) * random.uniform(0.5, 1)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._halting.wait(), max(pause, wait or 0))

    def check_halt(self) -> None:
        if self.halted:
            raise self.halted.with_traceback(None)


def _cost(usd: float | None, reserved: float) -> dict[str, Any]:
    if isinstance(usd, Bill):
        return {"usd": float(usd), **vars(usd)}
    return {"usd": reserved, "soft": True} if usd is None else {"usd": usd}
