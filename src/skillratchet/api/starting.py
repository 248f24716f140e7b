"""`init`: write a config for what is in the folder."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from skillratchet.api.config import FILE, load_settings
from skillratchet.api.learning import learn
from skillratchet.api.project import Project
from skillratchet.api.rigging import DEFAULT_USD, load_skill
from skillratchet.api.settings import DEFAULT_WORKSPACE, PORTABLE, check_settings
from skillratchet.api.snapshots import check_restorable, find_snapshot, restore
from skillratchet.api.survey import survey
from skillratchet.core.errors import UserError
from skillratchet.core.files import read_bytes, write_whole
from skillratchet.workspace.journal import reading
from skillratchet.workspace.versions import Versions

_NEW_SKILL = "Answer the task. Give only the answer.\n"
_NEW_INSTRUCTIONS = "Make the change that is asked for, and run the tests.\n"
_COMMENTS = {
    "agent": "PROVIDER:MODEL, claude, codex, python:FILE.py:NAME or command:COMMAND",
    "skill": "`learn` reads it, and only `apply` writes it",
}
_HINTS = {
    "teacher": '"examples"  # or a model; by default a hosted agent teaches itself',
    "scorer": '"exact"  # choice, numeric, contains, regex, json, judge:MODEL, ...',
    "budget": f"{{ calls = 3000, usd = {DEFAULT_USD:g} }}  # caps on one run",
}


@dataclass(frozen=True)
class Started:
    created: list[str]
    config: str
    tasks: int
    notes: list[str] = field(default_factory=list)
    next: str = "skillratchet learn --dry-run"


def init(flags: Mapping[str, Any]) -> Started:
    """Nothing is written unless the settings load."""
    if FILE.exists():
        raise UserError(f"{FILE} exists already. Edit it, or delete it first.")
    found = survey(flags)
    chosen: dict[str, Any] = {"tasks": found.tasks, "agent": found.agent}
    has_skill = bool(flags.keys() & {"skill", "skill_text"})
    if found.skill and not has_skill:
        chosen["skill"] = found.skill
    chosen |= {name: value for name, value in flags.items() if name != "quiet"}
    project = Project(load_settings(None, chosen), with_teacher=True)
    graph, files, notes = project.parts.graph, {}, [*found.notes, *project.notes]
    if not has_skill and (project.parts.video or (graph and graph.skills.own)):
        chosen.pop("skill", None)
    elif not has_skill and not found.skill:
        chosen["skill"] = name = "AGENTS.md" if found.is_coding else "SKILL.md"
        files[name] = _NEW_INSTRUCTIONS if found.is_coding else _NEW_SKILL
        notes.append(f"{name} is only a start. Put your own instructions in it.")
    files[FILE.name] = _config(chosen)
    for name, text in files.items():
        write_whole(Path(name), text)
    started = Started(list(files), files[FILE.name], len(project.tasks), notes)
    try:
        learn(dry_run=True, **load_settings(None, {"quiet": True}))
    except UserError as error:
        notes = [*notes, f"`learn` cannot start yet. {error}"]
        return replace(started, notes=notes, next="skillratchet run --dry-run")
    return started


def init_from(snapshot: str, flags: Mapping[str, Any]) -> Started:
    """A folder that has a config gets only the workspace. No file is overwritten."""
    own = load_settings(None, {})
    opened = find_snapshot(snapshot, own.get("workspace", DEFAULT_WORKSPACE))
    about, files = opened.about, dict[str, bytes]()
    flags = {name: value for name, value in flags.items() if name != "quiet"}
    settings = load_settings(None, flags)
    if not FILE.exists():
        chosen = (
            {"tasks": about.tasks, "skill": about.skill}
            if "skill_text" not in flags
            else {"tasks": about.tasks}
        )
        chosen |= {
            name: about.settings[name] for name in PORTABLE if name in about.settings
        } | flags
        if chosen["tasks"] is None:
            raise UserError(f"{snapshot} was saved without its tasks. Name them with --tasks FILE.")
        if "tasks" not in flags:
            files[str(about.tasks)] = opened.members[f"tasks/{about.tasks}"]
        if not flags.keys() & {"skill", "skill_text"}:
            files |= {name: opened.members[f"skill/{name}"] for name in about.skill_files}
        check_settings({name: value for name, value in chosen.items() if name != "skill_text"})
        files[FILE.name] = _config(chosen).encode()
    for name, data in files.items():
        if Path(name).exists() and read_bytes(Path(name)) != data:
            raise UserError(f"{name} is here already, and is not the snapshot's. Move it away.")
    check_restorable(opened, settings)
    new = [name for name in files if not Path(name).exists()]
    for name in new:
        write_whole(Path(name), files[name])
    settings = load_settings(None, flags)
    workspace, given = settings.get("workspace", DEFAULT_WORKSPACE), settings.get("skill", "")
    skill, path = load_skill(given)
    restored, notes = restore(opened, workspace, path), _code_notes(settings)
    with reading(workspace) as journal:
        known = skill == restored.skill or Versions(journal).start_for(skill)
    if not known:
        for name in about.skill_files:
            write_whole(workspace / "skill" / name, opened.members[f"skill/{name}"])
        notes.append(
            "The configured skill is not the snapshot's. To start from that, pass "
            f"--skill {workspace / 'skill' / about.skill}"
        )
    config = files.get(FILE.name, b"").decode()
    return Started([*new, str(workspace)], config, len(opened.split.marks), notes)


def _code_notes(settings: Mapping[str, Any]) -> list[str]:
    names = [str(settings.get(name)) for name in ("agent", "teacher", "scorer")]
    files = {found[1] for name in names if (found := re.match(r"python:(.*\.py):", name))}
    absent = sorted(file for file in files if not Path(file).exists())
    return [f"A snapshot holds no code. Bring {' and '.join(absent)} here."] if absent else []


def _config(chosen: Mapping[str, Any]) -> str:
    lines = [
        f"{name} = {_toml(value)}" + (f"  # {_COMMENTS[name]}" if name in _COMMENTS else "")
        for name, value in chosen.items()
    ]
    lines += [f"# {name} = {hint}" for name, hint in _HINTS.items() if name not in chosen]
    return "\n".join(lines) + "\n"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        keys = {name: name if re.fullmatch("[a-z_]+", name) else _toml(name) for name in value}
        return (
            "{ " + ", ".join(f"{keys[name]} = {_toml(each)}" for name, each in value.items()) + " }"
        )
    return json.dumps(value, ensure_ascii=False, default=str)
