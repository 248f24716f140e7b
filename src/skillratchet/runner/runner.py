"""Running batches of rollouts and teacher calls.

A run resumes by being played again from its start. Each call has a key made of its content and its
turn, a finished key is answered from the journal, and so only the missing calls are made.
"""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from operator import itemgetter
from typing import Any, cast

from skillratchet.core.budget import Budget
from skillratchet.core.errors import BudgetSpent, Stopped, UserError
from skillratchet.core.faults import describe
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Agent, Meter, Progress, Scorer
from skillratchet.core.text import dollars
from skillratchet.core.values import Rollout, Skill, Task
from skillratchet.runner.account import Account
from skillratchet.runner.alarm import Alarm, Seen
from skillratchet.runner.calls import Calls, Outcome
from skillratchet.runner.meter import CallMeter, Requests
from skillratchet.runner.rollouts import Rollouts, raise_unless_own_failure
from skillratchet.runner.site import Site
from skillratchet.workspace.journal import Journal

Job = tuple[Task, Skill]
Ask = Callable[[Meter], Awaitable[list[Any]]]
Question = tuple[str, Ask]  # its digest, and how to ask it
_MANY = 1000


@dataclass(frozen=True)
class Rig:
    """What a run works with. `own_cap` is true when the user set the dollar cap."""

    agent: Agent
    scorer: Scorer
    budget: Budget
    own_cap: bool
    concurrency: int
    keep_going: bool
    progress: Progress
    site: Site


class Runner:
    def __init__(self, journal: Journal, run: int, rig: Rig, scope: int) -> None:
        self.journal, self.run, self.rig, self._scope = journal, run, rig, scope
        self.account = Account(journal, run, rig.budget)
        self.calls = Calls(journal, run, self.account, rig.site)
        self.stage: Callable[[], str] = str
        self.alarm = Alarm(rig.scorer.name in ("exact", "default"), self.calls.void)
        self._requests = Requests(self.calls)
        capped = rig.budget.usd is not None
        self._rollouts = Rollouts(
            rig.agent, rig.scorer, self.calls, self._requests, capped, rig.own_cap
        )
        self._is_new = scope == run and next(journal.records("start", run=run), None) is None
        self._turns: Counter[str] = Counter()
        self._spent: BudgetSpent | None = None

    @property
    def rollout_usd(self) -> float:
        return self._rollouts.recent_usd

    @property
    def width(self) -> int:
        return self.rig.site.width(self.rig.concurrency)

    async def rollouts(self, jobs: Sequence[Job], scope: str = "") -> list[Rollout]:
        """All the results, in order. Raises Stopped if any is missing."""
        return await self.all_of([work for _, work in self._keyed(jobs, scope)])

    async def shuffled_rollouts(self, jobs: Sequence[Job]) -> tuple[list[Rollout], Stopped | None]:
        """Those that could be had. The first, which the alarm judges, are a fair sample."""
        if len(jobs) < _MANY:  # in the same order for every run
            keyed = self._keyed(sorted(jobs, key=lambda job: digest(job[0].id)), "")
        else:  # a commit then changes a few pages of the journal's index, instead of one a record
            keyed = sorted(self._keyed(jobs, ""), key=itemgetter(0))
        results, stop = await self.in_parallel([work for _, work in keyed])
        return list(filter(None, results)), stop

    async def teach(
        self, questions: Sequence[Question], discreet: bool = False
    ) -> list[dict[str, Any] | None]:
        """Each reply has its `key`, and `items` or an `error`. None if the budget has no room.

        When `discreet`, the journal gets the items, and not what the model said.
        """
        keyed = [(self._key(self.run, asked), ask) for asked, ask in questions]
        work = [partial(self._ask, key, ask, discreet) for key, ask in keyed]
        replies, stop = await self.in_parallel(work)
        if stop and not isinstance(stop, BudgetSpent):
            raise stop
        return replies

    async def ask(self, asked: str, ask: Ask) -> dict[str, Any]:
        """One such question, for a job that orders its calls itself. Raises BudgetSpent."""
        return await self._ask(self._key(self.run, asked), ask, discreet=False)

    async def call(
        self, name: str, usd: float, work: Callable[[Meter], Awaitable[Outcome]], scope: str = ""
    ) -> Outcome:
        """One call of a job that orders its calls itself.

        Its `name` is unique in the run, or in a `scope` that runs share.
        """
        known = self.calls.recorded(f"{scope or self.run}:{name}")
        return known or await self.call_anew(name, usd, work, scope)

    async def call_anew(
        self, name: str, usd: float, work: Callable[[Meter], Awaitable[Outcome]], scope: str = ""
    ) -> Outcome:
        """For a job that knows from its own records that the call has not finished."""
        key = f"{scope or self.run}:{name}"
        return await self.calls.make(
            key, "rollout", lambda: usd, lambda: work(CallMeter(self._requests, key))
        )

    def check_time(self) -> None:
        """For long work that makes no call. Raises Stopped."""
        self.calls.check_halt()
        self.account.check_minutes()

    def decide[T](self, name: str, choose: Callable[[], T]) -> T:
        """A choice that rests on the clock or the bill is recorded, so that a replay follows it."""
        key = self._key(self.run, "decision", name)
        if record := self.journal.last(key):
            value: T = record.body["value"]
            return value
        value = choose()
        self.journal.append("decision", {"name": name, "value": value}, run=self.run, key=key)
        return value

    def status(self) -> str:
        spend, budget = self.account.spend, self.rig.budget
        calls = f"{spend.calls:,}" + (f"/{budget.calls:,}" if budget.calls else "") + " calls"
        usd = dollars(spend.usd) + (f"/{dollars(budget.usd)}" if budget.usd else "")
        shown = [calls, usd if spend.usd or budget.usd else "", f"{spend.seconds:.0f} s"]
        if (held := self.calls.held_to) and held < self.width:
            shown.append(f"rate limit: {held} at once")
        return " | ".join(filter(None, [*shown, self.stage()]))

    def _key(self, *parts: Any) -> str:
        content = digest(*parts)
        self._turns[content] += 1
        return f"{content}:{self._turns[content]}"

    def _keyed(
        self, jobs: Sequence[Job], scope: str
    ) -> list[tuple[str, Callable[[], Awaitable[Rollout]]]]:
        """Runs that name the same `scope` share its rollouts."""
        parts = scope or self._scope, self.rig.agent.identity, self.rig.scorer.identity
        keys = [self._key(parts, task.fingerprint, skill.fingerprint) for task, skill in jobs]
        self._spent = None
        rollout = partial(self._rollout, self._is_new and not scope)
        return [(key, partial(rollout, key, *job)) for key, job in zip(keys, jobs, strict=True)]

    async def _rollout(self, fresh: bool, key: str, task: Task, skill: Skill) -> Rollout:
        earlier = None if fresh else self.calls.recorded(key)
        new = earlier is None
        if new and (stop := self.calls.halted or self._spent):
            raise stop.with_traceback(None)
        window = self.alarm.enter(task) if new and not self.rig.keep_going else None
        try:
            rollout = await self._rollouts.make(key, task, skill, earlier, fresh)
        except BudgetSpent as spent:
            self._spent = spent
            raise
        self.alarm.see(window, Seen(key, task, rollout, skill.fingerprint))
        return rollout

    async def _ask(self, key: str, ask: Ask, discreet: bool) -> dict[str, Any]:
        async def work() -> Outcome:
            try:
                return Outcome({"items": await ask(CallMeter(self._requests, key, not discreet))})
            except Exception as error:
                raise_unless_own_failure(error)
                return Outcome({"items": [], "error": describe(error)})

        outcome = await self.calls.once(key, "teacher", lambda: 0.0, work)
        reply: dict[str, Any] = self.calls.redact(outcome.value)
        return reply | {"key": key}

    async def all_of[T](
        self, work: Sequence[Callable[[], Awaitable[T]]], width: int | None = None
    ) -> list[T]:
        """All the results, in order. Raises Stopped if any is missing."""
        results, stop = await self.in_parallel(work, width)
        if stop:
            raise stop
        return cast(list[T], results)

    async def in_parallel[T](
        self, work: Sequence[Callable[[], Awaitable[T]]], width: int | None = None
    ) -> tuple[list[T | None], Stopped | None]:
        """After a stop the rest are still visited, since the journal may hold their results."""
        results: list[T | None] = [None] * len(work)
        queue, stop, lanes = iter(enumerate(work)), None, list[asyncio.Task[None]]()

        async def lane() -> None:
            nonlocal stop
            for index, job in queue:
                try:
                    results[index] = await job()
                except Stopped as error:
                    stop = error if stop is None or isinstance(stop, BudgetSpent) else stop
                except Exception as error:
                    self.calls.halt(error)
                if self.rig.site.is_remote:  # workers may have joined
                    open_lanes()

        def open_lanes() -> None:
            missing = min(width or self.width, len(work)) - len(lanes)
            lanes.extend(asyncio.create_task(lane()) for _ in range(missing))

        open_lanes()
        while busy := [each for each in lanes if not each.done()]:
            await asyncio.gather(*busy, return_exceptions=True)  # what ends one halts the calls
        try:
            self.alarm.end_of_batch()
        except UserError as error:
            self.calls.halt(error)
        await self.journal.durable()
        halted = self.calls.halted
        if halted and not isinstance(halted, Stopped):
            raise halted
        return results, halted if stop and isinstance(halted, Stopped) else stop
