"""Writing where the user has nothing, or has the very same already."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.files import read_bytes, write_whole

Content = bytes | Path  # a path is copied, with its mode


def check_file(path: Path, content: Content) -> None:
    if os.path.lexists(path) and not (path.is_file() and read_bytes(path) == _bytes(content)):
        raise UserError(f"{path} exists and is not the same. Move it away, or name a new place.")


def write_file(path: Path, content: Content) -> None:
    check_file(path, content)
    if not os.path.lexists(path):
        write_whole(path, _bytes(content))
        if isinstance(content, Path):
            shutil.copymode(content, path)


def check_folder(folder: Path, files: Mapping[str, Content]) -> None:
    """A file that it has besides these would become part of the skill."""
    inside = Path(os.path.realpath(folder))
    if os.path.lexists(folder) and not folder.is_dir():
        raise UserError(f"{folder} exists and is no folder. Name a new place.")
    for name, content in files.items():
        if inside not in Path(os.path.realpath(folder / name)).parents:
            raise UserError(f"The skill's file {name} would lie outside {folder}.")
        check_file(folder / name, content)
    ours = {folder / name for name in files}
    for path in folder.rglob("[!.]*") if os.path.isdir(folder) else ():  # noqa: PTH112
        if path not in ours and not path.is_dir():
            raise UserError(f"{folder} has other files, such as {path.name}. Name a new place.")


def write_folder(folder: Path, files: Mapping[str, Content]) -> None:
    """The first file comes last, so that no program loads half a skill."""
    check_folder(folder, files)
    for name in reversed(list(files)):
        write_file(folder / name, files[name])


def _bytes(content: Content) -> bytes:
    return read_bytes(content) if isinstance(content, Path) else content
