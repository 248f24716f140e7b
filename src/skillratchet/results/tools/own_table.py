"""What `export` writes: a row for each trial, as CSV, JSONL or Parquet."""

import csv
import io
import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from skillratchet.core.errors import needs_extra
from skillratchet.core.values import COSTS
from skillratchet.results.selection import Selection
from skillratchet.results.table import Table, log_row
from skillratchet.results.values import Results
from skillratchet.tasks.formats import FORMATS
from skillratchet.tasks.formats.rows import Row

Record = dict[str, Any]
_COLUMNS = {
    "id": "string",
    "trial": "int64",
    "score": "double",
    **dict.fromkeys(("group", "category", "failure", "tier"), "string"),
    **dict.fromkeys(COSTS, "double"),
    **dict.fromkeys(("output", "feedback", "trace", "task_mark", "left_out"), "string"),
}
# A spreadsheet takes these for the start of a formula, and a cell that opens with ' for text.
# Text that itself opens with ' gets one more, so that the reader can always drop one.
_FORMULA = re.compile(r"['\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")


def records(results: Results) -> Iterator[Record]:
    """`task_mark` and `left_out` let `compare` refuse and leave out what it does for the run."""
    reasons = {task: reason for reason, ids in results.left_out.items() for task in ids}
    trials = Counter[str]()
    for row in results.rows:
        trials[row.id] += 1
        cells = row._asdict() | (row.usage or {})
        cells |= {"trial": trials[row.id], "left_out": reasons.get(row.id)}
        cells["task_mark"] = row.mark or row.tool_mark
        yield {name: _storable(cells.get(name)) for name in _COLUMNS}


def _storable(cell: Any) -> Any:
    """Half a character cannot be written as UTF-8."""
    return cell.encode(errors="backslashreplace").decode() or None if type(cell) is str else cell


def _csv(rows: Iterable[Record]) -> bytes:
    def as_text(cell: Any) -> Any:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    writer = csv.writer(text := io.StringIO(), quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(_COLUMNS)
    writer.writerows(map(as_text, row.values()) for row in rows)
    return text.getvalue().encode()


def _jsonl(rows: Iterable[Record]) -> bytes:
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def _parquet(rows: Iterable[Record]) -> bytes:
    with needs_extra("parquet", "Writing a Parquet file"):
        import pyarrow
        import pyarrow.parquet
    table = pyarrow.Table.from_pylist(list(rows), pyarrow.schema(_COLUMNS.items()))
    pyarrow.parquet.write_table(table, data := io.BytesIO())
    return data.getvalue()


WRITERS: dict[str, Callable[[Iterable[Record]], bytes]] = {
    "csv": _csv,
    "jsonl": _jsonl,
    "parquet": _parquet,
}


def recognises(record: Mapping[str, Any]) -> bool:
    return {"id", "trial", "score", "task_mark", "left_out"} <= record.keys()


def results(selection: Selection, rows: Iterable[Row]) -> Results:
    is_escaped = FORMATS[selection.path.suffix.lower()] == "delimited"
    left_out = defaultdict[str, list[str]](list)

    def as_written(row: Row) -> Row:
        if is_escaped:
            cells = {name: cell and cell.removeprefix("'") for name, cell in row.cells.items()}
            row = row._replace(cells=cells)
        if reason := row.text("left_out"):
            left_out[reason].append(row.text("id"))
        cells = dict(row.cells)
        if not (row.text("output") or row.text("failure")):  # withheld, and not unanswered
            cells.pop("output", None)
        return log_row(row.origin, cells, not row.text("score"), row.text("task_mark"))

    return replace(Table(selection).read(map(as_written, rows)), left_out=dict(left_out))
