"""Rung 3: each task runs with a random half of the open edits, and then with the other half."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from skillratchet.evidence.signflip import Floats
from skillratchet.learning.effects import Effects
from skillratchet.learning.lab import Job, Lab
from skillratchet.learning.standings import Standings

SHARING_HALVES = 8  # tasks; fewer give more evidence, and more reuse a cached prompt
_SETTLED = 0.2  # of the doubt; a leader that stands to lose less is in both halves
_SIDE_WEIGHT = 0.45  # harm sits on few tasks, so a rollout tells less of it than the model holds
_FATIGUE = 0.25  # for the same reason, a task tells less each time that it runs
_GREED = 4


@dataclass(frozen=True)
class Batch:
    jobs: list[Job]
    worth: float  # of each call


def trial_batches(lab: Lab, effects: Effects, table: Standings, calls: int) -> list[Batch]:
    rivals = defaultdict(list)
    for edit, proposal in enumerate(lab.proposals):
        if proposal.is_on_trial:
            rivals[proposal.cause].append(edit)
    tasks = effects.seen.tasks
    runs = np.array([len(lab.history[task]) for task in tasks.tolist()])
    contests = [_contest(lab, table, edits) for edits in rivals.values()]
    batches = []
    for _ in range(calls // (2 * SHARING_HALVES)):
        first, second = _halves(lab, contests)
        halves = lab.fitting(first), lab.fitting(second)
        toggled = sorted(set(halves[0]) ^ set(halves[1]))
        worth = (
            _SIDE_WEIGHT
            * table.side_worth(toggled)
            * effects.sensitivity
            / 2
            / (1 + _FATIGUE * runs)
        )
        for edit in toggled:
            siblings, each = table.sibling_worth(edit)
            worth[siblings] += each
        taught = [task for edit in {*first, *second} for task in lab.proposals[edit].taught]
        worth[np.isin(tasks, taught)] = 0
        if worth.any():
            chosen = lab.draw(np.flatnonzero(worth), worth[worth > 0] ** _GREED, SHARING_HALVES)
            runs[chosen] += 2
            jobs = [(task, half) for half in halves for task in tasks[chosen].tolist()]
            batches.append(Batch(jobs, worth[chosen].mean() / 2))
    return batches


@dataclass(frozen=True)
class _Contest:
    """A cause's leader meets a rival, or no edit, as often as that might be the better choice."""

    leader: int | None
    challengers: list[int | None]
    hopes: Floats


def _contest(lab: Lab, table: Standings, edits: list[int]) -> _Contest:
    leader = table.leaders.get(lab.proposals[edits[0]].cause)
    choices = [*edits, None]
    draws = np.pad(table.draws[edits], ((0, 1), (0, 0)))
    hopes = np.maximum(draws - draws[choices.index(leader)], 0).mean(axis=1)
    if hopes.sum() < _SETTLED * table.error[edits].max():
        return _Contest(leader, [leader], np.ones(1))
    return _Contest(leader, choices, hopes)


def _halves(lab: Lab, contests: list[_Contest]) -> tuple[list[int], list[int]]:
    halves: tuple[list[int], list[int]] = [], []
    for each in contests:
        (drawn,) = lab.draw(range(len(each.hopes)), each.hopes, 1)
        pair = [each.leader, each.challengers[drawn]][:: 1 if lab.rng.random() < 0.5 else -1]
        for half, edit in zip(halves, pair, strict=True):
            half += [] if edit is None else [edit]
    return halves
