"""A coding task: a repository, a request, and the tests that judge the change."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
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


def is_coding(columns: Iterable[str]) -> bool:
    return set(map(column_key, columns)) >= MARKS


def read_coding_task(origin: str, request: str, row: Mapping[str, Any], folder: Path) -> CodingTask:
    cells = {column_key(name): cell for name, cell in row.items()}
    texts = {name: as_text(cells.get(name)).strip() for name in (*_TEXTS, *_PLACES)}
    if empty := [name for name in sorted(MARKS) if not texts[name]]:
        raise UserError(f"{origin}: {empty[0]} is empty.")
    given: dict[str, Any] = {name: texts[name].replace("\r\n", "\n") for name in _TEXTS}
    for name in filter(texts.get, _PLACES):
        given[name] = (folder / Path(texts[name]).expanduser()).resolve()
        if not (given[name].is_dir() if name == "repo" else given[name].exists()):
            raise UserError(f"{origin}: its {name}, {given[name]}, is not there.")
    for name in ("paths", "restore"):
        if patterns := _patterns(cells.get(name)):
            given[name] = () if patterns == ("none",) and name == "restore" else patterns
    return CodingTask(origin, request, **given)


def matches(path: str, patterns: Sequence[str]) -> bool:
    """A folder stands for all that is in it, and `*` also crosses folders."""
    forms = {form.rstrip("/") for each in patterns for form in (each, each.replace("**/", ""))}
    return any(
        form in (".", path) or fnmatchcase(path, form) or fnmatchcase(path, f"{form}/*")
        for form in forms
    )


def _patterns(cell: Any) -> tuple[str, ...]:
    parts = (
        part.strip() for each in split_list(cell) for part in each.replace(";", ",").split(",")
    )
    return tuple(
        part.replace("\\", "/").removeprefix("./").lstrip("/") or "." for part in parts if part
    )
