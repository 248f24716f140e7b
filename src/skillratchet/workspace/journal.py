"""The append-only record of a workspace, in one SQLite file."""

import asyncio
import json
import os
import sqlite3
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from skillratchet.core.errors import Stopped, UserError
from skillratchet.core.files import write_whole

FORMAT = 1
FILE = "journal.sqlite"
_SCHEMA = f"""
BEGIN;
CREATE TABLE records (
    seq INTEGER PRIMARY KEY, at REAL NOT NULL, kind TEXT NOT NULL, run INTEGER, key TEXT,
    body TEXT NOT NULL
);
CREATE INDEX by_kind ON records (kind, run);
CREATE INDEX by_key ON records (key) WHERE key IS NOT NULL;
CREATE TRIGGER no_update BEFORE UPDATE ON records BEGIN SELECT RAISE(ABORT, 'append only'); END;
CREATE TRIGGER no_delete BEFORE DELETE ON records BEGIN SELECT RAISE(ABORT, 'append only'); END;
PRAGMA user_version = {FORMAT};
COMMIT;
"""
_as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_INSERT = "INSERT INTO records (at, kind, run, key, body) VALUES (?, ?, ?, ?, ?)"
_ROWS_AT_ONCE, _LONG = 256, 1 << 16
_SELECT = "SELECT seq, at, kind, run, key, body FROM records"
_SELECT_HEADS = "SELECT seq, at, kind, run, key, '{}' FROM records"


@dataclass(frozen=True)
class Record:
    seq: int
    at: float
    kind: str
    run: int | None
    key: str | None
    body: dict[str, Any]


class Journal:
    """Records appended between two commits reach the disk together or not at all."""

    def __init__(self, folder: Path, connection: sqlite3.Connection) -> None:
        self.folder, self._db = folder, connection
        self._next_commit: asyncio.Future[None] | None = None
        self._broken: str | None = None
        self._unwritten: list[tuple[Any, ...]] = []

    def append(
        self,
        kind: str,
        body: dict[str, Any],
        *,
        run: int | None = None,
        key: str | None = None,
        at: float | None = None,
    ) -> None:
        self._unwritten.append((at or time.time(), kind, run, key, text := _as_json(body)))
        if self._broken or len(text) > _LONG or len(self._unwritten) >= _ROWS_AT_ONCE:
            self._write(commit=False)

    def commit(self) -> None:
        self._write(commit=True)

    def commit_soon(self) -> asyncio.Future[None]:
        """Group commit: all that is appended in one turn of the event loop shares one sync."""
        if self._next_commit is None or self._next_commit.done():
            loop = asyncio.get_running_loop()
            self._next_commit = loop.create_future()
            loop.call_soon(self._commit_group, self._next_commit)
        return self._next_commit

    async def durable(self) -> None:
        await self.commit_soon()
        if self._broken:
            raise Stopped(self._broken)

    def records(self, *kinds: str, run: int | None = None) -> Iterator[Record]:
        """Only their numbers are sorted, since their bodies may not fit in memory."""
        runs = [] if run is None else [run]
        where = f"kind IN ({', '.join('?' * len(kinds))})" + " AND run = ?" * len(runs)
        query = f"{_SELECT} WHERE seq IN (SELECT seq FROM records WHERE {where}) ORDER BY seq"
        return self._read(query, (*kinds, *runs))

    def runs_with(self, kind: str) -> list[int]:
        query = f"{_SELECT_HEADS} WHERE kind = ? ORDER BY run"
        return [record.run for record in self._read(query, (kind,)) if record.run]

    def last_run_with(self, kind: str) -> int | None:
        query = f"{_SELECT_HEADS} WHERE seq = (SELECT max(seq) FROM records WHERE kind = ?)"
        return next((record.run for record in self._read(query, (kind,))), None)

    def last(self, key: str) -> Record | None:
        return next(self._read(f"{_SELECT} WHERE key = ? ORDER BY seq DESC LIMIT 1", (key,)), None)

    def has_later(self, key: str, than: str) -> bool:
        """Whether a record with this key comes after the last with the other."""
        query = f"{_SELECT_HEADS} WHERE key IN (?, ?) ORDER BY seq"
        return [record.key for record in self._read(query, (key, than))][-1:] == [key]

    def length(self) -> int:
        query = f"{_SELECT_HEADS} ORDER BY seq DESC LIMIT 1"
        return next((record.seq for record in self._read(query, ())), 0)

    def check_integrity(self) -> None:
        try:
            verdict = self._db.execute("PRAGMA quick_check").fetchone()[0]
        except sqlite3.Error as error:
            raise _unreadable(self.folder, error) from error
        if verdict != "ok":
            raise _unreadable(self.folder, verdict)

    def _commit_group(self, done: asyncio.Future[None]) -> None:
        try:
            self.commit()
        except Stopped:
            pass  # `durable` and every later append report it
        finally:
            if not done.done():
                done.set_result(None)

    def _write(self, commit: bool) -> None:
        rows, self._unwritten = self._unwritten, []
        if self._broken is None:
            try:
                if rows:
                    self._db.executemany(_INSERT, rows)
                if commit:
                    self._db.commit()
            except sqlite3.Error as error:
                self._broken = _unwritable(self.folder, error)
        if self._broken:
            raise Stopped(self._broken)

    def _read(self, query: str, values: tuple[Any, ...]) -> Iterator[Record]:
        if self._unwritten:
            self._write(commit=False)
        try:
            for seq, at, kind, run, key, body in self._db.execute(query, values):
                yield Record(seq, at, kind, run, key, json.loads(body))
        except (sqlite3.Error, ValueError) as error:
            # The error may pass through an agent, and must not be recorded as its failure.
            self._broken = str(_unreadable(self.folder, error))
            raise _unreadable(self.folder, error) from error


@contextmanager
def reading(folder: Path) -> Iterator[Journal]:
    """A workspace that does not exist reads as empty, and is not created."""
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder}: a workspace must be a folder.")
    with closing(_connect(folder, writable=False)) as connection:
        connection.execute("BEGIN")  # one view throughout, while a writer goes on
        yield Journal(folder, connection)


@contextmanager
def writing(folder: Path, command: str) -> Iterator[Journal]:
    with _only_writer(folder, command), closing(_connect(folder, writable=True)) as connection:
        journal = Journal(folder, connection)
        yield journal
        journal.commit()


def writer_of(folder: Path) -> str:
    """The command that is writing now, if any. Trying the lock could turn a writer away."""
    with suppress(OSError, ValueError):
        name = (folder / "writer.txt").read_text()
        os.kill(int(name.rpartition(" ")[2].rstrip(")")), 0)
        return name.rpartition(" (")[0]
    return ""


@contextmanager
def _only_writer(folder: Path, command: str) -> Iterator[None]:
    lock, holder = FileLock(folder / "writer.lock", thread_local=False), folder / "writer.txt"
    try:
        if folder.name.startswith(".") and not folder.exists():
            write_whole(folder / ".gitignore", "*\n")  # it has traces and sealed tasks' answers
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
        holder.write_text(f"{command} ({Path(sys.argv[0]).name}, process {os.getpid()})")
    except Timeout:
        name = holder.read_text() if holder.exists() else "another process"
        raise UserError(
            f"{folder} is in use by {name}. Wait for it to end, or choose another workspace."
        ) from None
    except OSError as error:
        lock.release()
        raise UserError(f"{folder}: cannot be written ({error.strerror}).") from error
    try:
        yield
    finally:
        holder.unlink(missing_ok=True)
        lock.release()


def _connect(folder: Path, writable: bool) -> sqlite3.Connection:
    path = folder / FILE
    was_used = path.exists() and (folder / "pools.json").exists()
    try:
        uri = _uri(path) if writable or path.exists() else ""
        db = sqlite3.connect(uri, uri=True, check_same_thread=False)
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if version > FORMAT:
            db.close()
            raise UserError(f"{path} has format {version}, from a newer skillratchet. Upgrade.")
        if version == 0 and was_used:
            db.close()
            raise _unreadable(folder, "it is empty")
        if writable:
            db.execute("PRAGMA journal_mode = WAL").fetchall()  # it fails only at its end
            db.execute("PRAGMA synchronous = FULL")
            db.execute("PRAGMA wal_autocheckpoint = 200")  # a log that no longer grows syncs faster
        elif version == 0:
            db.close()
            db = sqlite3.connect(":memory:", check_same_thread=False)
        if version == 0:
            db.executescript(_SCHEMA)
    except sqlite3.Error as error:
        if error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
            raise Stopped(_unwritable(folder, error)) from error
        raise _unreadable(folder, error) from error
    return db


def _uri(path: Path) -> str:
    """In a read-only folder SQLite cannot make its log, and needs none if there is none."""
    is_fixed = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    return path.absolute().as_uri() + "?immutable=1" * is_fixed


def _unwritable(folder: Path, error: object) -> str:
    return f"{folder / FILE} cannot be written ({error}). If the disk is full, make room."


def _unreadable(folder: Path, error: object) -> UserError:
    return UserError(
        f"{folder / FILE} cannot be read ({error}). It was left as it is. Restore a copy, or "
        "see what `sqlite3 journal.sqlite .recover` can save."
    )
