"""One run of a SQLite table."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing

from skillratchet.core.errors import UserError
from skillratchet.core.text import column_key, excerpt
from skillratchet.results.selection import Selection
from skillratchet.tasks.formats.rows import Row, make_row


def rows(selection: Selection) -> Iterator[Row]:
    path = selection.path
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as db:
            table = _table(db, selection)
            # An index could otherwise change which of a task's rows is the first.
            cursor = db.execute(f"SELECT * FROM {_quoted(table)} NOT INDEXED")
            names, first = [each[0] for each in cursor.description], None
            for number, cells in enumerate(cursor, 1):
                texts = (c.decode(errors="replace") if isinstance(c, bytes) else c for c in cells)
                record = dict(zip(names, texts, strict=True))
                row = make_row(f"{path}, {table}, row {number}", record)
                run, first = row.text("run_id"), first or row.text("run_id")
                if run != first and "run_id" not in selection.given:
                    raise UserError(
                        f"{path} has several runs, among them {excerpt(first)} and {excerpt(run)}. "
                        f"Choose one, as in {selection.with_also(run_id=first)}"
                    )
                yield row
    except sqlite3.Error as error:
        raise UserError(f"{path}: not a SQLite file that can be read ({error}).") from error


def _table(db: sqlite3.Connection, selection: Selection) -> str:
    tables = [name for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]

    def fits(table: str) -> bool:
        if "table" in selection.given:
            return table.lower() == selection.given["table"].lower()
        about = db.execute("SELECT name FROM pragma_table_info(?)", (table,))
        found = selection.columns([column_key(name) for (name,) in about])
        return bool(found["id"] and (found["score"] or found["prediction"]))

    if len(fitting := list(filter(fits, tables))) != 1:
        raise UserError(
            f"{selection.path} has the tables {', '.join(fitting or tables) or '(none)'}. "
            f"Name the one with the results: {selection.with_also(table='NAME')}"
        )
    return str(fitting[0])


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'
