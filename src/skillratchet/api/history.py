"""`log`: the versions with their evidence, and what else happened."""

import os
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from skillratchet.api.resume import spent_on
from skillratchet.api.settings import DEFAULT_WORKSPACE
from skillratchet.core.errors import UserError
from skillratchet.core.text import count_tokens
from skillratchet.learning.history import Log, LoggedApply, LoggedRun, LoggedVersion
from skillratchet.workspace.journal import FILE, Journal, reading
from skillratchet.workspace.lessons import all_lessons
from skillratchet.workspace.runs import RunRecord, all_runs
from skillratchet.workspace.versions import Versions


def log(workspace: str | os.PathLike[str] = DEFAULT_WORKSPACE) -> Log:
    """The workspace's versions, runs and applies. It can be read while a run goes on."""
    if not (Path(workspace) / FILE).exists():
        raise UserError(f"{workspace}: no workspace here yet. `run` or `learn` makes one.")
    with reading(Path(workspace)) as journal:
        versions, runs = Versions(journal), [_run(journal, run) for run in all_runs(journal)]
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
        lessons = all_lessons(journal)
    return Log(current.name if current else None, logged, runs, applies, lessons)


def _run(journal: Journal, run: RunRecord) -> LoggedRun:
    known = {"status": "unfinished", "spend": {}, **run.about, **(run.result or {})}
    known |= known.get("pruned") or {}
    known |= {"id": run.number, "command": run.command, "at": run.at}
    known["status"] = known.get("verdict", known["status"])
    known["look"] = [None, *(r.body["look"] for r in journal.records("look", run=run.number))][-1]
    logged = TypeAdapter(LoggedRun).validate_python(known)
    return logged if run.result else replace(logged, spend=spent_on(journal, run))
