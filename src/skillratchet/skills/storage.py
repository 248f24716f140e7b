"""A skill on disk: a file with its imports, or a folder's Markdown. No byte is changed."""

import os
import re
from pathlib import Path

from skillratchet.core.errors import UserError, refuse_above
from skillratchet.core.files import read_text, write_whole
from skillratchet.core.values import Skill
from skillratchet.skills.blocks import read_blocks
from skillratchet.skills.imports import (
    INSTRUCTIONS,
    imported_names,
    imports_in,
    is_instruction_file,
    with_imports,
)

MAX_FILE_BYTES = 4 << 20
MAX_FILES, MAX_LINES = 500, 50_000
_MAIN_FILES = ("SKILL.md", *INSTRUCTIONS)
# What an agent does not need, people may. Such a file is loaded whole, or not at all.
_FOR_PEOPLE = re.compile(
    r"(?i:readme|contributing|change(log|s)|licen[sc]e|code.of.conduct)|SECURITY"
)


def read_skill(path: Path) -> Skill:
    """A folder's main file comes first. Hidden files and `node_modules` are left out."""
    if not path.is_dir():
        return _with_imports(path) if path.name in INSTRUCTIONS else read_file(path)
    names = [file.relative_to(path).as_posix() for file in folder_files(path) if is_markdown(file)]
    if not names:
        raise UserError(f"{path}: the skill's folder has no Markdown file.")
    if len(names) > MAX_FILES:
        raise UserError(f"{path}: {len(names)} Markdown files, and the limit is {MAX_FILES}.")
    names.sort(key=lambda name: (name != "SKILL.md", name not in _MAIN_FILES, "/" in name, name))
    return Skill.of({name: _read(path / name) for name in names})


def read_file(path: Path) -> Skill:
    return Skill.of({path.name: _read(path)})


def root_of(path: Path) -> Path:
    """The folder from which the files of the skill at this path are named."""
    if path.is_dir():
        return path
    if path.name in INSTRUCTIONS and (target := path.resolve().parent) != path.parent.resolve():
        return Path(os.path.relpath(target))  # a link's imports lie beside its target
    return home_of(path)


def home_of(path: Path) -> Path:
    """The folder that an instruction file is for."""
    is_tucked_away = path.name in INSTRUCTIONS and path.absolute().parent.name == ".claude"
    return Path(os.path.normpath(path.parent / "..")) if is_tucked_away else path.parent


def places(skill: Skill, path: Path) -> dict[str, Path]:
    """Where each of its files lies, if it is kept at this path."""
    first, *others = skill.files
    if path.is_dir() or (others and not (path.name in INSTRUCTIONS and is_instruction_file(skill))):
        return {name: path / name for name in skill.files}
    return {first: path} | {name: root_of(path) / name for name in others}


def other_imports(skill: Skill, root: Path) -> dict[str, Path]:
    """The files that it imports, and that are no part of it."""
    found, own = {}, {(root / name).resolve() for name in skill.files}
    for block in (b for name, text in skill.files.items() for b in read_blocks(name, text)):
        for written, name in zip(imports_in(block), imported_names(block), strict=True):
            name = written if written.startswith("~/") else name
            file = root / os.path.expanduser(name)  # noqa: PTH111
            if os.path.isfile(file) and file.resolve() not in own:  # noqa: PTH113
                found[name] = file
    return found


def is_markdown(file: Path) -> bool:
    return file.suffix.lower() in (".md", ".markdown")


def folder_files(folder: Path) -> list[Path]:
    found = []
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith(".") or entry.name in ("node_modules", "__pycache__"):
            continue
        if entry.is_file():
            found.append(entry)
        elif entry.is_dir() and not entry.is_symlink():
            found += folder_files(entry)
    return found


def write_skill(skill: Skill, path: Path) -> list[Path]:
    """Returns the files that changed."""
    changed = []
    for name, file in places(skill, path).items():
        if not file.exists() or _read(file) != skill.files[name]:
            write_whole(file, skill.files[name])
            changed.append(file)
    return changed


def _with_imports(path: Path) -> Skill:
    """Only Markdown within its folder is taken in. A file that has two names is taken once."""
    root, seen = root_of(path).resolve(), {path.resolve()}

    def read(name: str) -> str | None:
        file = Path(os.path.realpath(root / name))
        is_inside = not name.startswith(("..", "/")) and root in file.parents
        is_rules = is_markdown(file) or file.suffix == ".mdc"
        is_ours = is_inside and is_rules and not _FOR_PEOPLE.fullmatch(file.stem)
        if not (is_ours and os.path.isfile(file)) or file in seen:  # noqa: PTH113
            return None
        seen.add(file)
        if len(seen) > MAX_FILES:
            raise UserError(f"{path}: it imports more than the limit of {MAX_FILES} files.")
        return _read(file)

    name = f".claude/{path.name}" if path.parent != root_of(path) == home_of(path) else path.name
    return Skill.of(with_imports(name, _read(path), read))


def _read(file: Path) -> str:
    text = read_text(file, "utf-8", MAX_FILE_BYTES)
    refuse_above(MAX_LINES, text.count("\n"), "lines", file)
    return text
