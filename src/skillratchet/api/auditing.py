"""`audit`: decide which run this call is, then start it, resume it or return its result."""

from dataclasses import dataclass, replace
from typing import Any, Literal, overload

from pydantic import TypeAdapter

from skillratchet.api.forecast import (
    MOST_CALLS,
    check_groups,
    check_pins,
    learning_budget,
    pools_note,
)
from skillratchet.api.plan import Plan, make_plan, usd_a_call
from skillratchet.api.project import Project
from skillratchet.api.resume import resume_notes, starting_notes
from skillratchet.core.errors import UserError
from skillratchet.core.text import count
from skillratchet.core.values import Budget, Skill
from skillratchet.evidence.power import fewest_groups, groups_for_margin, look_alpha
from skillratchet.learning.allowance import validation_calls
from skillratchet.learning.audit import job
from skillratchet.learning.audit.bench import audited_blocks, block_alpha
from skillratchet.learning.audit.design import calls_for_one_out, fewest_calls, resolution
from skillratchet.learning.look import affordable
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace.journal import Journal, reading, writing
from skillratchet.workspace.lessons import all_lessons, write_lesson_files
from skillratchet.workspace.pools import Groups, Pools, freeze, frozen_split, make_pools
from skillratchet.workspace.runs import RunRecord, all_runs, begin_run, find_run, look_of
from skillratchet.workspace.split import default_ratios
from skillratchet.workspace.versions import Version, Versions

MOST_BLOCKS = 300


@dataclass(frozen=True)
class _Start:
    identity: str
    run: RunRecord | None
    base: Version | None
    measured: int | None
    pools: Pools
    groups: Groups
    budget: Budget
    plan: Plan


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
    with reading(project.settings.workspace) as journal:
        start = _start(project, journal, prune, again)
    if dry_run:
        return start.plan
    if start.run is None or start.run.result is None:
        project.prepare()
    with writing(project.settings.workspace, "audit") as journal:
        start = _start(project, journal, prune, again)  # again, now that nobody else can write
        project.announce(start.plan.notes)
        base = project.adopt(journal, start.base)
        if start.run and start.run.result is not None:
            stored = TypeAdapter(job.AuditResult).validate_python(start.run.result)
            result = replace(stored, reused=True)
        else:
            result = _go(project, journal, start, base, prune)
        write_lesson_files(journal)
    return result


def _go(
    project: Project, journal: Journal, start: _Start, base: Version, prune: bool
) -> job.AuditResult:
    about = project.about(base=base.name, measured=start.measured)
    run = start.run or begin_run(journal, "audit", start.identity, about)
    freeze(journal, start.pools)
    selected = any(each.skill == base.skill for each in Versions(journal).candidates())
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

    def identity(pruning: bool, of: str = skill.fingerprint) -> str:
        asked = settings.seed, settings.margin, pruning and ["prune", *project.pins]
        return project.identity("audit", project.tasks, of, *asked)

    run = find_run(journal, identity(prune), project.values, again)
    if prune and run is None and base and base.parent and base.run and not again:
        made_it = all_runs(journal)[base.run - 1]  # the same call, whose pruning was promoted
        same = identity(True, versions.named(base.parent).skill), project.values
        run = made_it if (made_it.identity, made_it.values) == same else None
    ratios = default_ratios(len(project.tasks), settings.test_ratio, settings.val_ratio)
    pools = make_pools(split, project.tasks, ratios, settings.seed)
    groups, notes = _untaught(journal, pools, skill), resume_notes(journal, run)
    if run and run.result is not None:
        plan = replace(make_plan(project, "audit", 0, 0.0), notes=notes)
        return _Start(run.identity, run, base, None, pools, groups, Budget(), plan)

    budget, measured = (
        _budget(project, skill, groups, prune),
        run.about["measured"] if run else None,
    )
    if prune and run is None and not again:
        plain = find_run(journal, identity(False), project.values, again=False)
        if plain and plain.result and _is_thorough(plain.result, groups, budget):
            measured = plain.number
    look = look_of(journal, "validation", run) if prune else None
    plan = _forecast(project, skill, pools, groups, budget, look, measured)
    plan = replace(plan, notes=[*plan.notes, *notes, *starting_notes(project, split, base)])
    return _Start(identity(prune), run, base, measured, pools, groups, budget, plan)


def _is_thorough(result: dict[str, Any], groups: Groups, budget: Budget) -> bool:
    """Whether this budget could add little to what that audit measured."""
    covered = result["tasks"] >= sum(map(len, groups.values()))
    exact = covered and result["method"] == "leave-one-out"
    return bool(exact or 3 * result["spend"]["calls"] >= min(budget.calls or 0, MOST_CALLS))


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
    look: int | None,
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
    each, calls = usd_a_call(project, project.tasks), budget.calls or 0
    calls = int(min(calls, project.usd / each if each and project.usd else calls))
    notes, measuring = [pools_note(pools)], calls
    if look:
        check_pins(pools, calls)
        kept = validation_calls(calls, len(pools.tasks("validation")), steady=False)
        notes.append(_margin_note(project, pools, look, kept))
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


def _margin_note(project: Project, pools: Pools, look: int, calls: int) -> str:
    check_groups(pools, "validation", look)
    groups, alpha, margin = pools.groups["validation"], look_alpha(look), project.settings.margin
    sizes = [len(groups[name]) for name in affordable(groups, calls, 1)[0]]
    if len(sizes) < fewest_groups(alpha):
        raise UserError("The budget has too little for the validation pool. Raise the budget.")
    tasks = count(sum(sizes), "validation task")
    note = f"Look {look} at {tasks} tests a margin of {100 * margin:g} points."
    if len(sizes) < (needed := groups_for_margin(margin, alpha)):
        note += (
            f" Unless pruning also gains, that takes {needed:,} groups, and it has {len(sizes):,}: "
            f"{'raise the budget' if len(groups) >= needed else 'add tasks'} or widen --margin."
        )
    return note
