"""What a candidate must pass to become the current version: the pinned tasks, then validation."""

from dataclasses import dataclass
from typing import Any

from skillratchet.core.text import count
from skillratchet.core.values import Skill
from skillratchet.learning import lessons
from skillratchet.learning.look import Evidence, fix_design, recorded_design, take_look
from skillratchet.learning.pins import broken_pins, pinned_tasks
from skillratchet.learning.results import what_would_settle
from skillratchet.runner.runner import Runner
from skillratchet.workspace.pools import Pools
from skillratchet.workspace.versions import Version, Versions

Outcome = dict[str, Any]  # fields of a `Judged`
_NAMED = 5


@dataclass(frozen=True)
class Contest:
    """With a `margin`, the candidate need only be worse by less than that."""

    pools: Pools
    base: Version
    candidate: Skill
    steady: bool
    most_calls: int | None = None
    settles: int | None = None
    margin: float = 0.0
    may_gain: bool = True


async def judge(runner: Runner, contest: Contest) -> Outcome:
    pools, base = contest.pools, Versions(runner.journal).skill(contest.base.skill)
    runner.stage, runner.alarm.sealed = lambda: "pinned tasks", True
    pins, scope = pinned_tasks(pools), f"pins {runner.run}"
    if broken := await broken_pins(runner, pins, base, contest.candidate, contest.steady, scope):
        ids = [task.id for task in broken]
        named = ", ".join(ids[:_NAMED]) + ", ..." * (len(ids) > _NAMED)
        breaks = f"{count(len(ids), 'pinned task')} ({named})"
        reason = f"The candidate breaks {breaks}, so no look was spent."
        return no_contest(reason) | {"broken_pins": ids}
    earlier = recorded_design(runner, contest.settles) if contest.settles else None
    calls = 2 * len(pools.tasks("validation")) if contest.steady else contest.most_calls
    design = fix_design(
        runner, pools, "validation", calls, earlier, None if contest.may_gain else contest.margin
    )
    return judged(await take_look(runner, pools, design, base, contest.candidate, contest.margin))


def promote(runner: Runner, contest: Contest, outcome: Outcome) -> Outcome:
    if outcome["verdict"] != "proven":
        return {}
    version = Versions(runner.journal).add(contest.candidate, contest.base, runner.run)
    lessons.note_dropped(runner, contest.base, version, pruned=bool(contest.margin))
    return {"version": version.name}


def judged(evidence: Evidence) -> Outcome:
    figures = {"delta": evidence.delta, "low": evidence.low, "high": evidence.high}
    verdict = {"verdict": evidence.verdict, "reason": what_would_settle(evidence)}
    return {**verdict, **figures, "evidence": evidence}


def no_contest(reason: str) -> Outcome:
    return {"verdict": "unproven", "reason": reason, "delta": 0.0, "low": 0.0, "high": 0.0}
