"""Two sets of results, lined up by task."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np
from numpy.typing import NDArray

from skillratchet.core.errors import UserError
from skillratchet.core.text import count, excerpt
from skillratchet.evidence.costs import Usage
from skillratchet.evidence.factorial import Indexes
from skillratchet.evidence.signflip import Floats
from skillratchet.results.values import ResultRow, Results
from skillratchet.tasks.groups import joined


@dataclass(frozen=True)
class Scores:
    """By task. `least` and `most` are its mean if all that is unknown were 0, or 1."""

    trials: Indexes  # with a score
    mean: Floats
    least: Floats
    most: Floats

    @property
    def known(self) -> NDArray[np.bool_]:
        return self.trials > 0


@dataclass(frozen=True)
class Aligned:
    ids: list[str]
    group: Indexes
    categories: list[str | None]
    a: Scores
    b: Scores
    notes: list[str]
    even: tuple[Floats, Floats] | None  # each side's mean over as many trials as the other has
    usages: Sequence[
        tuple[Indexes, Sequence[Usage | None]]
    ]  # of each side: each row's task, and its usage


def align(a: Results, b: Results, same_ids: bool) -> Aligned:
    """Tasks that share a group on either side are in one group."""
    present = {row.id for side in (a, b) for row in side.rows}
    notes = []
    for reason in a.left_out | b.left_out:
        gone = present & {*a.left_out.get(reason, ()), *b.left_out.get(reason, ())}
        present -= gone
        notes += [f"Left out: {count(len(gone), 'task')} {reason}."] * bool(gone)
    sides = [[row for row in side.rows if row.id in present] for side in (a, b)]
    rows = [*sides[0], *sides[1]]
    number: dict[str, int] = {}
    tasks = [np.array([number.setdefault(r.id, len(number)) for r in s], np.intp) for s in sides]
    if not same_ids:
        _check_marks(rows, a, b)
    categories = {row.id: row.category for row in reversed(rows) if row.category}
    of_a, of_b = (_scores(*each, len(number)) for each in zip(sides, tasks, strict=True))
    ids = list(number)
    fewer, even = np.minimum(of_a.trials, of_b.trials), None
    if ((of_a.trials != of_b.trials) & (fewer > 0)).any():
        even = _mean_of_some(sides[0], number, fewer), _mean_of_some(sides[1], number, fewer)
    named = list(map(categories.get, ids))
    usages = [
        (task[[row.score is not None for row in s]], [r.usage for r in s if r.score is not None])
        for task, s in zip(tasks, sides, strict=True)
    ]
    return Aligned(ids, _groups(rows, number), named, of_a, of_b, notes, even, usages)


def _mean_of_some(rows: list[ResultRow], number: dict[str, int], counts: Indexes) -> Floats:
    """The trials are drawn by their task's id, so the rows' order makes no difference."""
    trials, means = defaultdict[str, list[float]](list), np.zeros(len(number))
    for row in rows:
        trials[row.id] += [] if row.score is None else [row.score]
    for task, scores in trials.items():
        if wanted := int(counts[number[task]]):
            some = Random(task).sample(sorted(scores), wanted) if wanted < len(scores) else scores
            means[number[task]] = sum(some) / wanted
    return means


def _scores(rows: list[ResultRow], task: Indexes, tasks: int) -> Scores:
    scores = np.array([row.score for row in rows], dtype=float)
    known, total = ~np.isnan(scores), np.bincount(task, np.nan_to_num(scores), tasks)
    trials = np.bincount(task[known], minlength=tasks)
    due = np.maximum(np.bincount(task, minlength=tasks), 1)
    return Scores(trials, total / np.maximum(trials, 1), total / due, (total + due - trials) / due)


def _groups(rows: list[ResultRow], number: dict[str, int]) -> Indexes:
    first: dict[str, str] = {}
    pairs = {(first.setdefault(row.id, row.group), row.group) for row in rows if row.group}
    roots, codes = joined(pairs), dict[str, int]()
    group = np.arange(len(number))
    group[[number[task] for task in first]] = [
        codes.setdefault(roots[name], number[task]) for task, name in first.items()
    ]
    return group


def _check_marks(rows: list[ResultRow], a: Results, b: Results) -> None:
    marks: dict[tuple[str, str], str] = {}
    unlike = {
        row.id: None
        for row in rows
        for mark in (row.mark, row.tool_mark)
        if mark and marks.setdefault((row.id, mark.rpartition(":")[0]), mark) != mark
    }
    if unlike:
        raise UserError(
            f"{a.name} and {b.name} give {count(len(unlike), 'id')} to unlike tasks, such as "
            f"{excerpt(next(iter(unlike)))!r}: the tasks were shuffled or changed. "
            "If an id does name one task on both sides, pass --same-ids."
        )
