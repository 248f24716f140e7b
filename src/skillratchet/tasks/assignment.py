"""The user's own choice of test groups."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath, read_text
from skillratchet.core.text import as_text, column_key
from skillratchet.tasks.formats import FORMATS, read_rows
from skillratchet.tasks.formats.json_records import documents
from skillratchet.tasks.formats.rows import Row

Assignment = StrPath | Iterable[Any]
_NAMES, _SIDES = ("group", "group_id", "id", "task_id", "question_id"), ("pool", "split")


def read_test_names(source: Assignment) -> list[str]:
    """Names of groups, or ids of tasks."""
    if not isinstance(source, str | os.PathLike):
        return [as_text(name).strip() for name in source]
    path = Path(source)
    if path.suffix.lower() not in FORMATS:
        names = [line.strip() for line in read_text(path).splitlines()]
    elif path.suffix.lower() == ".json" and (listed := _listed(path)) is not None:
        names = read_test_names(listed)
    else:
        rows = list(read_rows(path, {*_NAMES, *_SIDES}))
        columns = {column for row in rows for column in row.cells} - {*_NAMES}
        sides = columns & {*_SIDES} or {c for c in columns if any(_is_test(r, c) for r in rows)}
        names = [_name(row) for row in rows if all(_is_test(row, side) for side in sides)]
    if not any(names):
        raise UserError(
            f"{path}: it names nothing for the test pool. For none, use --test-ratio 0."
        )
    return list(filter(None, names))


def _listed(path: Path) -> list[Any] | None:
    """From a list of names, {"test": [names]} or {name: pool}."""
    found: Any = next(documents(path), (0, None))[1]
    if isinstance(found, dict):
        lists = [value for key, value in found.items() if column_key(key) == "test"]
        named = [key for key, value in found.items() if as_text(value).strip().lower() == "test"]
        found = lists[0] if lists and isinstance(lists[0], list) else named or None
    return found if isinstance(found, list) and dict not in map(type, found) else None


def _is_test(row: Row, column: str) -> bool:
    return row.text(column).lower() == "test"


def _name(row: Row) -> str:
    if name := next(filter(None, map(row.text, _NAMES)), None):
        return name
    raise row.error("no group or id. Name that column so, or save a plain list as .txt.")
