"""Limits on a file of rows, far above real use. Each reader checks them as early as it can."""

from typing import Any

from skillratchet.core.errors import refuse_above

MAX_ROWS, MAX_COLUMNS, MAX_CELLS, MAX_DEPTH = 2_000_000, 2_000, 50_000_000, 100


def check_shape(where: object, rows: int, columns: int) -> None:
    refuse_above(MAX_ROWS, rows, "rows", where)
    refuse_above(MAX_COLUMNS, columns, "columns", where)
    refuse_above(MAX_CELLS, rows * columns, "cells", where)


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        if not (nested := [each for each in level if isinstance(each, dict | list)]):
            return False
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
    return True
