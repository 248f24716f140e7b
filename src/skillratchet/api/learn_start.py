"""Which run a call of `learn` is, and what it starts from."""

from dataclasses import dataclass, replace
from typing import Any

from skillratchet.api.flow import Start
from skillratchet.api.forecast import check_groups, forecast, judging_pool
from skillratchet.api.plan import finished_plan
from skillratchet.api.project import Project
from skillratchet.api.resume import resume_notes, starting_notes
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.text import count, count_tokens
from skillratchet.core.values import Skill
from skillratchet.learning.allowance import MOST_PASSES
from skillratchet.results.values import Results
from skillratchet.workspace.freezing import frozen_split
from skillratchet.workspace.held_out import opened_tasks
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.pools import Pools, has_grown
from skillratchet.workspace.results import stored_results
from skillratchet.workspace.runs import (
    all_runs,
    find_run,
    first_look_size,
    look_of,
    passes_of,
)
from skillratchet.workspace.versions import Version, Versions

ROOM_TO_GROW = 2000  # tokens, unless max_skill_tokens is set


@dataclass(frozen=True)
class Request:
    candidate: Skill | None
    settle: bool
    again: bool
    trust_opened: bool


@dataclass(frozen=True, kw_only=True)
class LearnStart(Start):
    """`base` is None for a skill that the workspace has not seen."""

    base: Version | None
    settles: int | None
    pools: Pools
    max_tokens: int = 0
    follows: int | None = None
    baseline: Results | None = None


def decide_start(project: Project, journal: Journal, request: Request) -> LearnStart:
    versions, split = Versions(journal), frozen_split(journal)
    base = versions.start_for(project.skill)
    base_skill = versions.skill(base.skill) if base else project.skill
    line = versions.named(base.line).skill if base else project.skill.fingerprint
    method, number = _method(project, request, versions), split.number if split else 0
    identity = project.identity("learn", project.tasks, line, method, number, *project.pins)
    run = find_run(journal, identity, project.values, request.again)
    if run and run.result is None and base and run.about["base"] != base.name:
        run = None  # a candidate must beat the current version, and that has changed
    grown = has_grown(split, project.tasks) and not request.again and request.candidate is None
    settles = run.about["settles"] if run else None
    if run is None and (request.settle or grown):
        settles = _unproven_run(project, journal, base, number, request.settle, grown)
    pools, notes = project.pools(split, settles is not None), resume_notes(journal, run)
    start = LearnStart(
        identity=identity,
        run=run,
        plan=finished_plan(project, "learn", notes),
        base=base,
        settles=settles,
        pools=pools,
    )
    if run and run.result is not None:
        return start

    if request.candidate is not None and not (request.trust_opened or run):
        _refuse_if_opened(journal, pools)
    searching = settles is None and request.candidate is None
    max_tokens = _size_limit(project, base_skill, request, searching)
    passes = MOST_PASSES if searching else passes_of(journal, settles)
    pool, look = judging_pool(pools, journal, run)
    if settles and pool != pools.frozen.proving_pool:
        check_groups(pools, "test", look_of(journal, "test", None))
    plan = forecast(
        project, "learn", pools, pool, look, searching, passes, first_look_size(journal, pool)
    )
    notes = [*plan.notes, *notes, *starting_notes(project, split, base)]
    if settles:
        notes.append(f"Settling the candidate of run {settles}. To learn anew, pass --again.")
    follows = run.about.get("follows") if run else _last_search(project, journal, base)
    baseline = None
    if follows and searching:
        notes.append(f"The search goes on from what run {follows} found on the diagnosis pool.")
    elif searching and split and split.baseline:
        baseline = _baseline(project, stored_results(journal, split.baseline), base, base_skill)
        notes.append(
            f"The search starts from the failures in run {split.baseline}, the baseline."
            if baseline
            else f"The baseline, run {split.baseline}, had another skill, agent or scorer, "
            "so failures are looked for anew."
        )
    plan = replace(plan, notes=notes)
    return replace(
        start,
        plan=plan,
        max_tokens=max_tokens,
        follows=follows if searching else None,
        baseline=baseline,
    )


def _refuse_if_opened(journal: Journal, pools: Pools) -> None:
    """Leaving those tasks out is no way around it: failures are shown, so the rest is tilted."""
    pool = pools.frozen.proving_pool
    if opened := opened_tasks(journal).intersection(task.id for task in pools.tasks(pool)):
        raise UserError(
            f"The traces of {count(len(opened), f'{pool} task')} were shown, as `log` lists, and "
            "they cannot judge a text that was written from them. Validate it on new tasks, in "
            "another --workspace. If it owes them nothing, pass --trust-opened."
        )


def _baseline(
    project: Project, found: Results | None, base: Version | None, skill: Skill
) -> Results | None:
    """An import that names no skill is taken for a run of the user's own text."""
    if found is None or found.setup not in (None, project.setup):
        return None
    fits = found.skill == skill.fingerprint if found.skill else not (base and base.parent)
    return found if fits else None


def teaching(project: Project) -> str:
    return digest(project.setup, project.values, project.teacher and project.teacher.identity)


def _last_search(project: Project, journal: Journal, base: Version | None) -> int | None:
    """The last one by this agent and teacher that began from this skill, or ended with it."""
    runs, versions = {run.number: run for run in all_runs(journal)}, Versions(journal)
    ended_with = {each.run for each in versions.candidates() if base and each.skill == base.skill}
    for number in reversed(journal.runs_with("knowledge")):
        about = runs[number].about
        fits = number in ended_with or (base and about["base"] == base.name)
        if fits and about["teaching"] == teaching(project):
            return number
    return None


def _method(project: Project, request: Request, versions: Versions) -> Any:
    """Where the candidate comes from, as part of the run's identity."""
    if request.candidate is not None:
        return request.candidate.fingerprint
    if request.settle or project.teacher is None:
        return "settle", [candidate.skill for candidate in versions.candidates()[-1:]]
    return project.teacher.identity, project.settings.seed, project.settings.max_skill_tokens


def _unproven_run(
    project: Project,
    journal: Journal,
    base: Version | None,
    split: int,
    required: bool,
    grown: bool,
) -> int | None:
    """The last run from this version, if more evidence could still prove its candidate."""
    runs = [
        (run.number, run.result)
        for run in all_runs(journal)
        if run.command == "learn" and run.result and run.about["setup"] == project.setup
        if base and run.about["base"] == base.name and run.values == project.values
        if run.about["split"] == split
    ]
    if runs and runs[-1][1]["verdict"] == "unproven" and runs[-1][1]["delta"] > 0:
        if not grown and not runs[-1][1]["evidence"]["tasks_left_out"]:
            raise UserError("The candidate has had every task of its pool. Add tasks to settle it.")
        return runs[-1][0]
    if required:
        raise UserError("Nothing to settle: this agent's last run left no unproven gain.")
    return None


def _size_limit(project: Project, base: Skill, request: Request, searching: bool) -> int:
    size = count_tokens(base.text)
    limit = project.settings.max_skill_tokens or size + ROOM_TO_GROW
    if request.candidate == base:
        raise UserError("The candidate is the same as the current version.")
    if searching and size > limit:
        raise UserError(f"The skill has about {size} tokens, and max_skill_tokens is {limit}.")
    if searching and project.teacher and project.teacher.name == "examples":
        for task in project.tasks:
            if task.answer is None:
                raise UserError(
                    f"{task.origin}: it has no answer to make an example of. "
                    "Name a model as the teacher: --teacher PROVIDER:MODEL."
                )
    return limit
