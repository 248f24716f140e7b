"""`test`: open the sealed pool."""

from dataclasses import replace
from typing import Any, Literal, overload

from pydantic import TypeAdapter

from skillratchet.api.forecast import forecast, learning_budget
from skillratchet.api.plan import Plan, make_plan
from skillratchet.api.project import Project
from skillratchet.api.resume import resume_notes
from skillratchet.core.errors import UserError
from skillratchet.learning import jobs
from skillratchet.learning.results import Judged
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace.journal import Journal, reading, writing
from skillratchet.workspace.pools import Pools, freeze, frozen_split, make_pools
from skillratchet.workspace.runs import begin_run, find_run, look_of, passes_of
from skillratchet.workspace.split import FEWEST_TASKS_FOR_TEST, Ratios
from skillratchet.workspace.versions import Versions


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
    with reading(project.settings.workspace) as journal:
        versions = Versions(journal)
        chosen = versions.choose(version, candidate)
        base, skill = versions.named(chosen.line), versions.skill(chosen.skill)
        if chosen.skill == base.skill:
            raise UserError(
                f"{base.name} is the skill that you started from, so there is no gain to test and "
                "the pool stays sealed. `test --candidate` tests an unproven candidate."
            )
        pools = _pools(project, journal)
        identity = project.identity("test", pools.tasks("test"), base.skill, chosen.skill)
        run = find_run(journal, identity, project.values, again)
        notes = resume_notes(journal, run)
        passes = passes_of(journal, chosen.run)
        plan = replace(make_plan(project, "test", 0, 0.0), notes=notes)
        if run is None or run.result is None:
            plan = forecast(project, pools, "test", look_of(journal, "test", run), False, passes)
            plan = replace(plan, notes=[*plan.notes, *notes])
    if dry_run:
        return plan
    if run and run.result is not None:
        project.announce(plan.notes)
        return replace(TypeAdapter(Judged).validate_python(run.result), reused=True)
    project.prepare()
    with writing(project.settings.workspace, "test") as journal:
        project.announce(plan.notes)
        about = project.about(base=base.name, version=chosen.version)
        run = find_run(journal, identity, project.values, again=run is None) or begin_run(
            journal, "test", identity, about
        )
        freeze(journal, pools := _pools(project, journal))
        return project.execute(
            journal,
            run,
            learning_budget(project),
            lambda runner: jobs.test(runner, pools, base, skill, chosen.version, plan.calls),
        )


test.__test__ = False  # type: ignore[attr-defined]  # or pytest collects it from users' modules


def _pools(project: Project, journal: Journal) -> Pools:
    split = frozen_split(journal)
    if not split or not split["ratios"]["test"]:
        raise UserError(
            f"This workspace has no test pool; below {FEWEST_TASKS_FOR_TEST} tasks that is the "
            "default. For one, learn in a new workspace with --test-ratio 0.2."
        )
    return make_pools(split, project.tasks, Ratios(**split["ratios"]), split["seed"])
