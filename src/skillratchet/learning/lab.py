"""The search's bench: the diagnosis pool, the edits proposed so far, and every result."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from skillratchet.core.teaching import Case, Edit
from skillratchet.core.text import count_tokens
from skillratchet.core.values import Rollout, Skill, Task
from skillratchet.runner.runner import Runner
from skillratchet.skills.edits import Splice, apply
from skillratchet.workspace.pools import Groups

On = tuple[int, ...]  # the proposals that a skill has, in rising order
Job = tuple[int, On]  # a task, and the skill to run it with
_REPEATS_TO_JUDGE, _STEADY_DISAGREEMENT = 20, 0.02


class Cause(NamedTuple):
    name: str
    file: str | None = None  # where its edits go, in a skill of several files
    generation: int = 0  # how many edits for this name have left these tasks failing


@dataclass
class Proposal:
    """One edit, or several that may work only together. It may have memorised the `taught` tasks.

    `rung` is the highest that it reached, or 0 for a copy of another or one that is too large.
    """

    edits: tuple[Edit, ...]
    splices: tuple[Splice, ...]
    cause: Cause
    taught: frozenset[int]
    rung: int = 1
    rejected: str = ""  # why it is tried no further

    @property
    def is_live(self) -> bool:
        return self.rung > 0 and not self.rejected

    @property
    def is_on_trial(self) -> bool:
        return self.rung >= 3 and self.is_live

    @cached_property
    def tokens(self) -> int:
        return max(sum(count_tokens(splice.text) for splice in self.splices), 1)


@dataclass(frozen=True)
class Result:
    task: int
    on: On
    score: float


class Lab:
    """Tasks and proposals are known by their positions. No held-out task ever gets in here."""

    scope = ""  # of its rollouts; by default the run's

    def __init__(self, runner: Runner, groups: Groups, base: Skill, limit: int, seed: int) -> None:
        self.runner, self.base, self.limit = runner, base, limit
        self.rng = np.random.default_rng(seed)
        self.tasks: list[Task] = [task for members in groups.values() for task in members]
        self.group = [name for name, members in groups.items() for _ in members]
        self.pins = [task for task in self.tasks if task.pinned]
        self.proposals: list[Proposal] = []
        self.twins: dict[tuple[Edit, ...], list[int]] = defaultdict(list)  # with these edits
        self.inherited = 0  # the first proposals, which an earlier run made
        self.results: list[Result] = []
        self.history: dict[int, list[Result]] = defaultdict(list)
        self._scores: dict[Job, list[float]] = {}
        self.last_failure: dict[int, Rollout] = {}
        self.last_success: dict[int, Rollout] = {}
        self.wrong_outputs: dict[int, set[str]] = defaultdict(set)
        self._base_tokens = count_tokens(base.text)
        self._repeats = self._disagreements = 0
        self.skill = lru_cache(maxsize=256)(self._skill)

    @property
    def steady(self) -> bool:
        """Whether reruns agree so well that they are not worth paying for."""
        tolerated = _STEADY_DISAGREEMENT * self._repeats
        return self._repeats >= _REPEATS_TO_JUDGE and self._disagreements <= tolerated

    async def settle_steadiness(self) -> None:
        """A few reruns, if none has differed yet, can save validation whole passes."""
        if not self._disagreements and self._repeats < _REPEATS_TO_JUDGE:
            jobs = list(dict.fromkeys((each.task, each.on) for each in reversed(self.results)))
            await self.run(jobs[: _REPEATS_TO_JUDGE - self._repeats])

    def scores(self, task: int, on: On) -> list[float]:
        return self._scores.get((task, on), [])

    def case(self, task: int, rollout: Rollout) -> Case:
        return Case(
            self.tasks[task], rollout.output, rollout.score, rollout.feedback, rollout.trace
        )

    def add(self, proposal: Proposal) -> int:
        self.twins[proposal.edits].append(len(self.proposals))
        self.proposals.append(proposal)
        return len(self.proposals) - 1

    def propose(self, proposal: Proposal) -> int | None:
        """Its position, or None if the skill has no room for it."""
        if self.fitting([index := self.add(proposal)]):
            return index
        proposal.rung = 0
        return None

    def is_fair(self, task: int, on: On) -> bool:
        return not any(task in self.proposals[index].taught for index in on)

    def fitting(self, strongest_first: Iterable[int]) -> On:
        """As many as fit together, under the size limit and with no block edited twice."""
        chosen: list[int] = []
        taken: list[Splice] = []
        for index in strongest_first:
            splices = self.proposals[index].splices
            if not any(splice.clashes(other) for splice in splices for other in taken):
                chosen.append(index)
                taken += splices
        while chosen and not self._is_small_enough(tuple(sorted(chosen))):
            chosen.pop()
        return tuple(sorted(chosen))

    def draw(self, choices: ArrayLike, weights: ArrayLike, count: int) -> list[int]:
        """A weighted sample with no repeats."""
        keys = self.rng.exponential(size=np.shape(weights)) / np.maximum(weights, 1e-200)
        drawn: list[int] = np.asarray(choices)[np.argsort(keys)[:count]].tolist()
        return drawn

    async def run(self, jobs: Sequence[Job]) -> list[float]:
        """A steady agent is never asked the same thing twice."""
        surely_steady = self.steady and self._repeats >= 2 * _REPEATS_TO_JUDGE
        new = [job for job in dict.fromkeys(jobs) if not (surely_steady and self.scores(*job))]
        rollouts = await self.runner.rollouts(
            [(self.tasks[t], self.skill(on)) for t, on in new], self.scope
        )
        for (task, on), rollout in zip(new, rollouts, strict=True):
            self.record(Result(task, on, rollout.score))
            self.keep(task, rollout)
        return [self.scores(*job)[-1] for job in jobs]

    def record(self, result: Result) -> None:
        if earlier := self.scores(result.task, result.on):
            self._repeats += 1
            self._disagreements += earlier[-1] != result.score
        self._scores[result.task, result.on] = [*earlier, result.score]
        self.results.append(result)
        self.history[result.task].append(result)

    def keep(self, task: int, rollout: Rollout) -> None:
        (self.last_success if rollout.score == 1 else self.last_failure)[task] = rollout
        if rollout.score < 1 and len(self.wrong_outputs[task]) < 2:
            self.wrong_outputs[task].add(rollout.output)

    def _skill(self, on: On) -> Skill:
        return apply(self.base, [each for index in on for each in self.proposals[index].splices])

    def _is_small_enough(self, on: On) -> bool:
        # Words and bytes can each be the larger count, so the parts' sum is an upper bound.
        at_most = self._base_tokens + sum(self.proposals[index].tokens for index in on)
        return at_most <= self.limit or count_tokens(self.skill(on).text) <= self.limit
