"""Each task's result, for a finished run, an import, or one arm of a look."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from skillratchet.core.secrets import Redactor
from skillratchet.core.text import keep_ends
from skillratchet.results.values import ResultRow, Results
from skillratchet.workspace.journal import Journal

_ROWS_A_RECORD = 1000
_TEXT_TOKENS = 4000  # a teacher reads no more of one case


def save_results(
    journal: Journal, run: int, results: Results, arm: str = "", traces: Iterable[str] | None = None
) -> None:
    """`traces` are those of rows that come without, and are read and committed a few at a time.

    One commit would need their room twice, in SQLite's log too. Parts count only with their head.
    """
    if journal.last(key := _key(run, arm)):
        return
    redact, starts = Redactor(), range(0, len(results.rows), _ROWS_A_RECORD)
    given = iter(traces or ())
    for start in starts:
        if start and traces is not None:
            journal.commit()
        part = results.rows[start : start + _ROWS_A_RECORD]
        rows = [_as_stored(row, next(given, row.trace), redact) for row in part]
        journal.append("rows", {"rows": rows}, run=run, key=f"{key}:{start}")
    about = vars(replace(results, rows=[], run=run)) | {"rows": list(starts)}
    journal.append("results", about, run=run, key=key)


def stored_results(
    journal: Journal, run: int, arm: str = "", traces: bool = True
) -> Results | None:
    record = journal.last(_key(run, arm))
    if record is None:
        return None
    rows = stored_rows(journal, run, arm)
    kept = [row._replace(trace="") if row.trace and not traces else row for row in rows]
    return replace(Results(**record.body), rows=kept)


def stored_rows(journal: Journal, run: int, arm: str = "") -> Iterator[ResultRow]:
    head = journal.last(key := _key(run, arm))
    parts = (journal.last(f"{key}:{start}") for start in head.body["rows"]) if head else ()
    return (ResultRow(*row) for part in parts if part for row in part.body["rows"])


def _key(run: int, arm: str) -> str:
    return f"results:{run}:{arm}"


def _as_stored(row: ResultRow, trace: str, redact: Redactor) -> ResultRow:
    def stored(text: str) -> str:
        text = redact(text)
        return keep_ends(text, _TEXT_TOKENS) if len(text) > 4 * _TEXT_TOKENS else text

    if not (row.output or trace or row.feedback):
        return row
    output = row.output and stored(row.output)
    return row._replace(output=output, trace=stored(trace), feedback=stored(row.feedback))
