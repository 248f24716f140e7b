"""Finding what the agent said on a few tasks, without holding what it said on all."""

from collections.abc import Collection, Iterator

from skillratchet.results.values import ResultRow, Results
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.results import stored_rows


def trials_with_text(
    journal: Journal, results: Results, tasks: Collection[str]
) -> Iterator[ResultRow]:
    """`results` of this workspace may come without their text. A look's rows never had any."""
    if not tasks:
        return
    rows = stored_rows(journal, results.run) if results.run else results.rows
    yield from (
        r for r in rows if r.id in tasks and (r.output is not None or r.trace or r.feedback)
    )
    looks = [(record.run, record.body["scope"]) for record in journal.records("look")]
    scopes = {scope for run, scope in looks if run == results.run}
    for run in {run for run, scope in looks if scope in scopes}:  # it may extend an earlier look
        yield from _from_calls(journal, run, results.skill, tasks)


def _from_calls(
    journal: Journal, run: int | None, skill: str | None, tasks: Collection[str]
) -> Iterator[ResultRow]:
    for record in journal.records("finish", run=run):
        said, key = record.body.get("value") or {}, record.key or ""
        if said.get("skill") == skill and said.get("task") in tasks and journal.last(key) == record:
            score = None if said["failure"] else journal.last(f"{key}:score")
            scored = score.body.get("value", {}) if score else {}
            yield ResultRow(
                said["task"],
                scored.get("value", 0.0),
                output=said["output"],
                trace=said["trace"],
                feedback=scored.get("feedback", said.get("error", "")),
                failure=said["failure"],
            )
