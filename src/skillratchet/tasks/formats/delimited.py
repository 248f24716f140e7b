"""CSV and TSV."""

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.files import MAX_BYTES, read_text
from skillratchet.tasks.formats.limits import MAX_CELLS, MAX_ROWS, check_shape
from skillratchet.tasks.formats.rows import HEADER_WITHIN, Line, Row, header_rank, rows_below_header

_RULE = re.compile(r"\|?(?::?-{3,}+:? *+\|?)++")


def read(path: Path, known: set[str]) -> Iterator[Row]:
    csv.field_size_limit(MAX_BYTES)
    stream = io.StringIO(text := read_text(path), newline=None)
    top = list(islice(stream, HEADER_WITHIN))

    def fit(separator: str) -> tuple[int, int]:
        cells = (next(csv.reader([line], delimiter=separator), []) for line in top)
        ranks = [header_rank(each, known) for each in cells] or [(0, 0)]
        return max(ranks) if max(ranks)[0] else ranks[0]

    separator = max("\t,;|" if path.suffix.lower() == ".tsv" else ",;\t|", key=fit)
    columns, quoting = fit(separator)[1], int(csv.QUOTE_MINIMAL)
    most_rows = min(MAX_ROWS, MAX_CELLS // max(columns, 1))
    if text.count("\n") > most_rows:  # some may be line breaks within cells
        stream.seek(0)
        filled = filter(any, csv.reader(stream, delimiter=separator))
        check_shape(path, sum(1 for _ in islice(filled, 1, most_rows + 2)), columns)
    try:
        deque(_lines(path, stream, separator, quoting) if separator == "\t" else (), maxlen=0)
    except UserError:
        # Tab-separated files are often written with no quoting, so a quote is just a character.
        quoting = csv.QUOTE_NONE
    if separator == "\t" and '"' in text and _is_a_row_a_line(text) and _has_long_cell(stream):
        quoting = csv.QUOTE_NONE  # two stray quotes would make one cell of the rows between them
    lines = _lines(path, stream, separator, quoting)
    if separator == "|":  # a Markdown table has a rule under its header
        lines = (line for line in lines if not _RULE.fullmatch("|".join(line[1])))
    return rows_below_header(lines, known)


def _is_a_row_a_line(text: str) -> bool:
    tabs = {line.strip('"').strip().count("\t") for line in text.split("\n") if line.strip()}
    return len(tabs) == 1 and tabs != {0}


def _has_long_cell(stream: io.StringIO) -> bool:
    stream.seek(0)
    return any("\n" in cell for cells in csv.reader(stream, delimiter="\t") for cell in cells)


def _lines(path: Path, stream: io.StringIO, separator: str, quoting: int) -> Iterator[Line]:
    stream.seek(0)
    reader = csv.reader(
        stream,
        delimiter=separator,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=True,
        strict=True,
    )
    line, name = 1, str(path)
    try:
        for cells in reader:
            yield f"{name}, line {line}", cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise UserError(
            f'{path}, line {line}: a quote is left open, or is not doubled ("") inside quoted text.'
        ) from error
