"""What names a set of results: a run, a version or a file."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from skillratchet.api.project import Project
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath
from skillratchet.core.text import without_thinking
from skillratchet.results.imported import Imported
from skillratchet.results.predictions import with_scores
from skillratchet.results.tools import own_json
from skillratchet.results.values import Results
from skillratchet.runner.scoring_run import Run
from skillratchet.tasks.scorers.matching import Matching
from skillratchet.workspace.journal import Journal, reading
from skillratchet.workspace.results import stored_results
from skillratchet.workspace.runs import all_runs, run_numbered
from skillratchet.workspace.versions import Version, Versions

Source = Run | Imported | int | StrPath
_RUN = re.compile(r"(?:run[ :-]?|r)?(\d{1,9})|last|latest", re.IGNORECASE)
_VERSION = re.compile(r"v\d+", re.IGNORECASE)
_SCORING = ("run", "import")


def is_file(source: Any) -> bool:
    if not isinstance(source, Run | Imported | int | str | os.PathLike):
        raise UserError(f"Results are a run, a version or a file, not {type(source).__name__}.")
    if not isinstance(source, str):
        return isinstance(source, os.PathLike)
    return not (_RUN.fullmatch(source) or _VERSION.fullmatch(source))


def from_workspace(source: Source, journal: Journal, traces: bool = True) -> Results:
    if isinstance(source, Run):
        return own_json.results(f"run {source.id}", vars(source), traces)
    if isinstance(source, Imported) and Path(source.workspace) != journal.folder.resolve():
        with reading(Path(source.workspace)) as its_own:
            return replace(from_workspace(source.id, its_own, traces), run=None)
    if version := version_in(source, journal):
        return _last_run_of(version, journal, traces)
    number = number_in(source.id if isinstance(source, Imported) else source)
    scoring = [run.number for run in all_runs(journal) if run.command in _SCORING]
    run = run_numbered(journal, max(scoring, default=0) if number is None else number)
    if run is None:
        have = f"It has: {', '.join(map(str, scoring[-20:]))}." if scoring else ""
        raise UserError(
            f"{journal.folder} has no run {'yet' if number is None else number}. {have}".strip()
        )
    if run.command not in _SCORING:
        raise UserError(f"Run {run.number} is of `{run.command}`. Name one of `run` or `import`.")
    if (found := stored_results(journal, run.number, traces=traces)) is None:
        raise UserError(f"Run {run.number} is not finished. The same `{run.command}` goes on.")
    return found


def two_versions(a: Source, b: Source, journal: Journal) -> list[Results] | None:
    """The latest results of both by one agent and scorer: a look, or a run of each."""
    if not ((one := version_in(a, journal)) and (other := version_in(b, journal))):
        return None
    by_setup: dict[str, dict[str | None, Results]] = defaultdict(dict)
    stored = partial(stored_results, journal, traces=False)
    for run in reversed(all_runs(journal)):
        if run.command == "run":
            found = by_setup[run.about["setup"] + run.about["constants"]]
            if run.about["skill"] in {one.skill, other.skill} - found.keys():
                found |= {r.skill: r for r in [stored(run.number)] if r}
        else:
            arms = (stored(run.number, arm) for arm in ("before", "after"))
            found = {arm.skill: arm for arm in arms if arm}
        if found.keys() >= {one.skill, other.skill}:
            pair = [(version.name, found[version.skill]) for version in (one, other)]
            return [replace(each, name=f"{name} (run {each.run})") for name, each in pair]
    raise UserError(
        f"No agent here has results for both {one.name} and {other.name}. "
        f"`skillratchet run {one.name}` and `skillratchet run {other.name}` make them."
    )


def scored_now(results: Results, project: Project | None) -> Results:
    """Bare predictions, scored where that costs nothing."""
    if results.scored:
        return results
    if project is None:
        raise UserError(
            f"{results.name} has predictions and no scores. To score them, pass --tasks."
        )
    if not isinstance(scorer := project.scorer, Matching):
        raise UserError(
            f"{results.name} has no scores, and those of {scorer.name} are worth keeping. "
            "`import` the file, and name its run."
        )
    return with_scores(
        results,
        project.tasks,
        lambda due: [scorer.grade(task, without_thinking(output)) for task, output in due],
    )


def number_in(name: object) -> int | None:
    """Of a run. None for the last."""
    found = re.search(r"-?\d+" if isinstance(name, int) else r"\d+", str(name))
    return int(found[0]) if found else None


def version_in(source: Source, journal: Journal) -> Version | None:
    named = isinstance(source, str) and _VERSION.fullmatch(source)
    return Versions(journal).named(str(source)) if named else None


def _last_run_of(version: Version, journal: Journal, traces: bool) -> Results:
    for run in reversed(all_runs(journal)):
        fits = run.command == "run" and run.about["skill"] == version.skill
        if fits and (found := stored_results(journal, run.number, traces=traces)):
            return replace(found, name=f"{version.name} (run {run.number})")
    raise UserError(
        f"{version.name} has no results yet. `skillratchet run {version.name}` makes them."
    )
