"""The lab's results as arrays, for the model of effects."""

from dataclasses import dataclass

import numpy as np

from skillratchet.evidence.factorial import Indexes
from skillratchet.evidence.signflip import Floats
from skillratchet.learning.casebook import Casebook
from skillratchet.learning.lab import Cause, Lab

NONE = -1  # as an index, it reads a spare last entry


@dataclass(frozen=True)
class Observations:
    """A `unit` is a task with one of its causes, if it has any. A task that an edit leaves failing
    gets a further cause, and so a further unit, for which that edit is part of the baseline.

    An `attempt` is a unit with an edit for its cause.
    """

    tasks: Indexes  # those that have run
    last_unit: Indexes  # of each
    causes: list[Cause]
    edit_cause: Indexes
    unit_task: Indexes  # as a position in `tasks`
    unit_cause: Indexes
    unit_worth: Floats
    attempt_unit: Indexes
    attempt_edit: Indexes
    # One row for each result. Those that are a further unit's baseline come again at the end.
    results: int
    unit: Indexes
    attempt: Indexes
    on: Indexes
    score: Floats


def sum_by(index: Indexes, rows: Floats, size: int) -> Floats:
    width = rows.shape[1]
    cells = (index[:, None] * width + np.arange(width)).ravel()
    return np.bincount(cells, rows.ravel(), size * width).reshape(size, width).astype(float)


class Observer:
    def __init__(self, lab: Lab, casebook: Casebook) -> None:
        self._lab, self._casebook = lab, casebook
        self._on = np.full((0, 1), NONE)
        self._read = 0
        self._tasks: list[int] = []
        self._scores: list[float] = []

    def observe(self) -> Observations:
        self._read_new_results()
        lab, book = self._lab, self._casebook
        causes = list(dict.fromkeys([*book.members, *(each.cause for each in lab.proposals)]))
        number = {cause: index for index, cause in enumerate(causes)}
        edit_cause = np.array([*(number[each.cause] for each in lab.proposals), NONE])
        tasks, task = np.unique(self._tasks, return_inverse=True)
        no_cause: list[Cause | None] = [None]
        units = [
            (position, number[cause], book.worth(each)) if cause else (position, NONE, 0)
            for position, each in enumerate(tasks.tolist())
            for cause in book.causes_of.get(each) or no_cause
        ]
        unit_task, unit_cause, worth = map(np.array, zip(*units, strict=True))
        first, last = (np.searchsorted(unit_task, range(len(tasks)), s) for s in ("left", "right"))
        unit_of = np.full((len(tasks), len(causes) + 1), NONE)
        unit_of[unit_task, unit_cause] = np.where(unit_cause == NONE, NONE, range(len(units)))
        served = unit_of[task[:, None], edit_cause[self._on]]
        row, latest = np.arange(len(task)), served.argmax(axis=1)
        tried = served[row, latest] != NONE
        unit = np.where(tried, served[row, latest], first[task])
        keys, attempts = np.unique(
            (unit * len(edit_cause) + self._on[row, latest])[tried], return_inverse=True
        )
        again = np.flatnonzero(tried & (unit + 1 < last[task]))
        rows = np.concatenate([row, again])
        attempt = np.full(len(rows), NONE)
        attempt[row[tried]] = attempts
        return Observations(
            tasks=tasks,
            last_unit=last - 1,
            causes=causes,
            edit_cause=edit_cause[:-1],
            unit_task=unit_task,
            unit_cause=unit_cause,
            unit_worth=worth,
            attempt_unit=keys // len(edit_cause),
            attempt_edit=keys % len(edit_cause),
            results=len(row),
            unit=np.concatenate([unit, unit[again] + 1]),
            attempt=attempt,
            on=self._on[rows],
            score=np.array(self._scores)[rows],
        )

    def _read_new_results(self) -> None:
        """A result says nothing of an edit that may have memorised its task, and is left out."""
        lab = self._lab
        new = [each for each in lab.results[self._read :] if lab.is_fair(each.task, each.on)]
        self._read = len(lab.results)
        self._tasks += [each.task for each in new]
        self._scores += [each.score for each in new]
        old, width = self._on, max([self._on.shape[1], *(len(each.on) for each in new)])
        self._on = np.full((len(self._tasks), width), NONE)
        self._on[: len(old), : old.shape[1]] = old
        for row, each in enumerate(new, len(old)):
            self._on[row, : len(each.on)] = each.on
