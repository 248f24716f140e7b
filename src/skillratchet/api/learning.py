"""`learn`: start a run, resume it or return its result."""

from typing import Any, Literal, overload

from skillratchet.api.flow import carry_out
from skillratchet.api.forecast import learning_budget
from skillratchet.api.learn_start import LearnStart, Request, decide_start, teaching
from skillratchet.api.plan import Plan
from skillratchet.api.project import Project
from skillratchet.api.rigging import load_skill
from skillratchet.core.errors import UserError
from skillratchet.core.values import Skill
from skillratchet.learning import jobs
from skillratchet.learning.results import LearnResult
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace.freezing import freeze
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.lessons import write_lesson_files
from skillratchet.workspace.runs import (
    all_runs,
    begin_run,
    next_run,
)
from skillratchet.workspace.seen import note_seen
from skillratchet.workspace.versions import Version


@overload
def learn(tasks: TaskSource, agent: Any, *, dry_run: Literal[True], **settings: Any) -> Plan: ...
@overload
def learn(tasks: TaskSource, agent: Any, **settings: Any) -> LearnResult: ...
def learn(
    tasks: TaskSource,
    agent: Any,
    *,
    candidate: Any = None,
    trust_opened: bool = False,
    settle: bool = False,
    again: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> LearnResult | Plan:
    """Learn a better skill from the agent's failures, and test it on tasks that were held out.

    `candidate` validates a skill of your own, and `settle` the last unproven one, with no search.
    `trust_opened` says that your candidate was not written from held-out traces that were shown.
    Other keywords are settings, such as `skill`, `teacher`, `budget` and `workspace`.
    """
    project = Project({**settings, "tasks": tasks, "agent": agent}, with_teacher=True)
    request = Request(_own_candidate(project, candidate), settle, again, trust_opened)

    def go(journal: Journal, start: LearnStart) -> LearnResult:
        base = project.adopt(journal, start.base)
        result = start.stored(LearnResult) or _go(project, journal, start, base, request.candidate)
        write_lesson_files(journal)
        return result

    return carry_out(project, lambda journal: decide_start(project, journal, request), go, dry_run)


def _go(
    project: Project, journal: Journal, start: LearnStart, base: Version, candidate: Skill | None
) -> LearnResult:
    about = project.about(base=base.name, settles=start.settles, scope=_scope(project, journal))
    about |= {"teaching": teaching(project), "follows": start.follows}
    about |= {"split": start.pools.frozen.number}
    run = start.run or begin_run(journal, "learn", start.identity, about)
    freeze(journal, start.pools.frozen)
    note_seen(journal)
    assert project.teacher is not None
    job = jobs.Learning(
        start.pools,
        base,
        project.teacher,
        start.max_tokens,
        project.settings.seed,
        start.plan.look_calls,
        candidate,
        start.settles,
        start.follows,
        start.baseline,
    )
    budget = learning_budget(project)
    return project.execute(journal, run, budget, lambda runner: jobs.learn(runner, job))


def _scope(project: Project, journal: Journal) -> int:
    """A run shares the rollouts of an unfinished one, so a mended teacher does not pay twice."""
    runs = all_runs(journal)
    last = next((run for run in reversed(runs) if run.command == "learn"), None)
    if last and last.result is None and last.about["constants"] == project.constants:
        return int(last.about["scope"])
    return next_run(journal)


def _own_candidate(project: Project, given: Any) -> Skill | None:
    if given is None:
        return None
    skill, names = load_skill(given)[0], list(project.skill.files)
    if len(skill.files) == len(names) == 1:
        return Skill.of({names[0]: skill.text})
    if list(skill.files) != names:
        raise UserError(f"The candidate must have the skill's files: {', '.join(names)}.")
    return skill
