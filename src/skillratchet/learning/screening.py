"""Rungs 1 and 2: an edit must mend its own case, and then a sibling that it was not shown."""

from dataclasses import dataclass, field

import numpy as np

from skillratchet.learning.effects import Effects
from skillratchet.learning.lab import Cause, Job, Lab, On
from skillratchet.learning.packs import Pack
from skillratchet.learning.standings import Standings
from skillratchet.learning.trial import Batch

SIBLINGS_AT_ONCE, MOST_SIBLINGS = 2, 12
LIKELY = 0.35  # that the edit lifts its cause, for it to go on to the trial
HOPELESS = 0.5  # of a new edit's chance to lift its cause
_PRECEDENCE = 4.0  # over the trial: an edit that waits here cannot lead, however good
_NO_SIBLING = "it mended its own case, and too few like it"
NO_USE = "too few cases are left for it to mend"


@dataclass(eq=False)
class Climber:
    index: int
    pack: Pack
    on: On  # the pack's context with this edit
    own_cases: list[int]
    siblings: list[int] = field(default_factory=list)


class Screening:
    def __init__(self, lab: Lab, effects: Effects) -> None:
        self._lab, self._effects = lab, effects
        self._climbers: list[Climber] = []

    def enter(self, pack: Pack, index: int, sources: list[int]) -> None:
        on = self._lab.fitting([index, *pack.context])
        self._climbers.append(Climber(index, pack, on, list(sources)))

    def due(self) -> list[Job]:
        """The calls that are made whatever they are worth."""
        jobs = [(each.own_cases[0], each.on) for each in self._on_rung(1)]
        jobs += [job for each in self._on_rung(2) for job in self._controls(each)]
        return list(dict.fromkeys(jobs))

    def busy_causes(self) -> set[Cause]:
        """Those with an edit that has several cases left to try. Its fate is worth waiting for."""
        trying = [each for each in self._on_rung(1) if len(each.own_cases) > 1]
        return {e.pack.cause for e in trying if len(self._lab.proposals[e.index].edits) == 1}

    def sibling_batches(self, table: Standings) -> list[Batch]:
        lab, batches = self._lab, []
        for each in self._on_rung(2):
            proposal = lab.proposals[each.index]
            shown = {lab.group[task] for task in (*each.pack.shown, *proposal.taught)}
            positions, worth = table.sibling_worth(each.index)
            tasks = self._effects.seen.tasks[positions].tolist()
            worth = worth * [lab.group[t] not in shown and lab.is_fair(t, each.on) for t in tasks]
            if best := [at for at in np.argsort(-worth)[:SIBLINGS_AT_ONCE] if worth[at]]:
                jobs = [(tasks[at], each.on) for at in best]
                batches.append(Batch(jobs, _PRECEDENCE * worth[best].mean()))
            elif not self._controls(each):
                proposal.rejected = _NO_SIBLING if each.siblings else NO_USE
        return batches

    def note_results(self, jobs: list[Job]) -> None:
        lab = self._lab
        for each in self._on_rung(2):
            each.siblings += [task for task, on in jobs if on == each.on]
        for each in self._on_rung(1):
            if (each.own_cases[0], each.on) in jobs:
                # When the teacher does not say which case an edit is for, each is tried in turn.
                if self._has_mended(each, each.own_cases.pop(0)):
                    self._climb(each)
                elif not each.own_cases:
                    lab.proposals[each.index].rejected = "it did not mend its own case"

    def promote(self) -> int:
        """Returns how many edits go on to the trial."""
        lifting, entered = 1 - self._effects.beliefs.lift[:, 0], 0
        hopeless = HOPELESS * (1 - self._effects.mending.lifts[0])
        for each in self._on_rung(2):
            if lifting[each.index] > LIKELY and any(
                self._has_mended(each, t) for t in each.siblings
            ):
                self._climb(each)
                entered += 1
            elif lifting[each.index] < hopeless or len(each.siblings) >= MOST_SIBLINGS:
                self._lab.proposals[each.index].rejected = _NO_SIBLING
        return entered

    def _on_rung(self, rung: int) -> list[Climber]:
        proposals = self._lab.proposals
        self._climbers = [each for each in self._climbers if proposals[each.index].is_live]
        return [each for each in self._climbers if proposals[each.index].rung == rung]

    def _controls(self, climber: Climber) -> list[Job]:
        """A sibling that passed must be seen without the edit: others may have mended it."""
        lab = self._lab
        passed = [task for task in climber.siblings if lab.scores(task, climber.on)[-1]]
        return [(task, climber.pack.on) for task in passed if not lab.scores(task, climber.pack.on)]

    def _has_mended(self, climber: Climber, task: int) -> bool:
        without = self._lab.scores(task, climber.pack.on)
        return bool(without) and max(self._lab.scores(task, climber.on)) > min(without)

    def _climb(self, climber: Climber) -> None:
        """Several packs can bring the same edit, and one copy is enough."""
        proposal = self._lab.proposals[climber.index]
        twins = [self._lab.proposals[index] for index in self._lab.twins[proposal.edits]]
        is_copy = any(
            each.cause == proposal.cause and each.is_live and each.rung > proposal.rung
            for each in twins
        )
        proposal.rung = 0 if is_copy else proposal.rung + 1
