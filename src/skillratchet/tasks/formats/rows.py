"""Rows of named cells, and finding them in a grid as people lay one out."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import chain, islice
from typing import Any, NamedTuple

from skillratchet.core.errors import UserError
from skillratchet.core.text import as_text, column_key, excerpt

Line = tuple[str, Sequence[Any]]  # where it is, and its cells
HEADER_WITHIN, _LONGEST_NAME = 20, 1000


class Row(NamedTuple):
    origin: str
    cells: dict[str, Any]  # by column_key
    names: Mapping[str, str]  # each key as the user spelled it

    def text(self, column: str | None) -> str:
        return as_text(self.cells.get(column)).strip() if column else ""

    def error(self, message: str) -> UserError:
        return UserError(f"{self.origin}: {message}")


def make_row(origin: str, record: Any) -> Row:
    if not isinstance(record, dict | Mapping):
        raise UserError(f"{origin}: a row must be an object, and this is {excerpt(record)!r}.")
    names = _keys(origin, tuple(map(str, record)))
    return Row(origin, dict(zip(names, record.values(), strict=True)), names)


def header_rank(cells: Sequence[Any], known: set[str]) -> tuple[int, int]:
    """How much a line looks like the header: by its known names, then by its width."""
    names = [column_key(text[:_LONGEST_NAME]) for cell in cells if (text := as_text(cell).strip())]
    return len(known.intersection(names)), len(names)


def rows_below_header(lines: Iterable[Line], known: set[str]) -> Iterator[Row]:
    """Skip a title above the header, empty rows, and the header where it is repeated."""
    filled = (line for line in lines if _has_text(line[1]))
    if not (first := list(islice(filled, HEADER_WITHIN))):
        return
    ranks = [header_rank(cells, known) for _, cells in first]
    top = max(range(len(ranks)), key=lambda index: (min(ranks[index][0], 2), -index))
    named, names = _header(*first[top])
    for origin, cells in chain(first[top + 1 :], filled):
        if _starts_like_name(cells[0], names) and _is_header(cells, names):
            named, names = _header(origin, cells)  # files were joined, and its order may differ
            continue
        if len(cells) > (width := named[-1] + 1) and _has_text(cells[width:]):
            raise UserError(
                f"{origin}: more cells than the header has names ({len(named)}). "
                "Name the column, or put quotes around text that holds the separator."
            )
        if not len(cells) == width == len(named):
            cells = [cells[index] if index < len(cells) else None for index in named]
        yield Row(origin, dict(zip(names, cells, strict=True)), names)


def _header(origin: str, cells: Sequence[Any]) -> tuple[list[int], dict[str, str]]:
    """The places of the columns that have a name, and those names."""
    titles = {index: title for index, cell in enumerate(cells) if (title := _title(cell))}
    return list(titles), _keys(origin, tuple(titles.values()))


def _title(cell: Any) -> str:
    text = as_text(cell).strip()
    return text[1:].strip('"') if text.startswith("\ufeff") else text


def _starts_like_name(cell: Any, names: Mapping[str, str]) -> bool:
    return not (title := _title(cell)) or column_key(title[:_LONGEST_NAME]) in names


def _is_header(cells: Sequence[Any], names: Mapping[str, str]) -> bool:
    found = [column_key(title[:_LONGEST_NAME]) for cell in cells if (title := _title(cell))]
    return sorted(found) == sorted(names)


def _has_text(cells: Sequence[Any]) -> bool:
    return any(map(str.strip, map(as_text, cells)))


def _keys(origin: str, names: tuple[str, ...]) -> dict[str, str]:
    if len(keys := _by_key(names)) < len(names):
        twice = next(
            name for name in names if keys[column_key(name)] != name or names.count(name) > 1
        )
        raise UserError(f"{origin}: two columns are named {twice!r}. Rename one.")
    return keys


@lru_cache(maxsize=256)
def _by_key(names: tuple[str, ...]) -> dict[str, str]:
    return {column_key(name): name for name in names}
