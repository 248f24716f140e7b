"""Pinned tasks must keep passing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, variance

from skillratchet.core.values import Skill, Task
from skillratchet.learning.culprit import first_to_break
from skillratchet.learning.lab import Lab
from skillratchet.runner.runner import Runner
from skillratchet.workspace.pools import Pools
from skillratchet.workspace.split import POOLS

FIRST_RUNS, RUNS = 4, (4, 12, 24)  # of the new skill alone; then of both, while it is unclear
USUAL_CALLS_A_PIN, MOST_CALLS_A_PIN = FIRST_RUNS + 1, FIRST_RUNS + 2 * RUNS[-1]
_BEYOND_CHANCE, _CLEARED = 2.5, 0.5  # standard errors


@dataclass(frozen=True)
class PinCheck:
    """`shaky` has the mean scores, before and after, of those that fell within chance."""

    broken: list[Task]
    shaky: dict[str, list[float]]


def pinned_tasks(pools: Pools) -> list[Task]:
    return [task for pool in POOLS for task in pools.tasks(pool) if task.pinned] + pools.late_pins


async def check_pins(
    runner: Runner, pins: Sequence[Task], base: Skill, new: Skill, steady: bool, scope: str = ""
) -> PinCheck:
    """Broken are those on which it falls short, and in fresh runs is worse beyond chance."""

    async def scores(tasks: Sequence[Task], skills: list[Skill]) -> dict[Task, list[float]]:
        done = iter(await runner.rollouts([(t, skill) for t in tasks for skill in skills], scope))
        return {task: [next(done).score for _ in skills] for task in tasks}

    def is_unclear(task: Task, turn: int) -> bool:
        before, after = runs[task][::2], runs[task][1::2]
        varies = len({*before}) + len({*after, *first[task]}) > 2
        return varies and (not turn or _CLEARED < _fall(runs[task]) <= _BEYOND_CHANCE)

    first = await scores(pins, [new] * (1 if steady else FIRST_RUNS))
    runs = await scores([task for task in pins if min(first[task]) < 1], [base, new] * RUNS[0])
    for turn, (made, wanted) in enumerate(pairwise(RUNS)):
        unclear = [task for task in runs if len(runs[task]) == 2 * made and is_unclear(task, turn)]
        for task, more in (await scores(unclear, [base, new] * (wanted - made))).items():
            runs[task] += more
    falls = {task: _fall(each) for task, each in runs.items()}
    return PinCheck(
        [task for task in runs if falls[task] > _BEYOND_CHANCE],
        {
            task.id: [fmean(each[::2]), fmean(each[1::2])]
            for task, each in runs.items()
            if 1 < falls[task] <= _BEYOND_CHANCE
        },
    )


async def pin_breaker(lab: Lab, changes: Iterable[int], steady: bool) -> int | None:
    """One of these changes that breaks a pinned task of the lab's, if together they break any."""

    async def broken(tasks: list[Task], on: list[int]) -> list[Task]:
        skill = lab.skill(lab.fitting(on))
        pins = tasks if on else []
        return (await check_pins(lab.runner, pins, lab.base, skill, steady, lab.scope)).broken

    async def holds(on: list[int]) -> bool:
        return not await broken(failing[:1], on)

    failing = await broken(lab.pins, changes := list(changes))
    return await first_to_break(changes, holds) if failing else None


def _fall(alternating: list[float]) -> float:
    """In standard errors."""
    before, after = alternating[::2], alternating[1::2]
    error = ((variance(after) + variance(before)) / len(after)) ** 0.5
    return float((fmean(before) - fmean(after)) / (error + 1e-9))
