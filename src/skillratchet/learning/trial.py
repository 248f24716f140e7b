"""Rung 3: each task runs with a random half of the open edits, and then with the other half."""

from collections import defaultdict

import numpy as np

from skillratchet.learning.effects import Effects, logistic
from skillratchet.learning.lab import Lab, On
from skillratchet.learning.standings import Standings

SHARING_HALVES = 8  # tasks; fewer give more evidence, and more reuse a cached prompt


async def run_trial(lab: Lab, effects: Effects, table: Standings, pairs: int) -> None:
    tasks = _telling_tasks(lab, effects, table, pairs)
    jobs = []
    for start in range(0, len(tasks), SHARING_HALVES):
        batch = tasks[start : start + SHARING_HALVES]
        halves = _halves(lab, effects, table, batch)
        jobs += [(task, half) for half in halves for task in batch]
    await lab.run(jobs)


def _telling_tasks(lab: Lab, effects: Effects, table: Standings, count: int) -> list[int]:
    """Tasks whose score can move either way, above all where an edit's own effect is in doubt."""
    columns = [effects.column[edit] for edit in table.open]
    settled = [edit for edit in table.leaders.values() if edit not in table.open]
    without, own = effects.log_odds(settled), effects.own[:, columns]
    mended = without + (own * effects.shift[:, columns]).max(axis=1, initial=0)
    movable = sum(logistic(odds) * logistic(-odds) for odds in (without, mended))
    doubt = 1 + (own * effects.own_variance()[columns]).max(axis=1, initial=0) / 2
    runs = np.array([len(lab.history[task]) for task in range(len(lab.tasks))])
    return lab.draw(range(len(lab.tasks)), list(movable**2 * doubt / (1 + 0.15 * runs)), count)


def _halves(lab: Lab, effects: Effects, table: Standings, batch: list[int]) -> list[On]:
    rivals = defaultdict(list)
    for edit in lab.rng.permutation(table.open).tolist():
        rivals[lab.proposals[edit].cause].append(edit)
    halves: tuple[list[int], list[int]] = [], []
    for cause, edits in rivals.items():
        leader = table.leaders.get(cause)
        if leader is not None and leader not in edits:
            edits.insert(1, leader)
        # Two rivals in one skill would share the credit for a task of their cause.
        if effects.own[batch, effects.column[edits[0]]].any():
            edits = edits[:2]
        for turn, edit in enumerate(edits, int(lab.rng.integers(2))):
            halves[turn % 2].append(edit)
    settled = [edit for cause, edit in table.leaders.items() if cause not in rivals]
    return [lab.fitting([*half, *settled]) for half in halves]
