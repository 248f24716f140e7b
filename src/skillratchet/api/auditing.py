"""`audit`: decide which run this call is, then start it, resume it or return its result."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, overload

from skillratchet.api.flow import Start, carry_out
from skillratchet.api.forecast import (
    MOST_CALLS,
    check_groups,
    check_pins,
    judging_pool,
    learning_budget,
    pools_note,
    tilt_notes,
)
from skillratchet.api.plan import Plan, calls_paid_for, finished_plan, make_plan, usd_a_call
from skillratchet.api.project import Project
from skillratchet.api.resume import resume_notes, starting_notes
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.text import count
from skillratchet.core.values import Budget, Skill
from skillratchet.evidence.power import fewest_groups, groups_for_margin, look_alpha
from skillratchet.learning.allowance import validation_calls
from skillratchet.learning.audit import job
from skillratchet.learning.audit.bench import audited_blocks, block_alpha
from skillratchet.learning.audit.design import calls_for_one_out, fewest_calls, resolution
from skillratchet.learning.look import affordable
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace.freezing import freeze, frozen_split
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.lessons import all_lessons, write_lesson_files
from skillratchet.workspace.pools import Groups, Pools
from skillratchet.workspace.runs import all_runs, begin_run, find_run, run_numbered
from skillratchet.workspace.seen import note_seen
from skillratchet.workspace.versions import Version, Versions

MOST_BLOCKS = 300


@dataclass(frozen=True, kw_only=True)
class _Start(Start):
    base: Version | None
    pools: Pools
    groups: Groups
    measuring: str  # equal for runs whose measures can serve each other
    measured: int | None = None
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
    again: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> job.AuditResult | Plan:
    """Measure what each block of the skill does for the agent's score.

    `prune` also proposes a shorter skill, and validates that it is no worse than `margin`.
    Other keywords are settings, such as `skill`, `budget` and `workspace`.
    """
    project = Project({**settings, "tasks": tasks, "agent": agent})

    def go(journal: Journal, start: _Start) -> job.AuditResult:
        base = project.adopt(journal, start.base)
        result = start.stored(job.AuditResult) or _go(project, journal, start, base, prune)
        write_lesson_files(journal)
        return result

    return carry_out(project, lambda journal: _start(project, journal, prune, again), go, dry_run)


def _go(
    project: Project, journal: Journal, start: _Start, base: Version, prune: bool
) -> job.AuditResult:
    about = project.about(base=base.name, measured=start.measured, measuring=start.measuring)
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
    )
    return project.execute(journal, run, start.budget, lambda runner: job.audit(runner, work))


def _start(project: Project, journal: Journal, prune: bool, again: bool) -> _Start:
    settings, versions, split = project.settings, Versions(journal), frozen_split(journal)
    base = versions.start_for(project.skill)
    skill = versions.skill(base.skill) if base else project.skill

    def measuring_of(of: str) -> str:
        return project.identity(
            "audit", project.tasks, of, split.number if split else 0, settings.seed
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

    budget, measured = (
        _budget(project, skill, groups, prune),
        run.about["measured"] if run else None,
    )
    if run is None and not again:
        for earlier in all_runs(journal):
            alike = (earlier.about.get("measuring"), earlier.values) == (measuring, project.values)
            if alike and earlier.result and _is_thorough(earlier.result, groups, budget):
                measured = earlier.about["measured"] or earlier.number
    look = judging_pool(pools, journal, run) if prune else None
    plan = _forecast(project, skill, pools, groups, budget, look, measured)
    plan = replace(plan, notes=[*plan.notes, *notes, *starting_notes(project, split, base)])
    return replace(start, plan=plan, measured=measured, budget=budget)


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


def _budget(project: Project, skill: Skill, groups: Groups, prune: bool) -> Budget:
    budget = learning_budget(project)
    if project.settings.budget != Budget():
        return budget
    exact = calls_for_one_out(len(audited_blocks(skill)), sum(map(len, groups.values())))
    return replace(
        budget,
        calls=min(max(budget.calls or 0, 2 * exact if prune else exact + exact // 20), MOST_CALLS),
    )


def _forecast(
    project: Project,
    skill: Skill,
    pools: Pools,
    groups: Groups,
    budget: Budget,
    look: tuple[str, int] | None,
    measured: int | None,
) -> Plan:
    blocks, tasks = len(audited_blocks(skill)), sum(map(len, groups.values()))
    if not blocks:
        raise UserError("The skill has no block that can be left out. Name one with --skill.")
    if blocks > MOST_BLOCKS:
        raise UserError(
            f"The skill has {blocks:,} blocks, and the limit is {MOST_BLOCKS}. Freeze some."
        )
    if len(groups) < (needed := fewest_groups(block_alpha(blocks))):
        raise UserError(
            f"Nothing can be measured: the diagnosis pool has {count(len(groups), 'group')}, and "
            f"{count(blocks, 'block')} need {needed}. Add tasks."
        )
    each = usd_a_call(project, project.tasks)
    calls = calls_paid_for(project, budget.calls or 0, each)
    notes, measuring = [pools_note(pools)], calls
    if look:
        check_pins(pools, calls)
        kept = validation_calls(calls, pools.judging_tasks, steady=False)
        notes += tilt_notes(pools, look[0])
        if look[0] == pools.frozen.proving_pool:
            notes.append(_margin_note(project, pools, *look, kept))
        measuring = int((calls - kept) * (1 - job.SHARE_TO_CHECK))
    if measured:
        notes.append(f"The blocks' effects are those of run {measured}.")
    elif measuring < (least := fewest_calls(blocks)):
        raise UserError(
            f"Nothing can be measured on this budget: it leaves {count(measuring, 'call')} for "
            f"{count(blocks, 'block')}, which need {least:,}. Raise the budget."
        )
    else:
        notes.append(
            f"With up to {count(calls, 'call')}, each of {count(blocks, 'block')} is measured to "
            f"about ±{100 * resolution(blocks, tasks, measuring):.0f} points."
        )
    if project.settings.budget.minutes or (each is None and project.settings.budget.usd):
        notes.append("The cap on dollars or minutes may allow fewer calls, and so measure less.")
    plan = make_plan(project, "audit", calls, each, notes)
    return replace(plan, pools={name: len(pools.tasks(name)) for name in pools.groups})


def _margin_note(project: Project, pools: Pools, pool: str, look: int, calls: int) -> str:
    check_groups(pools, pool, look)
    groups, alpha, margin = pools.groups[pool], look_alpha(look), project.settings.margin
    sizes = [len(groups[name]) for name in affordable(groups, calls, 1)[0]]
    if len(sizes) < fewest_groups(alpha):
        raise UserError(f"The budget has too little for the {pool} pool. Raise the budget.")
    tasks = count(sum(sizes), f"{pool} task")
    note = f"Look {look} at {tasks} tests a margin of {100 * margin:g} points."
    if len(sizes) < (needed := groups_for_margin(margin, alpha)):
        note += (
            f" Unless pruning also gains, that takes {needed:,} groups, and it has {len(sizes):,}: "
            f"{'raise the budget' if len(groups) >= needed else 'add tasks'} or widen --margin."
        )
    return note
