"""`run`: score a skill on the tasks."""

from dataclasses import asdict, replace
from typing import Any, Literal, overload

from skillratchet.api.plan import Plan, make_plan, usd_a_call
from skillratchet.api.project import Project
from skillratchet.api.resume import resume_notes, spent_on
from skillratchet.core.errors import UserError
from skillratchet.core.text import count
from skillratchet.core.values import Spend, Task
from skillratchet.runner.scoring_run import Run, score_tasks
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace.journal import reading, writing
from skillratchet.workspace.pools import Split, frozen_split, ids_in
from skillratchet.workspace.runs import begin_run, end_run, find_run
from skillratchet.workspace.versions import Versions


@overload
def run(tasks: TaskSource, agent: Any, *, dry_run: Literal[True], **settings: Any) -> Plan: ...
@overload
def run(tasks: TaskSource, agent: Any, **settings: Any) -> Run: ...
def run(
    tasks: TaskSource,
    agent: Any,
    *,
    version: str | None = None,
    again: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> Run | Plan:
    """Run the agent once on each task, with `skill` or a stored `version`, and score it.

    Other keywords are settings, such as `skill`, `scorer`, `budget` and `workspace`.
    """
    project = Project({**settings, "tasks": tasks, "agent": agent})
    folder = project.settings.workspace
    with reading(folder) as journal:
        versions = Versions(journal)
        skill = versions.skill(versions.named(version).skill) if version else project.skill
        split = frozen_split(journal)
        chosen = _outside_test_pool(project, split)
        learned = any(each.skill == skill.fingerprint for each in versions.candidates())
        selected = learned and bool(ids_in(split, chosen, "diagnosis"))
        identity = project.identity("run", chosen, skill.fingerprint)
        earlier = find_run(journal, identity, project.values, again)
        finished = earlier is not None and earlier.result is not None
        calls = 0 if finished else max(len(chosen) - spent_on(journal, earlier).rollouts, 0)
        calls = min(calls, project.settings.budget.calls or calls)
        plan = make_plan(
            project, "run", calls, usd_a_call(project, chosen), resume_notes(journal, earlier)
        )
    if dry_run:
        return plan
    if not finished:
        project.prepare()
    pool = "all" if len(chosen) == len(project.tasks) else "diagnosis and validation"
    with writing(folder, "run") as journal:
        project.announce(plan.notes)
        about = project.about(tasks=len(chosen), skill=skill.fingerprint)
        record = find_run(journal, identity, project.values, again) or begin_run(
            journal, "run", identity, about
        )
        budget = replace(project.settings.budget, usd=project.usd)
        result = project.execute(
            journal, record, budget, lambda runner: score_tasks(runner, chosen, skill, pool)
        )
        result = replace(result, selected=selected)
        if record.result is not None:
            return replace(result, spend=Spend(**record.result["spend"]), reused=True)
        if result.status == "done":
            end_run(journal, record.number, asdict(replace(result, rollouts=[])))
    return result


def _outside_test_pool(project: Project, split: Split) -> list[Task]:
    sealed = ids_in(split, project.tasks, "test")
    if len(sealed) == len(project.tasks):
        raise UserError("All these tasks are in the sealed test pool. `test` opens it.")
    if sealed:
        project.notes.append(f"The sealed test pool is left out: {count(len(sealed), 'task')}.")
    return [task for task in project.tasks if task.id not in sealed]
