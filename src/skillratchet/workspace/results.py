"""Each task's result, for a finished run, an import, or one arm of a look."""

from dataclasses import replace

from skillratchet.core.secrets import Redactor
from skillratchet.core.text import keep_ends
from skillratchet.results.values import ResultRow, Results
from skillratchet.workspace.journal import Journal

_ROWS_A_RECORD = 1000
_TEXT_TOKENS = 4000  # a teacher reads no more of one case


def save_results(journal: Journal, run: int, results: Results, arm: str = "") -> None:
    if journal.last(key := f"results:{run}:{arm}"):
        return
    redact, starts = Redactor(), range(0, len(results.rows), _ROWS_A_RECORD)
    for start in starts:
        rows = [_as_stored(row, redact) for row in results.rows[start : start + _ROWS_A_RECORD]]
        journal.append("rows", {"rows": rows}, run=run, key=f"{key}:{start}")
    about = vars(replace(results, rows=[], run=run)) | {"rows": list(starts)}
    journal.append("results", about, run=run, key=key)


def stored_results(journal: Journal, run: int, arm: str = "") -> Results | None:
    record = journal.last(key := f"results:{run}:{arm}")
    if record is None:
        return None
    parts = (journal.last(f"{key}:{start}") for start in record.body["rows"])
    rows = [ResultRow(*row) for part in parts if part for row in part.body["rows"]]
    return replace(Results(**record.body), rows=rows)


def _as_stored(row: ResultRow, redact: Redactor) -> ResultRow:
    def stored(text: str) -> str:
        text = redact(text)
        return keep_ends(text, _TEXT_TOKENS) if len(text) > _TEXT_TOKENS else text

    if not (row.output or row.trace or row.feedback):
        return row
    output = row.output and stored(row.output)
    return row._replace(output=output, trace=stored(row.trace), feedback=stored(row.feedback))
