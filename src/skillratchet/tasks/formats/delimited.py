"""CSV and TSV."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.files import MAX_BYTES, read_text
from skillratchet.tasks.formats.rows import HEADER_WITHIN, Line, Row, header_rank, rows_below_header


def read(path: Path, known: set[str]) -> list[Row]:
    text = read_text(path)
    csv.field_size_limit(MAX_BYTES)
    top = list(islice(io.StringIO(text, newline=None), HEADER_WITHIN))

    def fit(separator: str) -> tuple[int, int]:
        cells = (next(csv.reader([line], delimiter=separator), []) for line in top)
        ranks = [header_rank(each, known) for each in cells] or [(0, 0)]
        return max(ranks) if max(ranks)[0] else ranks[0]

    separator = max("\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|", key=fit)
    try:
        lines = list(_lines(path, text, separator, csv.QUOTE_MINIMAL))
    except UserError:
        if separator != "\t":
            raise
        # Tab-separated files are often written with no quoting, so a quote is just a character.
        lines = list(_lines(path, text, separator, csv.QUOTE_NONE))
    return rows_below_header(lines, known)


def _lines(path: Path, text: str, separator: str, quoting: int) -> Iterator[Line]:
    reader = csv.reader(
        io.StringIO(text, newline=None),
        delimiter=separator,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=True,
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            yield f"{path}, line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f'{path}, line {line}: a quote is left open, or is not doubled ("") inside quoted text.'
        ) from error
