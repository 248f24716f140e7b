"""File formats. Each module has `read(path, known)`, which gives the file's rows.

`known` holds the column names that a header is likely to have.
"""

from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.tasks.formats.limits import check_shape
from skillratchet.tasks.formats.rows import Row

FORMATS = {
    ".jsonl": "json_records",
    ".ndjson": "json_records",
    ".json": "json_records",
    ".csv": "delimited",
    ".tsv": "delimited",
    ".xlsx": "workbook",
    ".parquet": "parquet",
}
_CHECK_EVERY = 1000


def read_rows(path: Path, known: set[str]) -> Iterable[Row]:
    module = FORMATS.get(path.suffix.lower())
    if module is None:
        raise UserError(f"{path}: rows are read from {', '.join(FORMATS)} files.")
    rows: Iterable[Row] = import_module(f"{__name__}.{module}").read(path, known)
    return _within_limits(path, rows)


def _within_limits(path: Path, rows: Iterable[Row]) -> Iterator[Row]:
    for number, row in enumerate(rows):
        if number % _CHECK_EVERY == 0:
            check_shape(path, number + 1, len(row.cells))
        yield row
