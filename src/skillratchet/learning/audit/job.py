"""`audit`, from a begun run to its recorded result."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from pydantic import TypeAdapter

from skillratchet.core.budget import Spend
from skillratchet.core.errors import BudgetSpent, Stopped
from skillratchet.core.text import count, count_tokens
from skillratchet.core.values import Skill
from skillratchet.evidence.costs import main_cost
from skillratchet.evidence.power import groups_for_margin, look_alpha
from skillratchet.learning import lessons
from skillratchet.learning.allowance import Allowance
from skillratchet.learning.audit.bench import Bench
from skillratchet.learning.audit.design import Design, fewest_calls
from skillratchet.learning.audit.measures import BlockEffect, Measures, measures
from skillratchet.learning.audit.parts import audited_parts
from skillratchet.learning.audit.prune import PruningBench, shorter_skill
from skillratchet.learning.pins import pinned_tasks
from skillratchet.learning.promotion import Contest, judge, no_contest, promote
from skillratchet.learning.results import Judged
from skillratchet.runner.runner import Runner
from skillratchet.skills.diff import skill_diff
from skillratchet.workspace.pools import Groups, Pools
from skillratchet.workspace.runs import end_run, look_of
from skillratchet.workspace.versions import Version, Versions

_MEASURES = TypeAdapter(Measures)
SHARE_TO_CHECK = 0.25  # of the calls before validation, for checking the shorter skill


@dataclass(frozen=True)
class Auditing:
    """`groups` are of the diagnosis pool. `measured` is a run whose measures are used again."""

    pools: Pools
    groups: Groups
    base: Version
    seed: int
    margin: float
    prune: bool
    selected: bool
    measured: int | None
    sections: int | None  # the most, in an audit by section


@dataclass(frozen=True, kw_only=True)
class Pruned(Judged):
    """Here `proven` means that the candidate is worse by less than `margin`, if at all."""

    candidate: Skill = field(repr=False)
    diff: str = field(repr=False)
    margin: float
    tokens_before: int
    tokens_after: int
    cheaper: bool  # by the first of dollars, tokens, turns and seconds that is known


@dataclass(frozen=True, kw_only=True)
class AuditResult:
    id: int
    status: Literal["done", "incomplete"]
    reason: str = ""
    base: str
    blocks: list[BlockEffect]
    by: Literal["block", "section"] = "block"
    method: str | None = None
    pool: str = "diagnosis"
    tasks: int = 0
    groups: int = 0
    margin: float
    selected: bool  # the skill was learned on some of these tasks
    pruned: Pruned | None = None
    retired: list[int] = field(default_factory=list)  # lessons
    spend: Spend
    reused: bool = False


async def audit(runner: Runner, job: Auditing) -> AuditResult:
    skill = Versions(runner.journal).skill(job.base.skill)
    validation = job.pools.judging_tasks * job.prune
    allowance = Allowance(runner, validation, len(pinned_tasks(job.pools)) * job.prune)
    known: dict[str, Any] = {"blocks": [], "status": "done"}
    try:
        found = await _measure(runner, job, skill, allowance)
        known |= {name: getattr(found, name) for name in ("blocks", "method", "tasks", "groups")}
        contest = await _shorten(runner, job, skill, found, allowance) if job.prune else None
        outcome = no_contest("No block can be spared, so no look was spent.")
        if contest and contest.candidate != skill:
            hopeless = _too_few_groups(runner, contest)
            outcome = no_contest(hopeless) if hopeless else await judge(runner, contest)
        known["retired"] = lessons.note_audit(runner, found, job.base, repeated=bool(job.measured))
        if contest:
            outcome |= promote(runner, contest, outcome)
            known["pruned"] = _pruned(runner, skill, contest, outcome)
    except Stopped as stop:
        known |= {"status": "incomplete", "reason": str(stop)}
    result = AuditResult(
        **known,
        id=runner.run,
        base=job.base.name,
        by="block" if job.sections is None else "section",
        margin=job.margin,
        selected=job.selected,
        spend=replace(runner.account.spend),
    )
    if result.status == "done":
        end_run(runner.journal, runner.run, asdict(result))
    return result


async def _measure(runner: Runner, job: Auditing, skill: Skill, allowance: Allowance) -> Measures:
    for record in runner.journal.records("measures", run=job.measured or runner.run):
        return _MEASURES.validate_python(record.body).for_margin(job.margin)
    bench = Bench(runner, job.groups, skill, audited_parts(skill, job.sections), job.seed)
    fewest, checking = fewest_calls(len(bench.blocks)), SHARE_TO_CHECK * job.prune
    what = count(len(bench.blocks), "block" if job.sections is None else "section")

    def left() -> int:
        """Never fewer than can show anything: then a cap stops the run, and it can be resumed."""
        allowed = allowance.for_search(bench.steady, True, sparing=checking)
        return max(allowed, fewest - len(bench.results))

    runner.alarm.whole = skill.fingerprint
    design, runner.stage = Design(bench, left), lambda: f"auditing {what}"
    try:
        await design.run()
    except BudgetSpent:
        if len(bench.results) < fewest:
            raise
    found = measures(bench, design, job.margin)
    runner.journal.append("measures", asdict(found), run=runner.run)
    return found


async def _shorten(
    runner: Runner, job: Auditing, skill: Skill, found: Measures, allowance: Allowance
) -> Contest:
    """Once recorded, the candidate is final: nothing that validation shows can change it."""
    versions = Versions(runner.journal)
    recorded = [each.skill for each in versions.candidates() if each.run == runner.run]
    if recorded:
        candidate = versions.skill(recorded[0])
    else:
        runner.stage = lambda: "checking the shorter skill"
        parts = audited_parts(skill, job.sections)
        bench = PruningBench(runner, job.groups, skill, parts, job.seed)
        bench.pins += job.pools.late_pins
        bench.scope = f"check {runner.run}"  # a resume comes here without replaying the measures

        def left() -> int:
            return allowance.for_search(found.steady, True, name="check")

        candidate = await shorter_skill(bench, found.blocks, found.steady, job.margin, left)
        if candidate != skill:
            versions.add_candidate(candidate, job.base, runner.run)
    allowance.release()
    gains = any(block.verdict == "harmful" for block in found.blocks)
    return Contest(job.pools, job.base, candidate, found.steady, margin=job.margin, may_gain=gains)


def _too_few_groups(runner: Runner, contest: Contest) -> str:
    """Unless pruning gains, a look at too few groups could only fail."""
    pool = contest.pools.frozen.proving_pool
    alpha, groups = (
        look_alpha(look_of(runner.journal, pool, runner.run)),
        contest.pools.groups[pool],
    )
    if contest.may_gain or len(groups) >= (needed := groups_for_margin(contest.margin, alpha)):
        return ""
    return (
        f"Ruling out the margin takes {needed:,} {pool} groups, and there are {len(groups):,}, so "
        "no look was spent. Add tasks, or widen --margin, which measures no block again."
    )


def _pruned(runner: Runner, skill: Skill, contest: Contest, outcome: dict[str, Any]) -> Pruned:
    evidence = outcome.get("evidence")
    cost = main_cost(evidence.costs) if evidence and not evidence.tilted else None
    return Pruned(
        **outcome,
        id=runner.run,
        base=contest.base.name,
        spend=replace(runner.account.spend),
        candidate=contest.candidate,
        diff=skill_diff(skill, contest.candidate),
        margin=contest.margin,
        tokens_before=count_tokens(skill.text),
        tokens_after=count_tokens(contest.candidate.text),
        cheaper=bool(cost and cost.high < 0 and not cost.unknown),
    )
