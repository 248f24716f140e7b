"""The search's bench: the diagnosis pool, the edits proposed so far, and every result."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from skillratchet.core.text import count_tokens
from skillratchet.core.values import Case, Edit, Rollout, Skill, Task
from skillratchet.runner.runner import Runner
from skillratchet.skills.edits import Splice, apply
from skillratchet.workspace.pools import Groups

On = tuple[int, ...]  # the proposals that a skill has, in rising order
Cause = tuple[str, int]  # its name, and how many edits for that name left these tasks failing
_REPEATS_TO_JUDGE, _STEADY_DISAGREEMENT = 12, 0.05


@dataclass
class Proposal:
    """`taught` are the tasks that it may have memorised.

    `rung` is the highest that it reached, or 0 for a copy of another or one that is too large.
    """

    edit: Edit
    splice: Splice
    cause: Cause
    taught: frozenset[int]
    rung: int = 1


@dataclass(frozen=True)
class Result:
    task: int
    on: On
    score: float


class Lab:
    """Tasks and proposals are known by their positions. No held-out task ever gets in here."""

    def __init__(self, runner: Runner, groups: Groups, base: Skill, limit: int, seed: int) -> None:
        self.runner, self.base, self.limit = runner, base, limit
        self.rng = np.random.default_rng(seed)
        self.tasks: list[Task] = [task for members in groups.values() for task in members]
        self.group = [name for name, members in groups.items() for _ in members]
        self.proposals: list[Proposal] = []
        self.results: list[Result] = []
        self.history: dict[int, list[Result]] = defaultdict(list)
        self.last_failure: dict[int, Rollout] = {}
        self.last_success: dict[int, Rollout] = {}
        self.wrong_outputs: dict[int, set[str]] = defaultdict(set)
        self._repeats = self._disagreements = 0
        self.skill = lru_cache(maxsize=256)(self._skill)

    @property
    def steady(self) -> bool:
        """Whether reruns agree so well that they are not worth paying for."""
        tolerated = _STEADY_DISAGREEMENT * self._repeats
        return self._repeats >= _REPEATS_TO_JUDGE and self._disagreements <= tolerated

    def scores(self, task: int, on: On) -> list[float]:
        return [result.score for result in self.history[task] if result.on == on]

    def case(self, task: int, rollout: Rollout) -> Case:
        return Case(
            self.tasks[task], rollout.output, rollout.score, rollout.feedback, rollout.trace
        )

    def fitting(self, strongest_first: Iterable[int]) -> On:
        """As many as fit together, under the size limit and with no block edited twice."""
        chosen: list[int] = []
        for index in strongest_first:
            splice = self.proposals[index].splice
            if not any(splice.clashes(self.proposals[each].splice) for each in chosen):
                chosen.append(index)
        while chosen and count_tokens(self.skill(tuple(sorted(chosen))).text) > self.limit:
            chosen.pop()
        return tuple(sorted(chosen))

    def draw(self, tasks: Sequence[int], weights: Sequence[float], count: int) -> list[int]:
        """A weighted sample with no repeats."""
        keys = self.rng.exponential(size=len(tasks)) / np.maximum(weights, 1e-12)
        return [tasks[index] for index in np.argsort(keys)[:count]]

    async def run(self, jobs: Sequence[tuple[int, On]]) -> list[float]:
        """A steady agent is never asked the same thing twice."""
        new = [job for job in dict.fromkeys(jobs) if not (self.steady and self.scores(*job))]
        rollouts = await self.runner.rollouts([(self.tasks[t], self.skill(on)) for t, on in new])
        for (task, on), rollout in zip(new, rollouts, strict=True):
            if earlier := self.scores(task, on):
                self._repeats += 1
                self._disagreements += earlier[-1] != rollout.score
            self.results.append(Result(task, on, rollout.score))
            self.history[task].append(self.results[-1])
            (self.last_success if rollout.score == 1 else self.last_failure)[task] = rollout
            if rollout.score < 1 and len(self.wrong_outputs[task]) < 2:
                self.wrong_outputs[task].add(rollout.output)
        return [self.scores(*job)[-1] for job in jobs]

    def _skill(self, on: On) -> Skill:
        return apply(self.base, [self.proposals[index].splice for index in on])
