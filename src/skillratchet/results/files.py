"""Reading a file of results. A tool's module has `recognises(record)` and `rows(selection)`."""

from itertools import chain, islice
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath
from skillratchet.results.selection import Selection
from skillratchet.results.table import Table
from skillratchet.results.tools import (
    database,
    inspect_ai,
    lm_eval,
    own_json,
    own_table,
    promptfoo,
    video_mme,
)
from skillratchet.results.values import Results
from skillratchet.tasks.formats import FORMATS, read_rows
from skillratchet.tasks.formats.json_records import documents

_JSON_TOOLS = {
    "Inspect AI": inspect_ai,
    "lm-eval": lm_eval,
    "promptfoo": promptfoo,
    "Video-MME": video_mme,
}
_DATABASES = (".db", ".sqlite", ".sqlite3")


def read_results(source: StrPath) -> Results:
    selection = Selection.of(source)
    path, suffix, tool = selection.path, selection.path.suffix.lower(), ""
    if suffix in _DATABASES:
        return Table(selection).read(database.rows(selection))
    if suffix == ".eval":
        tool = "Inspect AI"
    elif suffix not in FORMATS:
        known = ", ".join([*FORMATS, ".eval", *_DATABASES])
        raise UserError(f"{path}: results are read from {known} files.")
    elif FORMATS[suffix] == "json_records" and isinstance(first := _first(selection), dict):
        if own_json.recognises(first):
            return own_json.results(str(selection), first)
        tool = next((name for name, each in _JSON_TOOLS.items() if each.recognises(first)), "")
    if not tool:
        return _table(selection)
    try:
        return Table(selection).read(_JSON_TOOLS[tool].rows(selection))
    except (KeyError, IndexError, TypeError, AttributeError) as error:
        raise UserError(f"{path}: not laid out as {tool} writes it ({error!r}).") from error


def _table(selection: Selection) -> Results:
    rest = iter(read_rows(selection.path, selection.known()))
    rows = chain(top := list(islice(rest, 1)), rest)
    if top and own_table.recognises(top[0].cells):
        return own_table.results(selection, rows)
    return Table(selection).read(rows)


def _first(selection: Selection) -> object:
    first: Any = next(documents(selection.path), (0, None))[1]
    is_videos = first and isinstance(first, list) and isinstance(first[0], dict)
    return first[0] if is_videos and video_mme.recognises(first[0]) else first
