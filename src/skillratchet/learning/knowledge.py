"""What a search knows of the diagnosis pool, stored so that the next one need not pay for it again.

Nothing here comes from validation.
"""

from dataclasses import dataclass, replace

from skillratchet.core.teaching import Diagnosis, Edit
from skillratchet.core.text import keep_ends
from skillratchet.core.values import Rollout, Skill
from skillratchet.learning.casebook import Casebook
from skillratchet.learning.findings import BREAKS_A_PIN
from skillratchet.learning.lab import Cause, Lab, On, Proposal, Result
from skillratchet.learning.screening import NO_USE
from skillratchet.skills.edits import EditRefused, place

_MOST_RESULTS, _TRACE_TOKENS = 12_000, 4000


@dataclass(frozen=True)
class KnownProposal:
    edits: tuple[Edit, ...]
    cause: Cause
    taught: list[int]
    rung: int
    rejected: str


@dataclass(frozen=True)
class Knowledge:
    """Tasks are positions in `tasks`, which has their fingerprints."""

    base: str
    candidate: str
    kept: On
    tasks: dict[int, str]
    proposals: list[KnownProposal]
    results: list[tuple[int, On, float]]
    rollouts: list[tuple[int, Rollout]]
    diagnoses: dict[int, Diagnosis]
    filings: list[tuple[int, Cause]]
    pins: list[str]


def remember(lab: Lab, casebook: Casebook, kept: On) -> Knowledge:
    rollouts = [*lab.last_failure.items(), *lab.last_success.items()]
    return Knowledge(
        lab.base.fingerprint,
        lab.skill(kept).fingerprint,
        kept,
        {task: lab.tasks[task].fingerprint for task in {*lab.history, *casebook.diagnosis}},
        [
            KnownProposal(p.edits, p.cause, sorted(p.taught), p.rung, p.rejected)
            for p in lab.proposals
        ],
        [(each.task, each.on, each.score) for each in lab.results[-_MOST_RESULTS:]],
        [(task, replace(r, trace=keep_ends(r.trace, _TRACE_TOKENS))) for task, r in rollouts],
        casebook.diagnosis,
        [(task, cause) for task, causes in casebook.causes_of.items() for cause in causes],
        [task.id for task in lab.pins],
    )


def recall(known: Knowledge, lab: Lab, casebook: Casebook) -> None:
    """If the last candidate is now the base, only the results that had all its edits still hold."""
    if lab.base.fingerprint not in (known.base, known.candidate):
        return
    adopted = set() if lab.base.fingerprint == known.base else set(known.kept)
    position = {task.fingerprint: index for index, task in enumerate(lab.tasks)}
    now = {old: position[mark] for old, mark in known.tasks.items() if mark in position}
    unpinned = not {task.id for task in lab.pins}.issuperset(known.pins)
    for index, old in enumerate(known.proposals):
        taught = frozenset(now[task] for task in old.taught if task in now)
        rejected = "" if unpinned and old.rejected == BREAKS_A_PIN else old.rejected
        proposal = Proposal(
            old.edits, (), old.cause, taught, old.rung * (index not in adopted), rejected
        )
        _reopen(proposal, lab.base)
        lab.add(proposal)
    lab.inherited = len(lab.proposals)
    for task, on, score in known.results:
        if task in now and adopted.issubset(on):
            lab.record(Result(now[task], tuple(sorted(set(on) - adopted)), score))
    for task, rollout in known.rollouts:
        if task in now:
            lab.keep(now[task], rollout)
    served = {known.proposals[index].cause for index in adopted}
    changed = {task for task, cause in known.filings if cause in served}
    for task, cause in known.filings:
        if task in now and task not in changed:
            casebook.file(now[task], known.diagnoses[task], cause)


def _reopen(proposal: Proposal, base: Skill) -> None:
    """One that was on trial stays so. One that was cut short may be written again."""
    if proposal.rung < 3 and proposal.rejected in ("", NO_USE):
        proposal.rung = 0
    elif proposal.is_live:
        try:
            proposal.splices = tuple(place(base, edit) for edit in proposal.edits)
        except EditRefused:
            proposal.rung = 0
