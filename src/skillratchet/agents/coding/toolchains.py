"""What of this machine a sandbox shows: the system, and the tools that are on the path."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_SYSTEM = "/usr:/bin:/sbin:/lib:/lib32:/lib64:/libx32:/etc:/nix/store:/System:/Library"
SYSTEM = list(map(Path, _SYSTEM.split(":")))
_WHOLE_IF_IT_HAS = ("pyvenv.cfg", "conda-meta", "Cellar", "jmods", "pkg/tool")
_BESIDE_BIN = ("lib", "lib64", "libexec", "include")
_MOST_LINKS = 8


def search_path() -> list[Path]:
    folders = map(Path, dict.fromkeys(os.environ.get("PATH", os.defpath).split(os.pathsep)))
    return [each for each in folders if each.is_absolute() and os.access(each, os.R_OK)]


def within(path: Path, folders: Iterable[Path]) -> bool:
    return any(path.is_relative_to(folder) for folder in folders)


def tool_folders(private: Iterable[Path]) -> set[Path]:
    """Of a private folder, only installed packages are shown: its own `bin` may be the solution."""
    found = set()
    for folder in search_path():
        found.update(_installation(folder))
        for link in filter(Path.is_symlink, folder.iterdir() if folder.is_dir() else ()):
            found.update(_behind(link))
    private = list(private)
    return {
        path
        for path in found
        if path.exists()
        and not within(path, SYSTEM)
        and not Path.home().is_relative_to(path)
        and (_holds_packages(path) or not within(path.resolve(), private))
    }


def _holds_packages(folder: Path) -> bool:
    return folder.name == "node_modules" or any((folder / n).exists() for n in _WHOLE_IF_IT_HAS)


def _behind(link: Path) -> Iterator[Path]:
    for _ in range(_MOST_LINKS):
        if not link.is_symlink() or link.is_dir():
            return
        link = Path(os.path.normpath(link.parent / link.readlink()))
        is_installed = link.parent.name == "bin" or "node_modules" in link.parts
        yield from _installation(link.parent) if is_installed else [link]


def _installation(folder: Path) -> list[Path]:
    """Not all that is beside `bin`, since ~/.local and ~/.cargo also keep credentials."""
    if "node_modules" in folder.parts:
        return [Path(*folder.parts[: folder.parts.index("node_modules") + 1])]
    prefix = folder.parent
    if folder.name == "shims" or _holds_packages(prefix):
        return [prefix]
    is_prefix = folder.name == "bin" and not (prefix / ".git").exists() and prefix != Path.home()
    return [folder, *(prefix / name for name in _BESIDE_BIN if is_prefix)]
