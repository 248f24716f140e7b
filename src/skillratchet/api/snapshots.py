"""Saving a snapshot, listing them, and starting a workspace from one."""

import os
import re
import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from skillratchet.api.project import Project
from skillratchet.api.settings import DEFAULT_WORKSPACE, check_settings, portable
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath, read_bytes, write_whole
from skillratchet.core.identity import digest
from skillratchet.core.secrets import Redactor
from skillratchet.core.values import Skill
from skillratchet.skills.imports import is_instruction_file
from skillratchet.skills.storage import folder_files
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace import snapshots
from skillratchet.workspace.freezing import as_files, files_present, freeze, frozen_split
from skillratchet.workspace.journal import Journal, reading, writing
from skillratchet.workspace.lessons import write_lesson_files
from skillratchet.workspace.runs import run_numbered
from skillratchet.workspace.snapshots import FOLDER, FORMAT, RECORDS, About, Opened, Snapshot
from skillratchet.workspace.versions import Versions

_NAME = re.compile(r"\w[\w.-]{0,99}")


@dataclass(frozen=True)
class Snapshots:
    snapshots: list[Snapshot]


@dataclass(frozen=True)
class Restored:
    snapshot: Snapshot
    skill: Skill


def save_snapshot(
    tasks: TaskSource,
    name: str | None = None,
    *,
    description: str = "",
    to: StrPath | None = None,
    with_tasks: bool = True,
    **settings: Any,
) -> Snapshot:
    """Save the skill, the settings, the baseline, the pools and their record as one file.

    Other keywords are settings, such as `skill` and `workspace`.
    """
    if name is not None and not _NAME.fullmatch(name):
        raise UserError(f"A snapshot's name has letters, digits, _, . and -, and {name!r} has not.")
    project = Project({**settings, "tasks": tasks}, with_agent=False)
    with reading(folder := project.settings.workspace) as journal:
        if frozen_split(journal) is None:
            raise UserError(f"{folder} has no pools to save yet. `split` makes them.")
    with writing(folder, "snapshot") as journal:
        name = name or f"s{len(list(journal.records('snapshot'))) + 1}"
        path = Path(to or folder / FOLDER)
        path = path / f"{name}.zip" if path.is_dir() or not to else path
        if path.exists():
            raise UserError(f"{path} exists, and a snapshot never changes. Choose another name.")
        about, members = _contents(project, journal, name, description, with_tasks)
        write_whole(path, snapshots.packed(about, members))
        place = os.path.relpath(path.absolute(), folder.resolve())
        journal.append("snapshot", {"id": about.snapshot.id, "name": name, "path": place})
    return replace(about.snapshot, path=str(path))


def list_snapshots(workspace: StrPath = DEFAULT_WORKSPACE) -> Snapshots:
    """Those in the workspace, and those that it saved elsewhere and that are still there."""
    with reading(folder := Path(workspace)) as journal:
        places = [folder.resolve() / each.body["path"] for each in journal.records("snapshot")]
    paths = {
        Path(os.path.relpath(each)) for each in [*places, *folder.resolve().glob(f"{FOLDER}/*.zip")]
    }
    found = [replace(snapshots.read_about(p).snapshot, path=str(p)) for p in paths if p.is_file()]
    return Snapshots(sorted(found, key=lambda each: each.at))


def restore_snapshot(
    snapshot: StrPath, tasks: TaskSource | None = None, **settings: Any
) -> Restored:
    """Start the `workspace` from a snapshot. `tasks` are checked against it, now or at each use."""
    opened = find_snapshot(snapshot)
    check_restorable(opened, settings | {"tasks": tasks})
    return restore(opened, check_settings(settings).workspace)


def find_snapshot(given: StrPath, workspace: Path = DEFAULT_WORKSPACE) -> Opened:
    """A file, or the name of one of that workspace's."""
    path = Path(given)
    if not path.exists() and _NAME.fullmatch(str(given)):
        named = [each for each in list_snapshots(workspace).snapshots if each.name == str(given)]
        path = Path(named[-1].path) if named else path
    return snapshots.open_snapshot(path)


def check_restorable(opened: Opened, settings: dict[str, Any]) -> None:
    with reading(check_settings(settings).workspace) as journal:
        _check_empty(journal)
    if settings.get("tasks") is not None:
        reading_them = {
            k: v
            for k, v in opened.about.settings.items()
            if k in ("columns", "template", "options")
        }
        given = {"skill": _skill(opened), **reading_them, **settings}
        Project(given, with_agent=False).pools(replace(opened.split, number=1))


def restore(opened: Opened, workspace: Path, skill_path: Path | None = None) -> Restored:
    with writing(workspace, "init") as journal:
        _check_empty(journal)
        snapshots.restore(journal, opened)
        if skill_path and (version := Versions(journal).start_for(_skill(opened))):
            Versions(journal).set_path(version.line, skill_path, whole=True)
        write_lesson_files(journal)
    return Restored(opened.about.snapshot, _skill(opened))


def _check_empty(journal: Journal) -> None:
    if journal.length() or files_present(journal):
        raise UserError(f"{journal.folder} is in use already. Name a new one with --workspace.")


def _skill(opened: Opened) -> Skill:
    return Skill.of(opened.about.skill_texts)


def _contents(
    project: Project, journal: Journal, name: str, description: str, with_tasks: bool
) -> tuple[About, dict[str, bytes]]:
    freeze(journal, split := project.pools(frozen_split(journal)).frozen)
    versions, redact, given = Versions(journal), Redactor(), project.settings.tasks
    current = versions.start_for(project.skill) if project.skill.text else versions.current()
    skill = versions.skill(current.skill) if current else project.skill
    baseline = run_numbered(journal, split.baseline)
    if not skill.text and baseline and baseline.about["skill"] not in (None, skill.fingerprint):
        raise UserError("The baseline had a skill, and none is given. Pass it with --skill.")
    root, files = _skill_files(skill, project.skill_path if project.is_whole_folder else None)
    members = {file: text.encode() for file, text in as_files(split).items()}
    members |= {f"skill/{file}": data for file, data in files.items()}
    members[RECORDS] = snapshots.carried_records(journal, split)
    tasks = Path(given) if with_tasks and isinstance(given, str | os.PathLike) else None
    members |= {f"tasks/{tasks.name}": read_bytes(tasks)} if tasks else {}
    readable = [data.decode(errors="replace") for data in members.values()]
    for text in [*readable, *(repr(task) for task in project.tasks if tasks)]:
        if variable := redact.variable_in(text):
            raise UserError(
                f"The tasks or the skill's files hold the value of {variable}. Take it out."
            )
    settings, hashes = redact(portable(project.settings)), snapshots.hashes(members)
    parent, parent_name, runs = snapshots.lineage(journal)
    snapshot = Snapshot(
        name=name,
        id=digest(hashes, settings, parent)[:12],
        description=redact(description),
        parent=parent,
        parent_name=parent_name,
        at=time.time(),
        baseline=split.baseline,
        pools_sha256=split.sha256,
        looks=len(list(journal.records("look"))),
    )
    names = root, list(files), dict(skill.files), tasks.name if tasks else None
    return About(FORMAT, snapshot, runs, settings, *names, hashes), members


def _skill_files(skill: Skill, path: Path | None) -> tuple[str, dict[str, bytes]]:
    """The name of its file or folder, and each file by its path. A folder's scripts come along."""
    texts = {name: text.encode() for name, text in skill.files.items()}
    folder = path if path and path.is_dir() else None
    is_one_file = len(texts) == 1 and "/" not in next(iter(texts))
    if folder is None and (is_one_file or is_instruction_file(skill)):
        return next(iter(texts)), texts
    root = (folder.resolve().name.lstrip(".") if folder else "") or "skill"
    assets = (
        {f.relative_to(folder).as_posix(): read_bytes(f) for f in folder_files(folder)}
        if folder
        else {}
    )
    return root, {f"{root}/{name}": data for name, data in (assets | texts).items()}
