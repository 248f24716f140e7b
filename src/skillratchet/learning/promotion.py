"""What a candidate must pass to become the current version: the pinned tasks, then validation."""

from dataclasses import dataclass
from typing import Any

from skillratchet.core.text import count
from skillratchet.core.values import Skill
from skillratchet.evidence.power import fewest_groups, look_alpha
from skillratchet.learning import lessons
from skillratchet.learning.allowance import SHARE_TO_SCREEN, calls_left
from skillratchet.learning.look import Evidence, fix_design, recorded_design, take_look
from skillratchet.learning.pins import check_pins, pinned_tasks
from skillratchet.learning.results import what_would_settle, why_only_screened
from skillratchet.runner.runner import Runner
from skillratchet.workspace.pools import Pools
from skillratchet.workspace.runs import look_of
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
    checked = await check_pins(runner, pins, base, contest.candidate, contest.steady, scope)
    if ids := [task.id for task in checked.broken]:
        named = ", ".join(ids[:_NAMED]) + ", ..." * (len(ids) > _NAMED)
        breaks = f"{count(len(ids), 'pinned task')} ({named})"
        reason = f"The candidate breaks {breaks}, so no look was spent."
        return no_contest(reason) | {"broken_pins": ids}
    return await _look(runner, contest, base) | {"shaky_pins": checked.shaky}


async def _look(runner: Runner, contest: Contest, base: Skill) -> Outcome:
    pools = contest.pools
    screen = await _screen(runner, contest, base) if pools.frozen.tilted else None
    if screen and (reason := why_only_screened(screen, _can_prove(runner, pools))):
        return judged(screen) | {"reason": reason, "screen": screen}
    pool = pools.frozen.proving_pool
    earlier = recorded_design(runner, contest.settles, pool) if contest.settles else None
    calls = 2 * len(pools.tasks(pool)) if contest.steady else contest.most_calls
    design = fix_design(
        runner, pools, pool, calls, earlier, None if contest.may_gain else contest.margin
    )
    evidence = await take_look(runner, pools, design, base, contest.candidate, contest.margin)
    return judged(evidence, pools.frozen.tilted) | {"screen": screen}


async def _screen(runner: Runner, contest: Contest, base: Skill) -> Evidence | None:
    """A tilted pool proves nothing. It spares the test pool a look at a hopeless candidate."""
    pools, left = contest.pools, calls_left(runner)
    if contest.settles and _can_prove(runner, pools):
        return None  # it has passed already
    share = int(SHARE_TO_SCREEN * left) if _can_prove(runner, pools) else left
    largest = max(map(len, pools.groups["validation"].values()))
    calls = min(2 * len(pools.tasks("validation")), max(share, 2 * largest))
    design = fix_design(runner, pools, "validation", calls)
    return await take_look(runner, pools, design, base, contest.candidate, contest.margin)


def _can_prove(runner: Runner, pools: Pools) -> bool:
    look = look_of(runner.journal, "test", runner.run)
    return len(pools.groups["test"]) >= fewest_groups(look_alpha(look))


def promote(runner: Runner, contest: Contest, outcome: Outcome) -> Outcome:
    if outcome["verdict"] != "proven":
        return {}
    version = Versions(runner.journal).add(contest.candidate, contest.base, runner.run)
    lessons.note_dropped(runner, contest.base, version, pruned=bool(contest.margin))
    return {"version": version.name}


def judged(evidence: Evidence, tilted: bool = False) -> Outcome:
    figures = {"delta": evidence.delta, "low": evidence.low, "high": evidence.high}
    verdict = {"verdict": evidence.verdict, "reason": what_would_settle(evidence, tilted)}
    return {**verdict, **figures, "evidence": evidence}


def no_contest(reason: str) -> Outcome:
    return {"verdict": "unproven", "reason": reason, "delta": 0.0, "low": 0.0, "high": 0.0}
