"""JSON and JSONL: objects one after another, a list of them, or an object that holds that list."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.files import read_text
from skillratchet.core.text import column_key
from skillratchet.tasks.formats.limits import MAX_DEPTH, check_shape, is_too_deep
from skillratchet.tasks.formats.rows import Row, make_row

_LAST_COMMA = re.compile(r",(?=\s*[\]}])")
_STRING_OR_LAST_COMMA = re.compile(rf'("(?:[^"\\\n]++|\\.)*+"?)|{_LAST_COMMA.pattern}')
_BETWEEN = re.compile(r"[\s,\ufeff]*")


def read(path: Path, known: set[str]) -> Iterator[Row]:
    text, name = _text(path), str(path)
    check_shape(path, text.count("\n{"), 0)
    values = _values(path, text, 0)
    first = list(islice(values, 2))
    if len(first) == 1 and (start := _list_start(path, text, first[0][1], known)) is not None:
        first, values = [], _values(path, text, start, in_list=True)
    elif len(first) == 1 and (records := _by_column(first[0][1], known)):
        return (make_row(f"{name}, row {n}", each) for n, each in enumerate(records, 1))
    return (make_row(f"{name}, line {line}", value) for line, value in chain(first, values))


def documents(path: Path) -> Iterator[tuple[int, Any]]:
    """The file's outermost values, each with its line."""
    return _values(path, _text(path), 0)


def _text(path: Path) -> str:
    """Without a comma after a last item, which Video-MME's own template has."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    if not _LAST_COMMA.search(text):
        return text
    return _STRING_OR_LAST_COMMA.sub(lambda found: found[1] or " ", text)


def _list_start(path: Path, text: str, document: Any, known: set[str]) -> int | None:
    if isinstance(document, list):
        return text.index("[") + 1
    if not isinstance(document, dict):
        return None
    lists = [
        name
        for name, value in document.items()
        if value and isinstance(value, list) and isinstance(value[0], dict)
        if column_key(name) not in known
    ]
    if len(lists) > 1:
        raise UserError(f"{path}: {' and '.join(lists)} could each be the rows. Keep one list.")
    opening = rf'"{re.escape(lists[0])}"\s*:\s*\[' if lists else None
    for match in re.finditer(opening, text) if opening else ():
        if json.JSONDecoder().raw_decode(text, match.end() - 1)[0] == document[lists[0]]:
            return match.end()
    return None


def _by_column(document: Any, known: set[str]) -> list[dict[str, Any]]:
    """The rows of an object that has each column whole, as pandas and `datasets` write it."""
    if not isinstance(document, dict) or not known.intersection(map(column_key, document)):
        return []
    if not all(isinstance(each, dict | list) for each in document.values()):
        return []
    columns = [c if isinstance(c, dict) else dict(enumerate(c)) for c in document.values()]
    if any(each.keys() != columns[0].keys() for each in columns):
        return []
    return [dict(zip(document, (each[n] for each in columns), strict=True)) for n in columns[0]]


def _values(path: Path, text: str, at: int, in_list: bool = False) -> Iterator[tuple[int, Any]]:
    """Each JSON value from `at` on, with the line on which it starts."""
    decoder, line, counted = json.JSONDecoder(object_pairs_hook=without_repeats), 1, 0
    while (gap := _BETWEEN.match(text, at)) and (at := gap.end()) < len(text):
        if in_list and text[at] == "]":
            return
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, at = decoder.raw_decode(text, at)
            brackets = text.count("[", counted, at) + text.count("{", counted, at)
            if brackets > MAX_DEPTH and is_too_deep(value):
                raise RecursionError
        except json.JSONDecodeError as error:
            where = error.lineno if path.suffix.lower() == ".json" else line
            raise UserError(f"{path}, line {where}: not valid JSON ({error.msg}).") from error
        except (RecursionError, ValueError) as error:
            deep = f"nested too deeply; the limit is {MAX_DEPTH} levels"
            problem = (
                str(error).partition("; use sys.")[0] if isinstance(error, ValueError) else deep
            )
            raise UserError(f"{path}, line {line}: {problem}.") from error
        yield line, value


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    for name, value in pairs if len(record) < len(pairs) else ():
        if record[name] != value:
            raise ValueError(f"an object has two values for {name!r}")
    return record
