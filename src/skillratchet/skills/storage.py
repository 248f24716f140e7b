"""A skill on disk: one file, or the Markdown files of a folder. No byte is changed either way."""

from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.files import read_text, write_whole
from skillratchet.core.values import Skill

MAX_FILE_BYTES = 4 << 20
MAX_FILES = 500
_MAIN_FILES = ("SKILL.md", "AGENTS.md", "CLAUDE.md")


def read_skill(path: Path) -> Skill:
    """A folder's main file comes first. Hidden files and `node_modules` are left out."""
    if not path.is_dir():
        return Skill.of({path.name: _read(path)})
    names = [file.relative_to(path).as_posix() for file in folder_files(path) if is_markdown(file)]
    if not names:
        raise UserError(f"{path}: the skill's folder has no Markdown file.")
    if len(names) > MAX_FILES:
        raise UserError(f"{path}: {len(names)} Markdown files, and the limit is {MAX_FILES}.")
    names.sort(key=lambda name: (name != "SKILL.md", name not in _MAIN_FILES, "/" in name, name))
    return Skill.of({name: _read(path / name) for name in names})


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
    """Write to a folder or to the skill's one file, and return the files that changed."""
    changed = []
    for name, text in skill.files.items():
        file = path / name if path.is_dir() or len(skill.files) > 1 else path
        if not file.exists() or _read(file) != text:
            write_whole(file, text)
            changed.append(file)
    return changed


def _read(file: Path) -> str:
    return read_text(file, "utf-8", MAX_FILE_BYTES)
