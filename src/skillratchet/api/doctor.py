"""`doctor`: check the set-up without making a call or writing a file."""

import platform
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from skillratchet.api.config import load_settings
from skillratchet.api.learning import learn
from skillratchet.api.project import Project
from skillratchet.core.errors import UserError
from skillratchet.core.text import count, count_tokens
from skillratchet.models.spec import SDKS
from skillratchet.skills.edits import skill_blocks
from skillratchet.tasks.groups import group_names
from skillratchet.workspace.freezing import frozen_split
from skillratchet.workspace.journal import reading
from skillratchet.workspace.runs import all_runs

_EXTRAS = {
    **SDKS,
    "local": "transformers",
    "video": "av",
    "xlsx": "openpyxl",
    "parquet": "pyarrow",
    "cluster": "distributed",
}


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class Checkup:
    ok: bool
    checks: list[Check]


def doctor(config: Path | None, flags: Mapping[str, Any]) -> Checkup:
    extras = ", ".join(name for name, module in _EXTRAS.items() if _installed(module)) or "none"
    install = f"{version('skillratchet')} on Python {platform.python_version()}; extras: {extras}"
    checks = [Check("install", True, install)]
    try:
        settings = load_settings(config, flags)
        project = Project(settings, with_teacher=True)
    except UserError as error:
        return Checkup(False, [*checks, Check("settings", False, str(error))])
    checks += [
        _check("tasks", lambda: _tasks(project)),
        _check("skill", lambda: _skill(project)),
        _check("agent", lambda: _parts(project)),
        _check("workspace", lambda: _workspace(project.settings.workspace)),
        _check("learn", lambda: " ".join(learn(dry_run=True, **settings).notes)),
    ]
    return Checkup(all(check.ok for check in checks), checks)


def _check(name: str, examine: Callable[[], str]) -> Check:
    try:
        return Check(name, True, examine())
    except UserError as error:
        return Check(name, False, str(error))


def _installed(module: str) -> bool:
    return bool(find_spec(module.partition(".")[0]) and find_spec(module))


def _tasks(project: Project) -> str:
    groups = len(set(group_names(project.tasks).values()))
    size = f"{count(len(project.tasks), 'task')} in {count(groups, 'group')}"
    return f"{size}; scorer: {project.scorer.name}"


def _skill(project: Project) -> str:
    blocks = skill_blocks(project.skill)
    frozen, tokens = sum(block.frozen for block in blocks), count_tokens(project.skill.text)
    return f"{count(len(blocks), 'block')}, {frozen} frozen; about {count(tokens, 'token')}"


def _parts(project: Project) -> str:
    project.prepare()
    return f"{project.agent.name}; teacher: {project.teacher and project.teacher.name}"


def _workspace(folder: Path) -> str:
    with reading(folder) as journal:
        journal.check_integrity()
        pools = "frozen" if frozen_split(journal) else "not made yet"
        return f"{folder}: {count(len(all_runs(journal)), 'run')}; pools {pools}"
