"""`test`: open the sealed pool."""

from dataclasses import dataclass, replace
from typing import Any, Literal, overload

from skillratchet.api.flow import Start, carry_out
from skillratchet.api.forecast import forecast, learning_budget
from skillratchet.api.plan import Plan, finished_plan
from skillratchet.api.project import Project
from skillratchet.api.resume import resume_notes
from skillratchet.core.errors import UserError
from skillratchet.learning import jobs
from skillratchet.learning.results import Judged
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace.freezing import freeze, frozen_split
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.pools import Pools
from skillratchet.workspace.runs import begin_run, find_run, look_of, passes_of
from skillratchet.workspace.split import FEWEST_TASKS_FOR_TEST
from skillratchet.workspace.versions import Chosen, Version, Versions


@dataclass(frozen=True, kw_only=True)
class _Start(Start):
    pools: Pools
    base: Version
    chosen: Chosen


@overload
def test(tasks: TaskSource, agent: Any, *, dry_run: Literal[True], **settings: Any) -> Plan: ...
@overload
def test(tasks: TaskSource, agent: Any, **settings: Any) -> Judged: ...
def test(
    tasks: TaskSource,
    agent: Any,
    *,
    version: str | None = None,
    candidate: bool = False,
    again: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> Judged | Plan:
    """Compare the current version with the skill that you started from, on the test pool.

    `version` names another version, and `candidate` takes the last candidate.
    """
    project = Project({**settings, "tasks": tasks, "agent": agent})

    def go(journal: Journal, start: _Start) -> Judged:
        return start.stored(Judged) or _go(project, journal, start)

    return carry_out(
        project, lambda journal: _start(project, journal, version, candidate, again), go, dry_run
    )


test.__test__ = False  # type: ignore[attr-defined]  # or pytest collects it from users' modules


def _start(
    project: Project, journal: Journal, version: str | None, candidate: bool, again: bool
) -> _Start:
    versions = Versions(journal)
    chosen = versions.choose(version, candidate)
    base, split = versions.named(chosen.line), frozen_split(journal)
    if chosen.skill == base.skill:
        raise UserError(
            f"{base.name} is the skill that you started from, so there is no gain to test and "
            "the pool stays sealed. `test --candidate` tests an unproven candidate."
        )
    if not split or not (split.ratios["test"] or split.lists["test"]):
        raise UserError(
            f"This workspace has no test pool; below {FEWEST_TASKS_FOR_TEST} tasks that is the "
            "default. For one, learn in a new workspace with --test-ratio 0.2."
        )
    pools = project.pools(split)
    identity = project.identity("test", pools.tasks("test"), base.skill, chosen.skill)
    run = find_run(journal, identity, project.values, again)
    plan = finished_plan(project, "test", resume_notes(journal, run))
    if run is None or run.result is None:
        look, passes = (
            look_of(journal, "test", run.number if run else None),
            passes_of(journal, chosen.run),
        )
        ahead = forecast(project, "test", pools, "test", look, False, passes)
        plan = replace(ahead, notes=[*ahead.notes, *plan.notes])
    return _Start(identity=identity, run=run, plan=plan, pools=pools, base=base, chosen=chosen)


def _go(project: Project, journal: Journal, start: _Start) -> Judged:
    pools, base, name = start.pools, start.base, start.chosen.version
    skill, about = Versions(journal).skill(start.chosen.skill), project.about(base=base.name)
    run = start.run or begin_run(journal, "test", start.identity, about | {"version": name})
    freeze(journal, pools.frozen)
    return project.execute(
        journal,
        run,
        learning_budget(project),
        lambda runner: jobs.test(runner, pools, base, skill, name, start.plan.calls),
    )
