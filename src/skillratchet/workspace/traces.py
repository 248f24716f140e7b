"""Finding what the agent said on a few tasks, without holding what it said on all."""

from collections.abc import Collection, Iterator

from skillratchet.results.values import ResultRow, Results
from skillratchet.workspace.journal import Journal


def trials_with_text(
    journal: Journal, results: Results, tasks: Collection[str]
) -> Iterator[ResultRow]:
    """From the rows, or where those have scores alone, from the calls of their run."""
    rows = [row for row in results.rows if row.id in tasks and has_text(row)]
    yield from rows
    lacking = set(tasks) - {row.id for row in rows}
    if not (lacking and results.run):
        return
    for record in journal.records("finish", run=results.run):
        said = record.body.get("value") or {}
        if said.get("task") in lacking and said.get("skill") == results.skill and record.key:
            score = journal.last(f"{record.key}:score")
            scored = score.body.get("value", {}) if score and not said["failure"] else {}
            yield ResultRow(
                said["task"],
                scored.get("value", 0.0),
                output=said["output"],
                trace=said["trace"],
                feedback=scored.get("feedback", said.get("error", "")),
                failure=said["failure"],
            )


def has_text(row: ResultRow) -> bool:
    return bool(row.output is not None or row.trace or row.feedback)
