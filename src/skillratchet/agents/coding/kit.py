"""A skill as the files that a program is given."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from skillratchet.agents.coding.room import Room
from skillratchet.agents.coding.today import Today
from skillratchet.agents.coding.trees import FILE, mode_of
from skillratchet.core.files import read_bytes
from skillratchet.core.values import Skill
from skillratchet.skills.blocks import front_matter
from skillratchet.skills.storage import folder_files, is_markdown, read_skill


@dataclass(frozen=True)
class Kit:
    """A skill with the other files of its folder. An `absent` one only removes its namesakes.

    The other arm's files are `without`, and do not stay in the repository.
    """

    skill: Skill
    assets: Mapping[str, Path] = field(default_factory=dict)
    absent: bool = False
    without: Collection[str] = ()
    today: Today | None = None

    @property
    def name(self) -> str | None:
        """That of an Agent Skill, which is read on demand. Other text is always loaded."""
        front = front_matter(self.skill.files.get("SKILL.md", ""))
        if not re.search(r"(?m)^description\s*:", front):
            return None
        named = re.search(r"""(?m)^name\s*:\s*["']?([\w-]+)""", front)
        return named[1] if named else "skill"

    def for_repo(self, repo: Path) -> Kit:
        return self if self.today and self.today.repo == repo else replace(self, today=None)

    def files(self) -> dict[str, tuple[bytes, str]]:
        """Each with its mode."""
        found = {name: (read_bytes(path), mode_of(path)) for name, path in self.assets.items()}
        # A program finds no front matter behind a byte-order mark.
        texts = {name: text.lstrip("\ufeff") for name, text in self.skill.files.items()}
        return found | {name: (text.encode(), FILE) for name, text in texts.items()}

    def write(self, room: Room, folder: str) -> None:
        for name, (content, mode) in self.files().items():
            room.write(f"{folder}/{name}", content, mode)


def read_kit(path: Path) -> Kit:
    return Kit(read_skill(path), assets_of(path))


def assets_of(path: Path | None) -> dict[str, Path]:
    """A SKILL.md brings its folder if that bears its name, and so is not a whole project."""
    if path and path.is_dir():
        folder, others = path, [file for file in folder_files(path) if not is_markdown(file)]
    elif path and Kit(read_skill(path)).name == (folder := path.absolute().parent).name:
        others = [file for file in folder_files(folder) if file != path.absolute()]
    else:
        return {}
    return {file.relative_to(folder).as_posix(): file for file in others}
