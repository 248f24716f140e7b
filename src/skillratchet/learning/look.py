"""Rung 4, and `test`: one paid look at a held-out pool, with both skills run afresh."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

import numpy as np

from skillratchet.core.errors import BudgetSpent
from skillratchet.core.identity import digest
from skillratchet.core.values import Rollout, Skill, Task
from skillratchet.evidence.costs import Costs, paired_costs
from skillratchet.evidence.power import (
    fewest_groups,
    for_margins,
    groups_for_margin,
    look_alpha,
    tasks_to_settle,
)
from skillratchet.evidence.signflip import paired, sign_flip_p
from skillratchet.learning.allowance import MOST_PASSES, calls_left
from skillratchet.results.values import ResultRow, Results
from skillratchet.runner.runner import Runner
from skillratchet.runner.scoring_run import count_failures
from skillratchet.tasks.groups import shared_groups
from skillratchet.workspace.held_out import opened_tasks
from skillratchet.workspace.pools import Groups, Pools
from skillratchet.workspace.results import save_results
from skillratchet.workspace.runs import look_of

Verdict = Literal["proven", "unproven", "incomplete"]
_HINT = 0.125  # three losses and no win


@dataclass(frozen=True)
class Design:
    """Fixed, and on disk, before the first rollout. Looks with one `scope` share results."""

    pool: str
    look: int
    groups: list[str]
    passes: int
    scope: str


@dataclass(frozen=True)
class Regression:
    """A category that fell. Its interval allows nothing for the number of categories."""

    category: str
    tasks: int
    delta: float
    low: float
    high: float


@dataclass(frozen=True)
class Evidence:
    """`delta` is `after` minus `before`. `p` and each end of the interval are one-sided."""

    pool: str
    look: int
    alpha: float
    tasks: int
    groups: int
    passes: int
    before: float
    after: float
    delta: float
    low: float
    high: float
    p: float
    wins: int
    losses: int
    failures_before: dict[str, int]
    failures_after: dict[str, int]
    tasks_to_settle: int | None
    tasks_left_out: int
    pools_sha256: str
    margin: float = 0.0  # the loss that is allowed, when the candidate is a pruned skill
    regressions: list[Regression] = field(default_factory=list)
    tilted: bool = False  # then the pool only screens
    costs: Costs = field(default_factory=dict)
    opened: int = 0  # of its tasks, whose traces had been shown

    @property
    def verdict(self) -> Verdict:
        return "proven" if self.low > -self.margin and not self.tilted else "unproven"


def recorded_design(runner: Runner, run: int, pool: str) -> Design | None:
    designs = (Design(**each.body) for each in runner.journal.records("look", run=run))
    return next((each for each in designs if each.pool == pool), None)


def affordable(groups: Groups, calls: int, most_passes: int) -> tuple[list[str], int]:
    """The groups and passes that these calls pay for. The order is blind to outcomes."""
    passes = min(most_passes, calls // (2 * sum(map(len, groups.values()))))
    chosen = []
    for name in sorted(groups, key=digest):
        if passes or 2 * len(groups[name]) <= calls:
            chosen.append(name)
            calls -= 2 * len(groups[name])
    return chosen, max(passes, 1)


def fix_design(
    runner: Runner,
    pools: Pools,
    pool: str,
    most_calls: int | None,
    extends: Design | None = None,
    margin: float | None = None,
) -> Design:
    """`extends` is an earlier look at the same candidate, whose pairs are not paid for again.

    With a `margin`, it must have the groups to rule that out, or all that there are.
    """
    if design := recorded_design(runner, runner.run, pool):
        return design
    look, groups = look_of(runner.journal, pool, None), pools.groups[pool]
    if extends:
        design = Design(pool, look, sorted(groups, key=digest), extends.passes, extends.scope)
    else:
        left = calls_left(runner)
        chosen, passes = affordable(groups, min(left, most_calls or left), MOST_PASSES)
        design = Design(pool, look, chosen, passes, f"look {runner.run}")
    alpha = look_alpha(look)
    for_margin = min(groups_for_margin(margin, alpha), len(groups)) if margin else 0
    if len(design.groups) < (
        1 if _is_tilted(pools, pool) else max(fewest_groups(alpha), for_margin)
    ):
        raise BudgetSpent(f"The budget has too little left for the {pool} pool. Raise it to go on.")
    runner.journal.append("look", vars(design), run=runner.run)
    return design


async def take_look(
    runner: Runner,
    pools: Pools,
    design: Design,
    control: Skill,
    treatment: Skill,
    margin: float = 0.0,
) -> Evidence:
    groups = pools.groups[design.pool]
    members = [(name, task) for name in design.groups for task in groups[name]]
    jobs = []
    for turn in range(design.passes):
        for _, task in members:
            # Side by side and in random order, so that drift or an outage hits both arms alike.
            heads = int(digest(task.id, turn, design.scope), 16) % 2
            jobs += [
                (task, arm) for arm in ((control, treatment) if heads else (treatment, control))
            ]
    runner.stage, runner.alarm.sealed = _stage(design, len(members)), True
    rollouts = await runner.rollouts(jobs, design.scope)

    before, after = (
        [rollout for (_, skill), rollout in zip(jobs, rollouts, strict=True) if skill is arm]
        for arm in (control, treatment)
    )
    if not _is_tilted(pools, design.pool):
        _keep_for_comparing(runner, pools, design, "before", control, before)
        _keep_for_comparing(runner, pools, design, "after", treatment, after)
    differences = dict.fromkeys((task.id for _, task in members), 0.0)
    for old, new in zip(before, after, strict=True):
        differences[old.task_id] += new.score - old.score
    alpha, names = look_alpha(design.look), [name for name, _ in members]
    gain = paired(list(differences.values()), names, alpha, design.passes)
    if margin:
        gain = for_margins(gain, [1] * gain.groups)  # a block may serve just one source
    numbers = np.tile(np.arange(len(members)), design.passes)
    usages = [(numbers, [each.usage for each in arm]) for arm in (before, after)]
    return Evidence(
        pool=design.pool,
        look=design.look,
        alpha=alpha,
        tasks=gain.tasks,
        groups=gain.groups,
        passes=design.passes,
        before=fmean(rollout.score for rollout in before),
        after=fmean(rollout.score for rollout in after),
        delta=gain.mean,
        low=gain.low,
        high=gain.high,
        p=gain.p,
        wins=sum(difference > 1e-9 for difference in differences.values()),
        losses=sum(difference < -1e-9 for difference in differences.values()),
        failures_before=count_failures(before),
        failures_after=count_failures(after),
        tasks_to_settle=None
        if gain.low > -margin
        else tasks_to_settle(gain, look_alpha(design.look + 1), margin),
        tasks_left_out=len(pools.tasks(design.pool)) - gain.tasks,
        pools_sha256=pools.sha256,
        margin=margin,
        regressions=_regressions(members, differences, design.passes),
        tilted=_is_tilted(pools, design.pool),
        opened=len(opened_tasks(runner.journal) & differences.keys()),
        costs=paired_costs(usages[0], usages[1], names, alpha),
    )


def _is_tilted(pools: Pools, pool: str) -> bool:
    return pools.frozen.tilted and pool == "validation"


def _keep_for_comparing(
    runner: Runner, pools: Pools, design: Design, arm: str, skill: Skill, rollouts: list[Rollout]
) -> None:
    """Scores alone: these tasks' outputs are not for anyone's eyes."""
    tasks = {task.id: task for task in pools.tasks(design.pool)}
    groups = shared_groups(list(tasks.values()))
    rows = [
        ResultRow(task.id, each.score, groups[task.id], task.category, task.mark, usage=each.usage)
        for each in rollouts
        if (task := tasks[each.task_id])
    ]
    about = f"These are the results of look {design.look} at the {design.pool} pool."
    results = Results(arm, rows, notes=[about], skill=skill.fingerprint)
    save_results(runner.journal, runner.run, results, arm)


def _regressions(
    members: list[tuple[str, Task]], differences: dict[str, float], passes: int
) -> list[Regression]:
    """A missed fall costs more than a false alarm, so a hint is enough, even from one group."""
    by_category = defaultdict(list)
    for group, task in members:
        by_category[task.category].append((differences[task.id], group))
    fallen = []
    for category, pairs in by_category.items():
        changes, groups = zip(*pairs, strict=True)
        if category and sum(changes) < 0:
            found = paired(changes, groups, 0.025, passes)
            if sign_flip_p(-np.array(changes)) <= _HINT or found.mean <= -0.5:
                fallen.append(Regression(category, found.tasks, found.mean, found.low, found.high))
    return sorted(fallen, key=lambda each: each.high)


def _stage(design: Design, tasks: int) -> Callable[[], str]:
    return lambda: f"{design.pool}, look {design.look}: {tasks} tasks, both skills"
