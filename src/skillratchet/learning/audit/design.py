"""Which blocks each rollout of an audit leaves out.

Leaving out one at a time is exact for an agent that is deterministic. For any other, a task runs
a few times and each block is out in one of them, so every rollout is evidence on every block.
"""

import math
from collections.abc import Callable, Iterator
from itertools import combinations, groupby, islice
from random import Random
from statistics import NormalDist

import numpy as np

from skillratchet.evidence.power import RERUN_DISAGREEMENT, fewest_groups
from skillratchet.evidence.signflip import Floats, narrowest
from skillratchet.learning.audit.bench import WHOLE, Bench, block_alpha
from skillratchet.learning.lab import Job, On
from skillratchet.learning.trial import SHARING_HALVES

ARMS, STEADY_ARMS = 4, 6  # where reruns agree, the other blocks' effects are most of the noise
RERUNS, MOST_PASSES = 20, 8
FEWEST_UNITS, _FIRST_RERUNS = 48, 8
FEWEST_FOR_ONE_OUT, _SHAKEN_SHARE, _PAIRS_TO_TELL = 30, 0.015, 6
_FIRST_CHUNKS, _ESSENTIAL_LOSS, _ESSENTIAL_SHARE = 6, 0.2, 0.6
_TASKS_FOR_AN_ESSENTIAL, _LATER_SHARE = 10, 0.05
_BEYOND_CHANCE = 3.0  # standard errors
_RUNS_TO_GIVE_UP = 150  # by then a single essential block has been found
COST_SPREAD = 0.3  # an assumption, for plans: how much the costs of reruns differ
_SPREAD = 0.04  # the variance of a typical block's effect from task to task


def fewest_calls(blocks: int) -> int:
    return 2 * RERUNS + ARMS * max(3 * blocks, 2 * fewest_groups(block_alpha(blocks)))


def calls_for_one_out(blocks: int, tasks: int) -> int:
    return RERUNS + (blocks + 1) * tasks


def resolution(blocks: int, tasks: int, groups: int, calls: int) -> float:
    """Half the width of a block's interval, for a typical agent."""
    width = _half_width(blocks, tasks, groups, calls, RERUN_DISAGREEMENT / 2, _SPREAD)
    return max(width, narrowest(block_alpha(blocks), min(tasks, calls / ARMS)))


def cost_resolution(blocks: int, tasks: int, groups: int, calls: int) -> float:
    """The same for a cost, as a share of a rollout's."""
    return _half_width(blocks, tasks, groups, calls, COST_SPREAD**2, 0.0)


def _half_width(
    blocks: int, tasks: int, groups: int, calls: int, noise: float, spread: float
) -> float:
    runs = min(calls / ARMS, MOST_PASSES * tasks)
    variance = noise * ARMS / max((ARMS - 1) * runs - blocks, 1) + spread / min(runs, groups)
    z = NormalDist().inv_cdf(1 - block_alpha(blocks))
    for_few_groups = 1 + (z**2 + 1) / (2 * min(runs, groups))
    return z * for_few_groups * math.sqrt(variance)


def _in_turn(tasks: list[int], arms: list[On]) -> list[Job]:
    """No arm always goes first, where a cold cache would add to its time and its dollars."""
    shuffled = Random(sum(tasks)).sample(arms, len(arms))
    return [(task, arm) for arm in shuffled for task in tasks]


def _collapses(before: Floats, after: Floats) -> bool:
    if not (len(before) and len(after)):
        return False
    error = np.append(before, after).std() * math.sqrt(1 / len(before) + 1 / len(after))
    least = max(_ESSENTIAL_LOSS, _ESSENTIAL_SHARE * before.mean(), _BEYOND_CHANCE * error)
    return bool(before.mean() - after.mean() > least)


class Design:
    """`essential` blocks go out only alone: without one, a rollout says nothing of the rest."""

    def __init__(self, bench: Bench, calls_left: Callable[[], int]) -> None:
        self._bench, self._left = bench, calls_left
        self._everything = range(len(bench.blocks))
        self.essential: list[int] = []
        self.one_out = len(bench.blocks) <= ARMS
        self.unit = [0] * len(bench.tasks)  # tasks of one group or one chunk share a unit
        self.reruns = 0  # the first results, which ran apart from the rest

    async def run(self) -> None:
        bench = self._bench
        first = bench.rng.permutation(len(bench.tasks))[: min(RERUNS, self._left() // 4)].tolist()
        for tasks in first[:_FIRST_RERUNS], first[_FIRST_RERUNS:]:
            jobs = [(task, WHOLE) for task in tasks]
            if await bench.run(jobs) != await bench.run(jobs):
                break
        self.reruns = len(bench.results)
        self._arms = STEADY_ARMS if bench.steady else ARMS
        chunks = self._chunks()
        if bench.steady and not self.one_out:
            order = [*first, *bench.rng.permutation(len(bench.tasks)).tolist()]
            self.one_out = await self._while_deterministic(list(dict.fromkeys(order)))
            if self.one_out:
                return
            chunks.sort(key=lambda chunk: max(len(bench.history[task]) for task in chunk) > ARMS)
        await self._passes(chunks)

    async def _while_deterministic(self, tasks: list[int]) -> bool:
        """False on seeing that any change of the prompt shakes results, as with most models."""
        bench, arms = self._bench, self._one_out_arms()
        affordable = (self._left() + RERUNS) // len(arms)
        if affordable < min(len(tasks), FEWEST_FOR_ONE_OUT):
            return False
        done, shaken, waves = 0, 0, dict[str, int]()
        while wave := tasks[done:][: min(max(done // 2, 2), self._left() // (len(arms) - 1))]:
            jobs = [job for job in _in_turn(wave, arms) if not bench.scores(*job)]
            if len(jobs) > (left := self._left()):
                if not (paid_for := set(wave[: left // len(arms)])):
                    break
                jobs = [job for job in jobs if job[0] in paid_for]
            await bench.run(jobs)
            for task in (each for each in wave if bench.scores(each, arms[-1])):
                whole = bench.scores(task, WHOLE)[-1]
                moving = [arm[0] for arm in arms if bench.scores(task, arm)[-1] != whole]
                if len(moving) >= max(len(arms) // 5, 3):
                    shaken += not await self._hangs_on(task, moving)
            waves = {bench.group[task]: done for task in wave} | waves
            done += len(wave)
            if shaken > _SHAKEN_SHARE * done and affordable < len(tasks):
                return False
        self.unit = [waves.get(group, 0) for group in bench.group]
        return True

    async def _hangs_on(self, task: int, blocks: list[int]) -> bool:
        """A task that needs these blocks stays changed with any two out. A shaken one does not."""
        whole = self._bench.scores(task, WHOLE)[-1]
        pairs = list(islice(combinations(blocks, 2), min(_PAIRS_TO_TELL, self._left())))
        return whole not in await self._bench.run([(task, pair) for pair in pairs])

    async def _passes(self, chunks: list[list[int]]) -> None:
        bench = self._bench
        queue = iter(chunks * (1 if bench.steady and self.one_out else MOST_PASSES))
        size = _FIRST_CHUNKS
        while jobs := self._affordable(islice(queue, size)):
            await bench.run(jobs)
            if not self.one_out:
                self._hold_essentials()
            size = min(2 * size, len(chunks))

    def _affordable(self, chunks: Iterator[list[int]]) -> list[Job]:
        jobs, left = list[Job](), self._left()
        lacking = {
            block: _TASKS_FOR_AN_ESSENTIAL - self._tasks_without(block) for block in self.essential
        }
        for chunk in chunks:
            arms = self._one_out_arms() if self.one_out else self._random_arms()
            arms += [
                (b,) for b, n in lacking.items() if n > 0 or self._bench.rng.random() < _LATER_SHARE
            ]
            lacking = {block: count - len(chunk) for block, count in lacking.items()}
            chunk = chunk[: (left - len(jobs)) // len(arms)]
            jobs += _in_turn(chunk, arms)
        return jobs

    def _one_out_arms(self) -> list[On]:
        return [WHOLE, *((block,) for block in self._everything)]

    def _random_arms(self) -> list[On]:
        arm = self._bench.rng.integers(self._arms, size=len(self._everything))
        arm[self.essential] = self._arms
        return [tuple(np.flatnonzero(arm == each).tolist()) for each in range(self._arms)]

    def _tasks_without(self, block: int) -> int:
        return len({result.task for result in self._bench.results if result.on == (block,)})

    def _hold_essentials(self) -> None:
        results = self._bench.results
        whole = [result.score for result in results if result.on == WHOLE]
        self.essential = []  # chosen anew, so that one held by mistake is let go
        while rest := [r for r in results if not set(r.on) & set(self.essential)]:
            scores = np.array([result.score for result in rest])
            out = self._bench.left_out(rest)
            runs_out, total_out = out.sum(axis=0), scores @ out
            with_it = (scores.sum() - total_out) / np.maximum(len(rest) - runs_out, 1)
            loss = (with_it - total_out / np.maximum(runs_out, 1)) * np.sqrt(runs_out)
            block = int(loss.argmax())
            if not _collapses(scores[~out[:, block]], scores[out[:, block]]):
                break
            self.essential.append(block)
        cut = [result.score for result in rest if len(result.on) > 1]
        if len(cut) >= _RUNS_TO_GIVE_UP and _collapses(np.array(whole), np.array(cut)):
            self.one_out, self.essential = True, []  # too many are needed to leave out several

    def _chunks(self) -> list[list[int]]:
        """Tasks that share their prompts, in random order. They are many, to tell blocks apart."""
        bench = self._bench
        reached = min(len(bench.tasks), self._left() // self._arms)
        size = min(max(reached // max(FEWEST_UNITS, 3 * len(bench.blocks)), 1), SHARING_HALVES)
        groups = [
            list(each) for _, each in groupby(range(len(bench.tasks)), bench.group.__getitem__)
        ]
        units: list[list[int]] = [[]]
        for index in bench.rng.permutation(len(groups)):
            if len(units[-1]) >= size:
                units.append([])
            units[-1] += groups[index]
        chunks = []
        for number, tasks in enumerate(units):
            for task in tasks:
                self.unit[task] = number
            chunks += [each.tolist() for each in np.array_split(tasks, max(len(tasks) // size, 1))]
        return [chunks[index] for index in bench.rng.permutation(len(chunks))]
