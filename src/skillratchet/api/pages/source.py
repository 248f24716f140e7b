"""The pages of one workspace, or of one experiment."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from skillratchet.api.history import read_log
from skillratchet.api.pages.page import Page
from skillratchet.api.pages.runs import run_page
from skillratchet.api.pages.sampling import MOST_TASKS, View
from skillratchet.api.pages.scored import comparison_page
from skillratchet.api.project import Project
from skillratchet.api.settings import DEFAULT_WORKSPACE, check_settings
from skillratchet.api.sources import is_file, number_in, version_in
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath
from skillratchet.core.values import Task
from skillratchet.experiments.config import CONFIG
from skillratchet.experiments.freezing import read_freeze
from skillratchet.workspace.activity import is_running, last_active_run
from skillratchet.workspace.held_out import record_opening, record_undealt
from skillratchet.workspace.journal import FILE, Journal
from skillratchet.workspace.runs import all_runs, run_numbered

Subject = int | StrPath


class Pages:
    """`subject` is what was asked for: nothing, a run or a version, or two sides to compare."""

    def __init__(
        self,
        asked: Sequence[Subject | None],
        settings: Mapping[str, Any],
        limit: int = MOST_TASKS,
        same_ids: bool = False,
    ) -> None:
        self.subject = tuple(each for each in asked if each is not None)
        if not all(isinstance(each, int | str | os.PathLike) for each in self.subject):
            raise UserError("Name a run by its number, such as result.id, and pass its workspace.")
        if type(limit) is not int or limit < 0:
            raise UserError(f"limit is a whole number from 0 up, not {limit!r}.")
        self.workspace = check_settings(settings).workspace
        if len(self.subject) == 1 and is_file(self.subject[0]):
            self.workspace, self.subject = _journal_folder(Path(str(self.subject[0]))), ()
        elif not self.subject and not (self.workspace / FILE).exists() and Path(CONFIG).exists():
            self.workspace = _journal_folder(Path())
        self._settings = {**settings, "workspace": self.workspace}
        self._limit, self._same_ids, self._tasks = limit, same_ids, cache(self._load_tasks)
        self._recorded: list[tuple[str, dict[str, list[str]]]] = []

    def index(self, journal: Journal) -> Page:
        running = [run.number for run in all_runs(journal) if is_running(journal, run)]
        return Page("index", "runs", {"log": read_log(journal), "running": running})

    def page(self, journal: Journal, subject: Sequence[Subject], held_out: bool) -> Page:
        """With no subject, the run in which something last happened.

        A page that has held-out traces is handed over only once that is recorded.
        """
        view = View(held_out, self._limit, self._tasks)
        if len(subject) == 2:
            a, b = subject
            page = comparison_page(journal, a, b, self._same_ids, self._settings, view)
        elif run := run_numbered(journal, number := self.run_of(journal, subject)):
            page = run_page(journal, run, view)
        elif subject:
            have = ", ".join(str(each.number) for each in all_runs(journal)[-20:]) or "none"
            raise UserError(f"{self.workspace} has no run {number or subject[0]}. It has {have}.")
        else:
            page = self.index(journal)
        if sample := page.shows.get("sample"):
            record_undealt(journal, page.name, sample.shown)
        if page.opened and (page.name, page.opened) not in self._recorded:
            record_opening(self.workspace, page.name, page.opened)
            self._recorded.append((page.name, page.opened))
        return page

    def run_of(self, journal: Journal, subject: Sequence[Subject]) -> int | None:
        """A version stands for the run that proved it."""
        name = subject[0] if subject else "last"
        if (version := version_in(name, journal)) is None:
            return last_active_run(journal) if (number := number_in(name)) is None else number
        if version.run is None:
            raise UserError(f"{version.name} is your own text, which no run made. Name a run.")
        return version.run

    def _load_tasks(self) -> dict[str, Task]:
        """A page can do without them."""
        with suppress(UserError):
            return {task.id: task for task in Project(self._settings, with_agent=False).tasks}
        return {}


def _journal_folder(path: Path) -> Path:
    """A workspace, or the results of an experiment's freeze: its calibration, until it runs."""
    for folder in [path] if (path / CONFIG).exists() else [path, path / DEFAULT_WORKSPACE]:
        if (folder / FILE).exists():
            return folder
    if not (path / CONFIG).exists():
        raise UserError(
            f"{path} is no run, version, workspace or experiment. For a file of results, name a "
            "second to compare it with, or `import` it."
        )
    proper, calibration = (read_freeze(path).output(path, each) for each in (False, True))
    return calibration if (calibration / FILE).exists() and not (proper / FILE).exists() else proper
