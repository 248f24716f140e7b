"""Pinned tasks must keep passing."""

from collections.abc import Iterable, Sequence
from statistics import fmean, variance

from skillratchet.core.values import Skill, Task
from skillratchet.learning.culprit import first_to_break
from skillratchet.learning.lab import Lab
from skillratchet.runner.runner import Runner
from skillratchet.workspace.pools import Pools
from skillratchet.workspace.split import POOLS

RUNS = 5  # of each skill on a task in doubt, if the agent's reruns may differ
MOST_CALLS_A_PIN = 2 * RUNS


def pinned_tasks(pools: Pools) -> list[Task]:
    return [task for pool in POOLS for task in pools.tasks(pool) if task.pinned]


async def broken_pins(
    runner: Runner,
    pins: Sequence[Task],
    base: Skill,
    candidate: Skill,
    steady: bool,
    scope: str = "",
) -> list[Task]:
    """Those on which the candidate falls short, and is worse than the base beyond chance."""

    async def scores(tasks: Sequence[Task], skills: list[Skill]) -> list[list[float]]:
        done = await runner.rollouts([(task, skill) for task in tasks for skill in skills], scope)
        rest = iter(done)
        return [[next(rest).score for _ in skills] for _ in tasks]

    first = dict(zip(pins, await scores(pins, [candidate]), strict=True))
    in_doubt = [task for task in pins if first[task][0] < 1]
    again = await scores(in_doubt, [base, *[candidate, base] * (0 if steady else RUNS - 1)])
    return [
        task
        for task, runs in zip(in_doubt, again, strict=True)
        if _is_worse([*first[task], *runs[1::2]], runs[::2])
    ]


async def pin_breaker(lab: Lab, pins: list[Task], edits: Iterable[int]) -> int | None:
    """One of these edits that breaks a pinned task, if together they break any."""

    async def broken(tasks: list[Task], on: list[int]) -> list[Task]:
        skill = lab.skill(lab.fitting(on))
        return await broken_pins(lab.runner, tasks, lab.base, skill, lab.steady) if on else []

    async def holds(on: list[int]) -> bool:
        return not await broken(failing[:1], on)

    failing = await broken(pins, edits := list(edits))
    return await first_to_break(edits, holds) if failing else None


def _is_worse(after: list[float], before: list[float]) -> bool:
    error = ((variance(after) + variance(before)) / len(after)) ** 0.5 if len(after) > 1 else 0
    return fmean(before) - fmean(after) > 2 * error + 1e-9
