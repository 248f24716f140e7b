"""Results held against the tasks that they are for."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from skillratchet.core.errors import UserError
from skillratchet.core.text import count, excerpt
from skillratchet.core.values import Score, Task
from skillratchet.results.values import ResultRow, Results
from skillratchet.tasks.groups import shared_groups

Prediction = tuple[Task, str]


def with_tasks(results: Results, tasks: Sequence[Task]) -> Results:
    """Rows take their task's group and category. A prediction for no task is left out."""
    known, groups = {task.id: task for task in tasks}, shared_groups(tasks)
    strangers = list(dict.fromkeys(row.id for row in results.rows if row.id not in known))
    if not any(row.id in known for row in results.rows):
        raise UserError(
            f"{results.name}: none of its ids is a task's. It has {excerpt(strangers[0])!r}, "
            f"and the tasks have {excerpt(tasks[0].id)!r}."
        )

    def filled(row: ResultRow) -> ResultRow:
        if (task := known.get(row.id)) is None:
            return row
        group, category = groups[row.id] or row.group, row.category or task.category
        return row._replace(group=group, category=category, mark=row.mark or task.mark)

    rows = [filled(row) for row in results.rows if results.scored or row.id in known]
    fate = "" if results.scored else ", and cannot be scored"
    notes = [
        f"{results.name}: {count(len(strangers), 'id')}, such as {excerpt(task)!r}, "
        f"{'is' if len(strangers) == 1 else 'are'} not among the tasks{fate}."
        for task in strangers[:1]
    ]
    unanswered = results.unanswered if results.scored else sum(bool(row.failure) for row in rows)
    notes = [*results.notes, *notes]
    return replace(results, rows=rows, unanswered=unanswered, notes=notes)


def with_scores(
    results: Results, tasks: Sequence[Task], score: Callable[[list[Prediction]], list[Score]]
) -> Results:
    known, rows = {task.id: task for task in tasks}, list(results.rows)
    due = [index for index, row in enumerate(rows) if row.score is None and row.output]
    scores = score([(known[rows[index].id], rows[index].output or "") for index in due])
    for index, found in zip(due, scores, strict=True):
        rows[index] = rows[index]._replace(
            score=found.value,
            feedback=found.feedback,
            failure=None if found.readable else "unreadable",
        )
    unanswered = sum(bool(row.failure) for row in rows)
    return replace(results, rows=rows, scored=True, unanswered=unanswered)
