"""The other instruction files beside a repository's own, which replace an old commit's.

Those might say the very thing that an arm leaves out. So might a copy of the skill under the other
program's name, which therefore loses the blocks that the skill has.
"""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from skillratchet.agents.coding.trees import FILE, LINK
from skillratchet.core.files import read_bytes
from skillratchet.core.git import GitError, git
from skillratchet.skills.blocks import Block
from skillratchet.skills.edits import skill_blocks, without
from skillratchet.skills.imports import INSTRUCTIONS
from skillratchet.skills.storage import home_of, places, read_file, read_skill

LOADED = (*INSTRUCTIONS, "AGENTS.override.md", ".claude/CLAUDE.md", ".claude/rules")


@dataclass(frozen=True)
class Today:
    """`files` has each one's content and mode. `copies` are those that repeated the skill."""

    repo: Path
    paths: list[Path]
    files: Mapping[str, tuple[bytes, str]]
    copies: list[str]

    @classmethod
    def beside(cls, path: Path | None, repos: Collection[Path]) -> Self | None:
        if not (path and path.name in INSTRUCTIONS and repos):
            return None
        if (repo := _same_place(home := home_of(path).resolve(), repos)) is None:
            return None
        skill, files, copies = read_skill(path), {}, []
        own = {file.resolve() for file in places(skill, path).values()}
        said = {_plain(block) for block in skill_blocks(skill)}
        paths = [f for f in _loaded(home) if f.is_symlink() or f.resolve() not in own]
        for file in paths:
            name = file.relative_to(home).as_posix()
            if file.is_symlink() and (file.resolve() in own or file.resolve() in paths):
                files[name] = bytes(file.readlink()), LINK
            elif name in LOADED:
                other = read_file(file)
                twice = {b for b in skill_blocks(other) if _plain(b) in said and not b.frozen}
                files[name] = without(other, twice).text.encode(), FILE
                copies += [name] * any(block.kind != "heading" for block in twice)
            else:
                files[name] = read_bytes(file), FILE
        return cls(repo, paths, files, copies)


def _plain(block: Block) -> str:
    return " ".join(block.text.split())


def _loaded(home: Path) -> list[Path]:
    """With what they import."""
    named = [file for name in LOADED if (file := home / name).is_file()]
    imported = [f.absolute() for file in named for f in places(read_skill(file), file).values()]
    rules = sorted(filter(Path.is_file, (home / LOADED[-1]).rglob("*.md")))
    inside = (f.parent.resolve() / f.name for f in imported if home in f.resolve().parents)
    return list(dict.fromkeys([*named, *inside, *rules]))


def _same_place(home: Path, repos: Collection[Path]) -> Path | None:
    """Also in another worktree of its repository."""

    def place(folder: Path) -> object:
        with suppress(GitError):
            asked = "--path-format=absolute", "--git-common-dir", "--show-prefix"
            return git(folder, "rev-parse", *asked)
        return folder

    if home in repos:
        return home
    own = place(home)
    return next((repo for repo in repos if place(repo) == own), None)
