"""Versions of a skill. They never change; what changes is which one is current.

A skill that the workspace has not seen starts a line, and proven candidates extend that line.
"""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.values import Skill
from skillratchet.workspace.journal import Journal


@dataclass(frozen=True)
class Version:
    """`line` names the user's own version that this one comes from, and `run` what proved it."""

    name: str
    skill: str  # its fingerprint
    line: str
    parent: str | None
    run: int | None
    at: float


@dataclass(frozen=True)
class Candidate:
    skill: str
    base: str
    run: int


@dataclass(frozen=True)
class Chosen:
    """A version, or with no `version` an unproven candidate."""

    skill: str
    line: str
    version: str | None
    run: int | None

    @property
    def proven(self) -> bool:
        return self.version is not None and self.run is not None


class Versions:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def all(self) -> dict[str, Version]:
        records = self._journal.records("version")
        return {
            each.body["name"]: Version(run=each.run, at=each.at, **each.body) for each in records
        }

    def named(self, name: str) -> Version:
        versions = self.all()
        if version := versions.get(f"v{name.lower().removeprefix('v')}"):
            return version
        have = f"It has {', '.join(versions)}." if versions else "Run `learn` first."
        raise UserError(f"{self._journal.folder} has no version {name!r}. {have}")

    def current(self, line: str | None = None) -> Version | None:
        versions = self.all()
        history = [versions[each.body["name"]] for each in self._journal.records("current")]
        return next((each for each in reversed(history) if line in (None, each.line)), None)

    def start_for(self, skill: Skill) -> Version | None:
        """The current version of the line that this text belongs to, if it is known."""
        versions = self.all()
        lines = {each.skill: versions[each.base].line for each in self.candidates()}
        lines |= {each.skill: each.line for each in versions.values()}
        return self.current(lines[skill.fingerprint]) if skill.fingerprint in lines else None

    def choose(self, name: str | None, candidate: bool) -> Chosen:
        """The named version, the last candidate, or else the current version."""
        if name and candidate:
            raise UserError("Name a version or the candidate, not both.")
        version = self.named(name) if name else self.current()
        if version is None:
            raise UserError(f"{self._journal.folder} has no version yet. Run `learn` first.")
        if candidate:
            if not self.candidates():
                raise UserError("No run has found a candidate.")
            last = self.candidates()[-1]
            version = next((each for each in self.all().values() if each.run == last.run), None)
            if version is None:
                return Chosen(last.skill, self.named(last.base).line, None, last.run)
        return Chosen(version.skill, version.line, version.name, version.run)

    def is_learned(self, skill: Skill) -> bool:
        """By its text, whatever its files are called."""
        learned = {each.skill for each in self.candidates()}
        learned |= {each.skill for each in self.all().values() if each.parent}
        return any(self.skill(each).text.split() == skill.text.split() for each in learned)

    def known_texts(self) -> set[str]:
        return {text for each in self._journal.records("skill") for text in each.body.values()}

    def candidates(self) -> list[Candidate]:
        records = self._journal.records("candidate")
        return [Candidate(run=each.run or 0, **each.body) for each in records]

    def skill(self, fingerprint: str) -> Skill:
        record = self._journal.last(f"skill:{fingerprint}")
        if record is None or Skill.of(record.body).fingerprint != fingerprint:
            raise UserError(f"{self._journal.folder}: the text of a version is damaged.")
        return Skill.of(record.body)

    def path(self, line: str) -> Path | None:
        """The file or folder that this line was last read from."""
        record = self._journal.last(f"path:{line}")
        folder = self._journal.folder.resolve()
        return Path(os.path.relpath(folder / record.body["path"])) if record else None

    def add(self, skill: Skill, parent: Version | None = None, run: int | None = None) -> Version:
        name = f"v{len(self.all()) + 1}"
        body: dict[str, Any] = {"name": name, "skill": self._store(skill)}
        body |= {"line": parent.line if parent else name, "parent": parent and parent.name}
        self._journal.append("version", body, run=run)
        self.make_current(version := self.named(name))
        return version

    def add_candidate(self, skill: Skill, base: Version, run: int) -> None:
        self._journal.append("candidate", {"skill": self._store(skill), "base": base.name}, run=run)

    def make_current(self, version: Version) -> None:
        if self.current() != version:
            self._journal.append("current", {"name": version.name})

    def is_whole_folder(self, line: str) -> bool:
        """False for a graph's skills, which lie among other files."""
        record = self._journal.last(f"path:{line}")
        return bool(record and record.body["whole"])

    def set_path(self, line: str, path: Path, whole: bool) -> None:
        # Relative, so that a copied project never writes to the original's files.
        relative = os.path.relpath(path.absolute(), self._journal.folder.resolve())
        self._journal.append("path", {"path": relative, "whole": whole}, key=f"path:{line}")

    def _store(self, skill: Skill) -> str:
        key = f"skill:{skill.fingerprint}"
        if self._journal.last(key) is None:
            self._journal.append("skill", dict(skill.files), key=key)
        return skill.fingerprint
