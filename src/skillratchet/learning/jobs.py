"""`learn` and `test`, from a begun run to its recorded result."""

from dataclasses import asdict, dataclass, replace

from pydantic import TypeAdapter

from skillratchet.core.errors import Stopped
from skillratchet.core.protocols import Teacher
from skillratchet.core.values import Skill
from skillratchet.learning import lessons
from skillratchet.learning.allowance import Allowance
from skillratchet.learning.findings import Findings
from skillratchet.learning.knowledge import Knowledge
from skillratchet.learning.lab import Lab
from skillratchet.learning.look import fix_design, take_look
from skillratchet.learning.pins import pinned_tasks
from skillratchet.learning.promotion import Contest, judge, judged, no_contest, promote
from skillratchet.learning.results import Judged, LearnResult, why_no_candidate
from skillratchet.learning.search import Search
from skillratchet.results.values import Results
from skillratchet.runner.runner import Runner
from skillratchet.skills.diff import skill_diff
from skillratchet.workspace.pools import Pools
from skillratchet.workspace.runs import all_runs, end_run
from skillratchet.workspace.versions import Version, Versions

_FINDINGS, _KNOWLEDGE = TypeAdapter(Findings), TypeAdapter(Knowledge)


@dataclass(frozen=True)
class Learning:
    """With a `candidate`, or a run whose candidate it `settles`, there is no search."""

    pools: Pools
    base: Version
    teacher: Teacher
    max_tokens: int
    seed: int
    most_calls: int | None
    candidate: Skill | None = None
    settles: int | None = None
    follows: int | None = None  # the search whose knowledge this one starts with
    baseline: Results | None = None


async def learn(runner: Runner, job: Learning) -> LearnResult:
    base = Versions(runner.journal).skill(job.base.skill)
    found = Findings(base)
    try:
        found = await _find_candidate(runner, job, base)
        if found.candidate == base:
            outcome = no_contest(why_no_candidate(found))
        elif job.follows and (earlier := _judged_before(runner, job, found.candidate)):
            reason = f"The search found run {earlier}'s candidate again, so no look was spent."
            outcome = no_contest(f"{reason} Add tasks, or try another teacher.")
        else:
            contest = Contest(
                job.pools, job.base, found.candidate, found.steady, job.most_calls, job.settles
            )
            outcome = await judge(runner, contest)
            outcome |= promote(runner, contest, outcome)
            lessons.note_candidate(runner, found.edits, outcome.get("evidence"))
    except Stopped as stop:
        outcome = {"verdict": "incomplete", "reason": str(stop)}
    result = LearnResult(
        **outcome,
        id=runner.run,
        base=job.base.name,
        spend=replace(runner.account.spend),
        candidate=found.candidate,
        diff=skill_diff(base, found.candidate),
        edits=found.edits,
        causes=found.causes,
        suspect_labels=found.suspect_labels,
        refused_edits=found.refused_edits,
        unusable_replies=found.unusable_replies,
    )
    _record(runner, result)
    return result


async def test(
    runner: Runner, pools: Pools, base: Version, skill: Skill, name: str | None, most_calls: int
) -> Judged:
    control = Versions(runner.journal).skill(base.skill)
    try:
        design = fix_design(runner, pools, "test", most_calls)
        outcome = judged(await take_look(runner, pools, design, control, skill))
    except Stopped as stop:
        outcome = {"verdict": "incomplete", "reason": str(stop)}
    spend = replace(runner.account.spend)
    result = Judged(**outcome, id=runner.run, base=base.name, version=name, spend=spend)
    _record(runner, result)
    return result


async def _find_candidate(runner: Runner, job: Learning, base: Skill) -> Findings:
    """Once recorded, the candidate is final: nothing that validation shows can change it."""
    journal = runner.journal
    if found := _recorded_findings(runner, runner.run):
        return found
    found = _recorded_findings(runner, job.settles) if job.settles else None
    if found is None and job.candidate is not None:
        found = Findings(job.candidate)
    if found is None:
        found = await _search(runner, job, base)
    body = runner.calls.redact(asdict(found)) | {"candidate": asdict(found.candidate)}
    journal.append("findings", body, run=runner.run)
    if found.candidate != base:
        Versions(journal).add_candidate(found.candidate, job.base, runner.run)
    return _FINDINGS.validate_python(body)


async def _search(runner: Runner, job: Learning, base: Skill) -> Findings:
    lab = Lab(runner, job.pools.groups["diagnosis"], base, job.max_tokens, job.seed)
    lab.pins += job.pools.late_pins
    allowance = Allowance(runner, job.pools.judging_tasks, len(pinned_tasks(job.pools)))
    search = Search(lab, job.teacher, allowance, lessons.retired_edits(runner))
    for record in runner.journal.records("knowledge", run=job.follows) if job.follows else ():
        search.recall(_KNOWLEDGE.validate_python(record.body))
    found, known = await search.run(job.baseline)
    body = runner.calls.redact(_KNOWLEDGE.dump_python(known, mode="json"))
    runner.journal.append("knowledge", body, run=runner.run)
    return found


def _judged_before(runner: Runner, job: Learning, candidate: Skill) -> int | None:
    """The run in which this agent's very same candidate stayed unproven on the whole pool."""
    runs = {run.number: run for run in all_runs(runner.journal)}
    for each in Versions(runner.journal).candidates():
        run = runs[each.run]
        same = (each.skill, each.base) == (candidate.fingerprint, job.base.name)
        if same and run.about["setup"] == runs[runner.run].about["setup"] and run.result:
            evidence = run.result.get("evidence") or {}
            if evidence.get("pools_sha256") == job.pools.sha256 and not evidence["tasks_left_out"]:
                return each.run if run.result["verdict"] == "unproven" else None
    return None


def _recorded_findings(runner: Runner, run: int) -> Findings | None:
    records = runner.journal.records("findings", run=run)
    return next((_FINDINGS.validate_python(record.body) for record in records), None)


def _record(runner: Runner, result: Judged) -> None:
    if result.verdict != "incomplete":
        end_run(runner.journal, runner.run, asdict(result))
