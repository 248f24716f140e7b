"""Pinned tasks must keep passing."""

from collections.abc import Iterable, Sequence
from statistics import fmean, variance

from skillratchet.core.values import Skill, Task
from skillratchet.learning.culprit import first_to_break
from skillratchet.learning.lab import Lab
from skillratchet.runner.runner import Runner
from skillratchet.workspace.pools import Pools
from skillratchet.workspace.split import POOLS

FEW_RUNS, MOST_RUNS = 3, 10
USUAL_CALLS_A_PIN, MOST_CALLS_A_PIN = FEW_RUNS + 1, FEW_RUNS + 2 * MOST_RUNS
_BEYOND_CHANCE = 2.3  # standard errors


def pinned_tasks(pools: Pools) -> list[Task]:
    return [task for pool in POOLS for task in pools.tasks(pool) if task.pinned]


async def broken_pins(
    runner: Runner, pins: Sequence[Task], base: Skill, new: Skill, steady: bool, scope: str = ""
) -> list[Task]:
    """Those on which the new skill falls short, and in fresh runs is worse beyond chance."""

    async def scores(tasks: Sequence[Task], skills: list[Skill]) -> dict[Task, list[float]]:
        done = iter(await runner.rollouts([(t, skill) for t in tasks for skill in skills], scope))
        return {task: [next(done).score for _ in skills] for task in tasks}

    first = await scores(pins, [new] * (1 if steady else FEW_RUNS))
    runs = await scores([task for task in pins if min(first[task]) < 1], [base, new] * FEW_RUNS)
    unclear = [
        task
        for task, each in runs.items()
        if len({*each[::2]}) + len({*each[1::2], *first[task]}) > 2
    ]
    for task, more in (await scores(unclear, [base, new] * (MOST_RUNS - FEW_RUNS))).items():
        runs[task] += more
    return [task for task, each in runs.items() if _is_worse(each[1::2], each[::2])]


async def pin_breaker(lab: Lab, changes: Iterable[int], steady: bool) -> int | None:
    """One of these changes that breaks a pinned task of the lab's, if together they break any."""

    async def broken(tasks: list[Task], on: list[int]) -> list[Task]:
        skill = lab.skill(lab.fitting(on))
        return (
            await broken_pins(lab.runner, tasks, lab.base, skill, steady, lab.scope) if on else []
        )

    async def holds(on: list[int]) -> bool:
        return not await broken(failing[:1], on)

    failing = await broken([task for task in lab.tasks if task.pinned], changes := list(changes))
    return await first_to_break(changes, holds) if failing else None


def _is_worse(after: list[float], before: list[float]) -> bool:
    error = ((variance(after) + variance(before)) / len(after)) ** 0.5
    return bool(fmean(before) - fmean(after) > _BEYOND_CHANCE * error + 1e-9)
