"""Choosing the tasks whose text a page shows. No trace reaches a page but through here."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from skillratchet.core.secrets import Redactor
from skillratchet.core.text import as_text, keep_ends
from skillratchet.core.values import Task
from skillratchet.results.values import ResultRow, Results
from skillratchet.tasks.options import with_options_listed
from skillratchet.workspace.freezing import stored_split
from skillratchet.workspace.held_out import HeldOut
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.traces import trials_with_text

MOST_TASKS, _TEXT_TOKENS = 100, 2000
Scores = Mapping[str, Sequence[float]]  # each side's, by task, the most telling task first


@dataclass(frozen=True)
class View:
    """`tasks` gives the project's by id, since the journal has no inputs."""

    held_out: bool
    limit: int
    tasks: Callable[[], Mapping[str, Task]]


@dataclass(frozen=True)
class ShownTask:
    """`pool` is set if it is held out. `scores` and `trials` have one for each side."""

    id: str
    category: str | None
    pool: str | None
    input: str
    answer: str
    scores: Sequence[float]
    trials: list[ResultRow | None]


@dataclass(frozen=True)
class Listing:
    """`withheld` counts by pool."""

    total: int
    tasks: list[ShownTask]
    withheld: dict[str, int]


@dataclass(frozen=True)
class Sample:
    listings: dict[str, Listing]
    has_pools: bool
    opened: dict[str, list[str]] = field(default_factory=dict)

    @property
    def shown(self) -> list[str]:
        return [task.id for each in self.listings.values() for task in each.tasks]


def sample(
    journal: Journal, sides: Sequence[Results], lists: Mapping[str, Scores], view: View
) -> Sample:
    split, wanted = stored_split(journal), {task for each in lists.values() for task in each}
    rows = [row for side in sides for row in side.rows if row.id in wanted]
    held = HeldOut(split) if split else None
    pools = {row.id: pool for row in rows if held and (pool := held.pool_of(row))}
    hidden = {} if view.held_out else pools
    chosen = {
        title: [task for task in each if task not in hidden][: view.limit]
        for title, each in lists.items()
    }
    scores = {task: lists[title][task] for title, tasks in chosen.items() for task in tasks}
    shown = _shown_tasks(journal, sides, rows, scores, pools, view)
    listings = {
        title: Listing(
            len(each),
            [shown[task] for task in chosen[title]],
            dict(Counter(hidden[task] for task in each if task in hidden)),
        )
        for title, each in lists.items()
    }
    opened = defaultdict(list)
    for task in sorted(shown.keys() & pools.keys()):
        opened[pools[task]].append(task)
    return Sample(listings, split is not None, dict(opened))


def _shown_tasks(
    journal: Journal,
    sides: Sequence[Results],
    rows: list[ResultRow],
    scores: Scores,
    pools: Mapping[str, str],
    view: View,
) -> dict[str, ShownTask]:
    redact, known = Redactor(), view.tasks() if scores else {}
    categories = {row.id: row.category for row in rows if row.id in scores and row.category}
    # By its mark, or a task that has since got this id would lend its input, from any pool.
    tasks = {
        row.id: known[row.id]
        for row in rows
        if row.id in scores and row.id in known and known[row.id].mark == row.mark
    }

    def cut(text: str) -> str:
        return keep_ends(redact(text), _TEXT_TOKENS)

    def typical_trials(side: int) -> dict[str, ResultRow]:
        """Of a task's trials, the one that is closest to its mean."""
        best: dict[str, tuple[float, ResultRow]] = {}
        for row in trials_with_text(journal, sides[side], scores):
            distance = 2 if row.score is None else abs(row.score - scores[row.id][side])
            if row.id not in best or distance < best[row.id][0]:
                said, trace, feedback = map(cut, (row.output or "", row.trace, row.feedback))
                best[row.id] = distance, row._replace(output=said, trace=trace, feedback=feedback)
        return {task: row for task, (_, row) in best.items()}

    trials, shown = [typical_trials(side) for side in range(len(sides))], {}
    for name, its_scores in scores.items():
        task = tasks.get(name) or Task(name, "")
        asked = with_options_listed(task.input, task.options)[0]
        texts, said = (cut(asked), cut(as_text(task.answer))), [each.get(name) for each in trials]
        shown[name] = ShownTask(
            name, categories.get(name), pools.get(name), *texts, its_scores, said
        )
    return shown
