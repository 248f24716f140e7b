"""`run`: score a skill on the tasks."""

from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any, Literal, overload

from skillratchet.api.flow import Start, carry_out
from skillratchet.api.plan import Plan, make_plan, usd_a_call
from skillratchet.api.project import Project
from skillratchet.api.resume import resume_notes, spent_on
from skillratchet.core.budget import Spend
from skillratchet.core.errors import UserError
from skillratchet.core.text import count
from skillratchet.core.values import Skill, Task
from skillratchet.results.tools import own_json
from skillratchet.results.values import ResultRow
from skillratchet.runner.runner import Runner
from skillratchet.runner.scoring_run import Run, score_tasks
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace.freezing import frozen_split
from skillratchet.workspace.held_out import held_out_tasks, record_opening
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.left_out import LEARNED, SEALED, left_out
from skillratchet.workspace.pools import Split, check_unchanged
from skillratchet.workspace.results import save_results
from skillratchet.workspace.runs import begin_run, end_run, find_run
from skillratchet.workspace.versions import Versions


@dataclass(frozen=True, kw_only=True)
class _Start(Start):
    tasks: list[Task]
    skill: Skill
    split: Split | None
    left_out: dict[str, list[str]]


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
    held_out: bool | None = None,
    dry_run: bool = False,
    **settings: Any,
) -> Run | Plan:
    """Run the agent once on each task, with `skill` or a stored `version`, and score it.

    `held_out` is for a result that is shown: False leaves out the texts of validation tasks, and
    True records that they were opened. Other keywords are settings, such as `skill` and `budget`.
    """
    project = Project({**settings, "tasks": tasks, "agent": agent})
    return carry_out(
        project,
        lambda journal: _start(project, journal, version, again),
        lambda journal, start: _shown(_go(project, journal, start), journal, start, held_out),
        dry_run,
    )


def _start(project: Project, journal: Journal, version: str | None, again: bool) -> _Start:
    versions, split = Versions(journal), frozen_split(journal)
    skill = versions.skill(versions.named(version).skill) if version else project.skill
    if split and split.number:
        check_unchanged(split, project.tasks, all_of_them=False)
    omitted = left_out(journal, project.tasks, skill)
    sealed = set(omitted.get(SEALED, ()))
    if not (tasks := [task for task in project.tasks if task.id not in sealed]):
        raise UserError("All these tasks are in the sealed test pool. `test` opens it.")
    identity = project.identity("run", tasks, skill.fingerprint)
    run = find_run(journal, identity, project.values, again)
    notes = [f"The sealed test pool is left out: {count(len(sealed), 'task')}."] * bool(sealed)
    spend = None if run and run.result else spent_on(journal, run)
    notes += resume_notes(journal, run, spend)
    calls = max(len(tasks) - spend.rollouts, 0) if spend else 0
    calls = min(calls, project.settings.budget.calls or calls)
    plan = make_plan(project, "run", calls, usd_a_call(project, tasks), notes)
    return _Start(
        identity=identity,
        run=run,
        plan=plan,
        tasks=tasks,
        skill=skill,
        split=split,
        left_out=omitted,
    )


def _shown(result: Run, journal: Journal, start: _Start, held_out: bool | None) -> Run:
    result = replace(result, workspace=str(journal.folder.resolve()))
    rows = (ResultRow.of(each, traced=False) for each in result.rollouts)
    if held_out is None or not (pools := held_out_tasks(rows, start.split)):
        return result
    if held_out:
        record_opening(journal.folder, f"run {result.id}", pools)
        return result
    hidden, blank = set(chain(*pools.values())), dict.fromkeys(("output", "feedback", "trace"), "")
    shown = [r.changed(**blank) if r.task_id in hidden else r for r in result.rollouts]
    return replace(result, rollouts=shown, withheld=len(hidden))


def _go(project: Project, journal: Journal, start: _Start) -> Run:
    tasks, skill = start.tasks, start.skill
    about = project.about(tasks=len(tasks), skill=skill.fingerprint)
    run = start.run or begin_run(journal, "run", start.identity, about)
    pool = "diagnosis and validation" if SEALED in start.left_out else "all"

    async def job(runner: Runner) -> Run:
        runner.alarm.sealed = start.split is not None
        return await score_tasks(runner, tasks, skill, pool)

    result = project.execute(journal, run, project.budget, job)
    result = replace(result, selected=LEARNED in start.left_out, left_out=start.left_out)
    if run.result is not None:
        return replace(result, spend=Spend(**run.result["spend"]), reused=True)
    if result.status == "done":
        found = own_json.results(f"run {run.number}", vars(result), traces=False)
        found = replace(found, skill=skill.fingerprint, setup=project.setup)
        save_results(journal, run.number, found, traces=(each.trace for each in result.rollouts))
        end_run(journal, run.number, asdict(replace(result, rollouts=[], left_out={})))
    return result
