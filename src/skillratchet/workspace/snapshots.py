"""A snapshot: one zip file from which any number of workspaces start alike."""

import hashlib
import io
import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from pydantic import TypeAdapter, ValidationError

from skillratchet.core.errors import UserError
from skillratchet.core.files import MAX_BYTES, read_bytes
from skillratchet.workspace.freezing import as_files, freeze
from skillratchet.workspace.journal import Journal, Record
from skillratchet.workspace.pools import Split
from skillratchet.workspace.runs import next_run
from skillratchet.workspace.versions import Versions

FORMAT = 1
FOLDER, ABOUT, RECORDS = "snapshots", "snapshot.json", "records.jsonl"
_OF_THE_BASELINE = ("run", "end", "results", "rows")
_FOR_INSTRUCTIONS = (".claude", ".agents", ".github", ".cursor")
_SHARED = ("pools", "seen", "look", "opened", "lesson", "skill", "version", "current")


@dataclass(frozen=True)
class Snapshot:
    """`id` is a digest of its content. `parent` is the id of the one that it came from."""

    name: str
    id: str
    description: str
    parent: str | None
    parent_name: str | None
    at: float
    baseline: int | None
    pools_sha256: str
    looks: int
    path: str = ""


@dataclass(frozen=True)
class About:
    """snapshot.json. `skill` and `tasks` name the files that `init` writes."""

    format: int
    snapshot: Snapshot
    runs: int
    settings: dict[str, Any]
    skill: str
    skill_files: list[str]
    skill_texts: dict[str, str]
    tasks: str | None
    sha256: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Opened:
    about: About
    split: Split
    records: list[Record]
    members: dict[str, bytes]


_ABOUT, _RECORD, _SPLIT = TypeAdapter(About), TypeAdapter(Record), TypeAdapter(Split)


def carried_records(journal: Journal, split: Split) -> bytes:
    """Of all runs only the baseline, and of all texts only the versions."""
    records = [*journal.records(*_SHARED)]
    records += journal.records(*_OF_THE_BASELINE, run=split.baseline) if split.baseline else ()
    kept = {f"skill:{version.skill}" for version in Versions(journal).all().values()}
    records = [each for each in records if each.kind != "skill" or each.key in kept]
    return "".join(json.dumps(vars(each)) + "\n" for each in records).encode()


def hashes(members: dict[str, bytes]) -> dict[str, str]:
    return {name: hashlib.sha256(data).hexdigest() for name, data in members.items()}


def packed(about: About, members: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in {ABOUT: _ABOUT.dump_json(about, indent=1), **members}.items():
            archive.writestr(name, content)
    return data.getvalue()


def read_about(path: Path) -> About:
    text = next(_members(path, [ABOUT]))
    try:
        if json.loads(text)["format"] > FORMAT:
            raise UserError(f"{path} is from a newer skillratchet. Upgrade.")
        return _ABOUT.validate_json(text)
    except UserError:
        raise
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise _damaged(path, ABOUT) from error


def open_snapshot(path: Path) -> Opened:
    about = read_about(path)
    members = dict(zip(about.sha256, _members(path, list(about.sha256)), strict=True))
    for name, found in hashes(members).items():
        if found != about.sha256[name]:
            raise UserError(f"{path}: {name} was changed, and its SHA-256 is not the saved one.")
    try:
        records = [_RECORD.validate_python(json.loads(n)) for n in members[RECORDS].splitlines()]
        split = _SPLIT.validate_python([each for each in records if each.kind == "pools"][-1].body)
        files = as_files(split)
    except (ValueError, LookupError, ValidationError, RecursionError) as error:
        raise _damaged(path, RECORDS) from error
    written = [f"skill/{name}" for name in about.skill_files]
    for name in [*files, *written, *([f"tasks/{about.tasks}"] if about.tasks else [])]:
        if name not in members:
            raise UserError(f"{path}: {name} is missing from it.")
        if name in files and members[name] != files[name].encode():
            raise UserError(f"{path}: its {name} does not match its frozen split.")
    stored = [name for each in records if each.kind == "skill" for name in each.body]
    for name in [
        about.skill,
        about.tasks or "tasks",
        *about.skill_files,
        *about.skill_texts,
        *stored,
    ]:
        parts = PurePosixPath(name).parts
        folders = {*parts[:-1]} - {*_FOR_INSTRUCTIONS * name.endswith(".md")}
        inside = not any(each[0] in "./" for each in folders) and "\\" not in name
        if not (inside and parts and parts[-1].strip("./")):
            raise UserError(f"{path}: it would write {name!r}, which is hidden or outside.")
    if strange := {each.kind for each in records} - {*_SHARED, *_OF_THE_BASELINE}:
        raise _damaged(path, f"{RECORDS}, with its {min(strange)!r} record,")
    return Opened(about, split, records, members)


def restore(journal: Journal, opened: Opened) -> None:
    """In one commit, so a crash leaves an empty workspace or a whole one."""
    for each in opened.records:
        journal.append(each.kind, each.body, run=each.run, key=each.key, at=each.at)
    snapshot = opened.about.snapshot
    journal.append("origin", {"id": snapshot.id, "name": snapshot.name}, run=opened.about.runs)
    freeze(journal, opened.split)


def lineage(journal: Journal) -> tuple[str | None, str | None, int]:
    """The id and name of the last snapshot that it saved or began from, and its runs so far."""
    last = [{}, *(record.body for record in journal.records("origin", "snapshot"))][-1]
    return last.get("id"), last.get("name"), next_run(journal) - 1


def _members(path: Path, names: list[str]) -> Iterator[bytes]:
    data = io.BytesIO(read_bytes(path, 2 * MAX_BYTES))
    try:
        with zipfile.ZipFile(data) as archive:
            if sum(each.file_size for each in archive.infolist()) > 4 * MAX_BYTES:
                raise ValueError(f"it unpacks to more than {4 * MAX_BYTES >> 30} GiB")
            yield from map(archive.read, names)
    except Exception as error:
        raise UserError(f"{path}: not a snapshot that can be read ({error}).") from error


def _damaged(path: Path, member: str) -> UserError:
    return UserError(f"{path}: its {member} is damaged.")
