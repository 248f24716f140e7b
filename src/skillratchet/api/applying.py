"""`apply`: the one command that writes the user's skill."""

from dataclasses import dataclass
from pathlib import Path

from skillratchet.api.settings import DEFAULT_WORKSPACE
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath
from skillratchet.core.values import Skill
from skillratchet.skills.storage import places, read_file, read_skill, write_skill
from skillratchet.workspace.journal import reading, writing
from skillratchet.workspace.versions import Versions


@dataclass(frozen=True)
class Applied:
    """`version` is None for an unproven candidate. `run` is the run that found the text."""

    version: str | None
    run: int | None
    proven: bool
    path: str
    changed: list[str]


def apply(
    version: str | None = None,
    *,
    candidate: bool = False,
    to: StrPath | None = None,
    workspace: StrPath = DEFAULT_WORKSPACE,
) -> Applied:
    """Write a version, by default the current one, to the skill's file or to `to`.

    An older version rolls back. `candidate` writes the last candidate, though it is unproven.
    """
    with reading(Path(workspace)) as journal:
        Versions(journal).choose(version, candidate)
    with writing(Path(workspace), "apply") as journal:
        versions = Versions(journal)
        chosen = versions.choose(version, candidate)
        skill, path = versions.skill(chosen.skill), Path(to) if to else versions.path(chosen.line)
        if path is None:
            raise UserError("The skill was given as text, so name a file for it: --to PATH.")
        if path.exists():
            _refuse_if_changed(
                path, skill, versions, own=not to and versions.is_whole_folder(chosen.line)
            )
        elif not to:
            raise UserError(f"{path} is gone. Name the place to write with --to PATH.")
        changed = write_skill(skill, path)
        if chosen.version:
            versions.make_current(versions.named(chosen.version))
        body = {"version": chosen.version, "skill": chosen.skill, "file": path.name}
        if changed:
            journal.append("apply", body, run=chosen.run)
    return Applied(chosen.version, chosen.run, chosen.proven, str(path), list(map(str, changed)))


def _refuse_if_changed(path: Path, skill: Skill, versions: Versions, own: bool) -> None:
    """Only text that the workspace also has may be overwritten, so nothing can be lost."""
    files = places(skill, path)
    if not path.is_dir() and path not in files.values():
        raise UserError(f"{path} is a file, and this skill is a folder.")
    known = versions.known_texts()
    changed = [f for f in files.values() if f.exists() and read_file(f).text not in known]
    if own and path.is_dir():
        changed += [path / name for name in sorted(read_skill(path).files.keys() ^ files.keys())]
    if changed:
        raise UserError(
            f"{changed[0]} has changed since `learn` or `audit` read it, so nothing was written. "
            "Run that again, or write elsewhere with --to PATH."
        )
