"""`import`: make a file of results a run of this workspace."""

import os
from dataclasses import asdict, replace
from typing import Any

from pydantic import TypeAdapter

from skillratchet.api.project import Project
from skillratchet.api.resume import spent_on
from skillratchet.api.rigging import load_skill
from skillratchet.api.settings import check_settings
from skillratchet.api.sources import scored_now
from skillratchet.core.errors import Stopped
from skillratchet.core.files import StrPath
from skillratchet.core.identity import digest
from skillratchet.core.secrets import Redactor
from skillratchet.core.values import Score, Skill
from skillratchet.results.files import read_results
from skillratchet.results.imported import Imported, overall_score
from skillratchet.results.predictions import Prediction, with_scores, with_tasks
from skillratchet.results.values import Results
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace.journal import Journal, writing
from skillratchet.workspace.left_out import left_out
from skillratchet.workspace.results import save_results
from skillratchet.workspace.runs import RunRecord, begin_run, end_run, find_run
from skillratchet.workspace.versions import Versions


def import_run(file: StrPath, tasks: TaskSource | None = None, **settings: Any) -> Imported:
    """Record another tool's results, or score bare predictions against the `tasks`.

    `skill` is the one that the results were made with. Other keywords are settings.
    """
    checked, results, project = check_settings(settings), read_results(file), None
    if tasks is not None:
        project = Project({**settings, "tasks": tasks}, with_agent=False)
        results = with_tasks(results, project.tasks)
    if project is None or project.scorer.instant:
        results = scored_now(results, project)
    elif not results.scored:
        project.prepare()
    with writing(checked.workspace, "import") as journal:
        done = record_import(journal, results, load_skill(checked.skill)[0], project)
    return replace(done, workspace=str(checked.workspace.resolve()))


def record_import(
    journal: Journal, results: Results, skill: Skill, project: Project | None
) -> Imported:
    results = replace(results, skill=skill.fingerprint if skill.text else None)
    if project and Versions(journal).is_learned(skill):
        results = replace(results, left_out=left_out(journal, project.tasks, skill))
    scorer = project and not results.scored and project.identity("import", project.tasks)
    identity = digest("import", results.rows, results.retries, results.skill, scorer)
    run = find_run(journal, identity, project.values if project else "", again=False)
    if run and run.result is not None:
        return TypeAdapter(Imported).validate_python(run.result | {"reused": True})
    name = Redactor()(os.path.basename(results.name.partition("#")[0]))  # noqa: PTH119
    run = run or begin_run(journal, "import", identity, {"agent": name, "skill": results.skill})
    outcome: dict[str, Any]
    try:
        if project and not results.scored:
            results = with_scores(
                results, project.tasks, lambda due: _score(project, journal, run, due)
            )
        outcome = overall_score(results)
    except Stopped as stop:
        outcome = {"status": "incomplete", "reason": str(stop)}
    given = {row.id for row in results.rows}
    imported = Imported(
        **outcome,
        id=run.number,
        source=name,
        rows=len(results.rows) + results.retries,
        retries=results.retries,
        unanswered=results.unanswered,
        missing=[task.id for task in project.tasks if task.id not in given] if project else [],
        notes=results.notes,
        spend=spent_on(journal, run),
    )
    if imported.status == "done":
        save_results(journal, run.number, replace(results, name=f"run {run.number}", notes=[]))
        end_run(journal, run.number, asdict(imported))
    return imported


def _score(
    project: Project, journal: Journal, run: RunRecord, due: list[Prediction]
) -> list[Score]:
    jobs = [(task, Skill(output)) for task, output in due]
    budget = replace(project.settings.budget, calls=None, usd=project.usd)
    rollouts = project.execute(journal, run, budget, lambda runner: runner.rollouts(jobs))
    return [Score(each.score, each.feedback, not each.failure) for each in rollouts]
