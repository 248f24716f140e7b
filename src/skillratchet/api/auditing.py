"""`audit`: decide which run this call is, then start it, resume it or return its result."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, get_args, overload

from skillratchet.api.audit_plan import AuditPlanner, By
from skillratchet.api.flow import Start, carry_out
from skillratchet.api.forecast import MOST_CALLS, judging_pool
from skillratchet.api.plan import Plan, finished_plan
from skillratchet.api.project import Project
from skillratchet.api.resume import resume_notes, starting_notes
from skillratchet.core.budget import Budget
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.values import Skill
from skillratchet.learning.audit import job
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace.freezing import freeze, frozen_split
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.lessons import all_lessons, write_lesson_files
from skillratchet.workspace.pools import Groups, Pools
from skillratchet.workspace.runs import all_runs, begin_run, find_run, run_numbered
from skillratchet.workspace.seen import note_seen
from skillratchet.workspace.versions import Version, Versions


@dataclass(frozen=True, kw_only=True)
class _Start(Start):
    base: Version | None
    pools: Pools
    groups: Groups
    measuring: str  # equal for runs whose measures can serve each other
    measured: int | None = None
    sections: int | None = None
    budget: Budget = field(default_factory=Budget)


@overload
def audit(tasks: TaskSource, agent: Any, *, dry_run: Literal[True], **settings: Any) -> Plan: ...
@overload
def audit(tasks: TaskSource, agent: Any, **settings: Any) -> job.AuditResult: ...
def audit(
    tasks: TaskSource,
    agent: Any,
    *,
    prune: bool = False,
    by: By | None = None,
    again: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> job.AuditResult | Plan:
    """Measure what each block of the skill does for the agent's score.

    `prune` also proposes a shorter skill, and validates that it is no worse than `margin`.
    `by` is "block" or "section"; by default blocks, if the budget and the tasks can resolve them.
    Other keywords are settings, such as `skill`, `budget` and `workspace`.
    """
    if by not in (None, *get_args(By)):
        raise UserError(f"An audit is by block or by section, not by {by!r}.")
    project = Project({**settings, "tasks": tasks, "agent": agent})

    def go(journal: Journal, start: _Start) -> job.AuditResult:
        base = project.adopt(journal, start.base)
        result = start.stored(job.AuditResult) or _go(project, journal, start, base, prune)
        write_lesson_files(journal)
        return result

    return carry_out(
        project, lambda journal: _start(project, journal, prune, by, again), go, dry_run
    )


def _go(
    project: Project, journal: Journal, start: _Start, base: Version, prune: bool
) -> job.AuditResult:
    about = project.about(
        base=base.name, measured=start.measured, measuring=start.measuring, sections=start.sections
    )
    run = start.run or begin_run(journal, "audit", start.identity, about)
    freeze(journal, start.pools.frozen)
    note_seen(journal)
    selected = (versions := Versions(journal)).is_learned(versions.skill(base.skill))
    settings = project.settings
    work = job.Auditing(
        start.pools,
        start.groups,
        base,
        settings.seed,
        settings.margin,
        prune,
        selected,
        start.measured,
        start.sections,
    )
    return project.execute(journal, run, start.budget, lambda runner: job.audit(runner, work))


def _start(project: Project, journal: Journal, prune: bool, by: By | None, again: bool) -> _Start:
    settings, versions, split = project.settings, Versions(journal), frozen_split(journal)
    base = versions.start_for(project.skill)
    skill = versions.skill(base.skill) if base else project.skill

    def measuring_of(of: str) -> str:
        return project.identity(
            "audit", project.tasks, of, split.number if split else 0, settings.seed, by
        )

    def identity(pruning: bool, of: str = skill.fingerprint) -> str:
        return digest(measuring_of(of), settings.margin, pruning and ["prune", *project.pins])

    measuring = measuring_of(skill.fingerprint)
    run = find_run(journal, identity(prune), project.values, again)
    if prune and run is None and base and base.parent and base.run and not again:
        made_it = run_numbered(journal, base.run)  # the same call, whose pruning was promoted
        same = identity(True, versions.named(base.parent).skill), project.values
        run = made_it if made_it and (made_it.identity, made_it.values) == same else None
    pools, notes = project.pools(split), resume_notes(journal, run)
    groups, plan = _untaught(journal, pools, skill), finished_plan(project, "audit", notes)
    start = _Start(
        identity=identity(prune),
        measuring=measuring,
        run=run,
        plan=plan,
        base=base,
        pools=pools,
        groups=groups,
    )
    if run and run.result is not None:
        return start

    planner = AuditPlanner(
        project, skill, pools, groups, judging_pool(pools, journal, run) if prune else None
    )
    budget, measured = planner.budget, run and run_numbered(journal, run.about["measured"])
    if run is None and not again:
        for earlier in all_runs(journal):
            alike = (earlier.about.get("measuring"), earlier.values) == (measuring, project.values)
            if alike and earlier.result and _is_thorough(earlier.result, groups, budget):
                measured = run_numbered(journal, earlier.about["measured"]) or earlier
    sections = fixed.about["sections"] if (fixed := run or measured) else planner.sections(by)
    plan = planner.plan(sections, measured)
    plan = replace(plan, notes=[*plan.notes, *notes, *starting_notes(project, split, base)])
    number = measured.number if measured else None
    return replace(start, plan=plan, measured=number, sections=sections, budget=budget)


def _is_thorough(result: dict[str, Any], groups: Groups, budget: Budget) -> bool:
    """Whether this budget could add little to what that audit measured."""
    covered = result["tasks"] >= sum(map(len, groups.values()))
    exact = covered and result["method"] == "leave-one-out"
    spend = result["spend"]
    shares = [spend["calls"] / min(budget.calls or MOST_CALLS, MOST_CALLS)]
    shares += [spend["usd"] / budget.usd] if budget.usd else []
    shares += [spend["seconds"] / 60 / budget.minutes] if budget.minutes else []
    return bool(exact or 3 * max(shares) >= 1)


def _untaught(journal: Journal, pools: Pools, skill: Skill) -> Groups:
    """The diagnosis pool without the tasks that a block came from, and may have memorised."""
    sources = {task for each in all_lessons(journal) if each.is_in(skill) for task in each.sources}
    groups = pools.groups["diagnosis"].items()
    others = {name: [task for task in tasks if task.id not in sources] for name, tasks in groups}
    return {name: tasks for name, tasks in others.items() if tasks}
