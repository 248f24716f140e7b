"""Excel workbooks."""

import datetime
import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError, needs_extra, refuse_above
from skillratchet.core.files import read_bytes
from skillratchet.tasks.formats.limits import check_shape
from skillratchet.tasks.formats.rows import Line, Row, header_rank, rows_below_header

_MAX_MIB, _MAX_CELLS = 256, 5_000_000
_SHEET, _MERGED = re.compile(r"worksheets/[^/]+$"), re.compile(rb'mergeCell ref="([^"]+)"')


def read(path: Path, known: set[str]) -> list[Row]:
    sheets = {
        title: lines
        for title, lines in _sheets(path).items()
        if any(any(cell is not None for cell in cells) for _, cells in lines)
    }
    fits = {
        title: min(2, max(header_rank(cells, known)[0] for _, cells in lines[:40]))
        for title, lines in sheets.items()
    }
    best = [title for title, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        raise UserError(f"{path}: the sheets {' and '.join(best)} could each be the rows.")
    return list(rows_below_header(sheets[best[0]], known)) if best else []


def _sheets(path: Path) -> dict[str, list[Line]]:
    with needs_extra("xlsx", "Reading an Excel file"):
        import openpyxl
    data = read_bytes(path)
    try:
        _check_size(path, data)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), data_only=True)
    except UserError:
        raise
    except Exception as error:
        raise UserError(f"{path}: not an Excel workbook that can be read ({error}).") from error
    visible = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    return {sheet.title: _lines(path, sheet) for sheet in visible}


def _check_size(path: Path, data: bytes) -> None:
    """openpyxl makes an object for each cell, also for each in a merged range."""
    from openpyxl.utils import range_boundaries

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size, cells = sum(each.file_size for each in archive.infolist()), 0
        refuse_above(_MAX_MIB, size >> 20, "MiB unpacked", path)
        for sheet in map(archive.read, filter(_SHEET.search, archive.namelist())):
            cells += sheet.count(b"<c ") + sheet.count(b"<c>")
            for span in _MERGED.findall(sheet):
                left, top, right, bottom = (n or 1 for n in range_boundaries(span.decode()))
                cells += (abs(right - left) + 1) * (abs(bottom - top) + 1)
    refuse_above(_MAX_CELLS, cells, "cells", path)


def _lines(path: Path, sheet: Any) -> list[Line]:
    cells = sheet._cells  # only those in use: a stray format can make a sheet a million rows long
    values = {at: value for at, cell in cells.items() if (value := _shown(cell)) is not None}
    for span in sheet.merged_cells.ranges:  # a cell merged downwards holds for each of its rows
        for row in range(span.min_row, span.max_row + 1):
            values[row, span.min_col] = values.get((span.min_row, span.min_col))
    rows, columns = (sorted({at[axis] for at in values}) for axis in (0, 1))
    check_shape(path, len(rows), len(columns))
    return [
        (f"{path}, sheet {sheet.title}, row {row}", [values.get((row, c)) for c in columns])
        for row in rows
    ]


def _shown(cell: Any) -> Any:
    """The value as the sheet shows it, where that differs from what it stores."""
    value = cell.value
    if cell.data_type == "e":
        return None  # #N/A is a missing value, not an answer
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, int | float) and not isinstance(value, bool):
        if re.fullmatch("00+", cell.number_format) and value == int(value):
            return f"{int(value):0{len(cell.number_format)}d}"
        if cell.number_format.endswith("%"):
            return f"{value * 100:.12g}%"
        return float(f"{value:.15g}") if isinstance(value, float) else value
    return value
