"""Rows of named cells, and finding them in a grid as people lay one out."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.text import as_text, column_key, excerpt

Line = tuple[str, Sequence[Any]]  # where it is, and its cells
HEADER_WITHIN = 20


@dataclass(frozen=True)
class Row:
    origin: str
    cells: dict[str, Any]  # by column_key
    names: Mapping[str, str]  # each key as the user spelled it

    def text(self, column: str | None) -> str:
        return as_text(self.cells.get(column)).strip() if column else ""

    def error(self, message: str) -> UserError:
        return UserError(f"{self.origin}: {message}")


def make_row(origin: str, record: Any) -> Row:
    if not isinstance(record, Mapping):
        raise UserError(f"{origin}: a task must be an object, and this is {excerpt(record)!r}.")
    names = _keys(origin, [str(name) for name in record])
    return Row(origin, dict(zip(names, record.values(), strict=True)), names)


def header_rank(cells: Sequence[Any], known: set[str]) -> tuple[int, int]:
    """How much a line looks like the header: by its known names, then by its width."""
    names = [column_key(as_text(cell)) for cell in cells if as_text(cell).strip()]
    return len(known.intersection(names)), len(names)


def rows_below_header(lines: Iterable[Line], known: set[str]) -> list[Row]:
    """Skip a title above the header, empty rows, and the header where it is repeated."""
    filled = [line for line in lines if any(as_text(cell).strip() for cell in line[1])]
    if not filled:
        return []
    ranks = [header_rank(cells, known) for _, cells in filled[:HEADER_WITHIN]]
    top = max(range(len(ranks)), key=lambda index: (min(ranks[index][0], 2), -index))
    origin, header = filled[top][0], [as_text(cell).strip() for cell in filled[top][1]]
    named = [index for index, name in enumerate(header) if name]
    names = _keys(origin, [header[index] for index in named])
    rows = []
    for origin, cells in filled[top + 1 :]:
        if any(as_text(cell).strip() for cell in cells[named[-1] + 1 :]):
            raise UserError(
                f"{origin}: more cells than the header has names ({len(named)}). "
                "Name the column, or put quotes around text that holds the separator."
            )
        values = [cells[index] if index < len(cells) else None for index in named]
        if [as_text(value).strip() for value in values] != list(names.values()):
            rows.append(Row(origin, dict(zip(names, values, strict=True)), names))
    return rows


def _keys(origin: str, names: list[str]) -> dict[str, str]:
    keys: dict[str, str] = {}
    for name in names:
        if (key := column_key(name)) in keys:
            raise UserError(f"{origin}: two columns are named {name!r}. Rename one.")
        keys[key] = name
    return keys
