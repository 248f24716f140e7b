"""A coding task: a repository, a request, and the tests that judge the change."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import translate
from functools import lru_cache
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.text import as_text, column_key
from skillratchet.tasks.options import split_list

MARKS = {"repo", "hidden_test"}
TEST_FILES = (
    "tests/",
    "test/",
    "**/test_*.py",
    "**/conftest.py",
    "*_test.*",
    "*.test.*",
    "*.spec.*",
    *("pytest.ini", "pytest.py", "pytest/", "unittest.py", "unittest/", "sitecustomize.py"),
)
_TEXTS = ("hidden_test", "regression_test", "setup", "commit")
_PLACES = ("repo", "hidden_files", "solution", "naive")
COLUMNS = (*_TEXTS, *_PLACES, "paths", "restore")


@dataclass(frozen=True)
class CodingTask:
    """With no `paths`, any may change. Changes to those in `restore` are undone before tests."""

    origin: str
    request: str
    repo: Path
    hidden_test: str
    regression_test: str = ""
    setup: str = ""
    commit: str = ""
    hidden_files: Path | None = None
    solution: Path | None = None
    naive: Path | None = None
    paths: tuple[str, ...] = ()
    restore: tuple[str, ...] = TEST_FILES

    @property
    def answers(self) -> list[Path]:
        """What no agent may read."""
        return list(filter(None, [self.hidden_files, self.solution, self.naive]))

    def restores(self, path: str) -> bool:
        """A file that `paths` names in full is work to be done, whatever it is called."""
        return path not in self.paths and matches(path, self.restore)


def is_coding(columns: Iterable[str]) -> bool:
    names = set(map(column_key, columns))
    return "repo" in names and any(name.startswith("hidden_") for name in names)


def read_coding_task(origin: str, request: str, row: Mapping[str, Any], folder: Path) -> CodingTask:
    cells = {column_key(name): cell for name, cell in row.items()}
    if miss := _near_miss(tuple(cells)):
        raise UserError(f"{origin}: the column {miss[0]!r} is not read. Did you mean {miss[1]}?")
    texts = {name: as_text(cells.get(name)).strip() for name in (*_TEXTS, *_PLACES)}
    if empty := [name for name in sorted(MARKS) if not texts[name]]:
        raise UserError(f"{origin}: {empty[0]} is empty.")
    given: dict[str, Any] = {name: texts[name].replace("\r\n", "\n") for name in _TEXTS}
    for name in filter(texts.get, _PLACES):
        given[name] = (folder / Path(texts[name]).expanduser()).resolve()
        if not (given[name].is_dir() if name == "repo" else given[name].exists()):
            raise UserError(f"{origin}: its {name}, {given[name]}, is not there.")
    for name in ("paths", "restore"):
        if patterns := _patterns(cells.get(name), given["repo"]):
            given[name] = () if patterns == ("none",) and name == "restore" else patterns
    return CodingTask(origin, request, **given)


def matches(path: str, patterns: Sequence[str]) -> bool:
    """A folder stands for all that is in it, `*` also crosses folders, and brackets are text."""
    return bool(_compiled(tuple(patterns)).match(path))


@lru_cache(maxsize=1024)
def _compiled(patterns: tuple[str, ...]) -> re.Pattern[str]:
    forms = {form.rstrip("/") for each in patterns for form in (each, each.replace("**/", ""))}
    globs = ["*" if form == "." else form.replace("[", "[[]") for form in forms]
    return re.compile("|".join(translate(g + end) for g in globs for end in ("", "/*")) or "(?!)")


def _patterns(cell: Any, repo: Path) -> tuple[str, ...]:
    """In a list each item is whole. In text, commas and spaces also part them."""
    parts = split_list(cell)
    if isinstance(cell, str) and not cell.lstrip().startswith("["):
        parts = [part.strip() for each in parts for part in re.split("[,;]", each)]
        parts = [
            p
            for each in parts
            for p in ([each] if os.access(repo / each, os.F_OK) else each.split())
        ]
    return tuple(p.replace("\\", "/").removeprefix("./").lstrip("/") or "." for p in parts if p)


@lru_cache(maxsize=64)
def _near_miss(columns: tuple[str, ...]) -> tuple[str, str] | None:
    """As free metadata, a misspelt column would silently turn its check off."""
    absent = [name for name in COLUMNS if name not in columns]
    for column in (each for each in columns if each not in COLUMNS):
        close = difflib.get_close_matches(column, absent, n=1, cutoff=0.8)
        close += [
            name for name in absent if name in column.split("_") or name.startswith(f"{column}_")
        ]
        if close:
            return column, close[0]
    return None
