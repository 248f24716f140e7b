"""`log`: the versions with their evidence, and what else happened."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from skillratchet.api import graph_runs
from skillratchet.api.resume import spent_on
from skillratchet.api.settings import DEFAULT_WORKSPACE
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath
from skillratchet.core.text import count_tokens
from skillratchet.experiments import records
from skillratchet.experiments.verdict import verdict_of
from skillratchet.learning.history import Log, LoggedApply, LoggedRun, LoggedVersion
from skillratchet.workspace.held_out import all_openings
from skillratchet.workspace.journal import FILE, Journal, reading
from skillratchet.workspace.lessons import all_lessons
from skillratchet.workspace.runs import RunRecord, all_runs
from skillratchet.workspace.versions import Versions


def log(workspace: StrPath = DEFAULT_WORKSPACE) -> Log:
    """The workspace's versions, runs and applies. It can be read while a run goes on."""
    if not (Path(workspace) / FILE).exists():
        raise UserError(f"{workspace}: no workspace here yet. `run` or `learn` makes one.")
    with reading(Path(workspace)) as journal:
        return read_log(journal)


def read_log(journal: Journal) -> Log:
    versions, runs = Versions(journal), [logged_run(journal, run) for run in all_runs(journal)]
    current = versions.current()
    logged = [
        LoggedVersion(
            name=each.name,
            parent=each.parent,
            run=each.run,
            at=each.at,
            tokens=count_tokens(versions.skill(each.skill).text),
            evidence=[r.evidence for r in runs if r.version == each.name and r.evidence],
        )
        for each in versions.all().values()
    ]
    applies = [
        LoggedApply(record.body["version"], record.run, record.body["file"], record.at)
        for record in journal.records("apply")
    ]
    lessons, openings = all_lessons(journal), all_openings(journal)
    return Log(current.name if current else None, logged, runs, applies, lessons, openings)


def logged_run(journal: Journal, run: RunRecord) -> LoggedRun:
    known = {"status": "unfinished", "agent": "no agent", "spend": {}, **run.about}
    known |= run.result or _standing(journal, run)
    known |= known.get("pruned") or {}
    known |= {"id": run.number, "command": run.command, "at": run.at}
    known["status"] = known.get("verdict", known["status"])
    known["look"] = [None, *(r.body["look"] for r in journal.records("look", run=run.number))][-1]
    if skill := known.get("skill"):
        names = (each.name for each in Versions(journal).all().values() if each.skill == skill)
        known["skill"] = next(names, f"text {str(skill)[:6]}") if run.command == "run" else None
    logged = TypeAdapter(LoggedRun).validate_python(known)
    return logged if run.result else replace(logged, spend=spent_on(journal, run))


def _standing(journal: Journal, run: RunRecord) -> dict[str, Any]:
    """For the runs whose outcome is worked out from their records."""
    if run.command == graph_runs.COMMAND:
        return {"status": graph_runs.graph_run(journal, run).status}
    if run.command == records.COMMAND:
        verdict = verdict_of(journal, run)
        return {"status": verdict.verdict, "agent": ", ".join(verdict.targets)}
    return {}
