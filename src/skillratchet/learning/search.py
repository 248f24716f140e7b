"""Rungs 1 to 3 in a loop, on the diagnosis pool. They choose a candidate, and prove nothing.

A round is one batch of rollouts, filled from all rungs with the calls that are worth most.
"""

import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace

from skillratchet.core.errors import BudgetSpent, Stopped
from skillratchet.core.protocols import Teacher
from skillratchet.core.teaching import Case, Rejected
from skillratchet.learning.admission import Admission
from skillratchet.learning.allowance import Allowance
from skillratchet.learning.baseline import use_baseline
from skillratchet.learning.casebook import BATCH, Casebook
from skillratchet.learning.effects import Effects
from skillratchet.learning.findings import BREAKS_A_PIN, Findings, summarise
from skillratchet.learning.knowledge import Knowledge, recall, remember
from skillratchet.learning.lab import Cause, Job, Lab
from skillratchet.learning.packs import Pack, Packs
from skillratchet.learning.pins import pin_breaker
from skillratchet.learning.screening import Screening
from skillratchet.learning.standings import Standings
from skillratchet.learning.survey import first_survey, survey
from skillratchet.learning.teaching import Teaching
from skillratchet.learning.trial import trial_batches
from skillratchet.learning.widening import PLAY_OFF_SHARE, may_widen, play_off
from skillratchet.results.values import Results

WAVE, ROUNDS, MOST_WAVES = 32, 32, 3  # a round is a whole number of waves of calls
# With fewer calls than this, full rounds would be too few for an edit to climb. They are cut short,
# and the trial waits for the lower rungs until the last calls.
TIGHT, TIGHT_ROUND, TIGHT_TRIAL = 8 * WAVE, 16, 40
PACKS_A_WAVE, CALLS_A_PACK = 4, 30
LAST_SHARE = 0.2  # of the calls; an edit that came later could not be checked
PATIENCE, LEAST_PATIENCE = 40, 10  # packs in a row with no edit for the trial; fewer if dear
LEAST_WORTH = 1e-6
STALE_AFTER, RESURVEY_SHARE = 0.15, 0.25  # a gain this large changes which tasks fail, and why
_FITS_TO_SETTLE, _SHARE_FOR_PINS = 6, 0.15


class Search:
    def __init__(
        self, lab: Lab, teacher: Teacher, allowance: Allowance, retired: list[Rejected]
    ) -> None:
        self._lab, self._allowance = lab, allowance
        self._teaching = Teaching(lab.runner, teacher)
        self._casebook = Casebook(lab, self._teaching)
        self._effects = Effects(lab, self._casebook)
        self._packs = Packs(lab, self._casebook, self._effects)
        self._admission = Admission(lab, retired)
        self._screening = Screening(lab, self._effects)
        self._waiting: list[Pack] = []  # for their failures to be seen under the teacher's skill
        self._leaders: dict[Cause, int] = {}
        self._barren = self._calls = 0
        self._surveyed_gain = 0.0

    def recall(self, known: Knowledge) -> None:
        recall(known, self._lab, self._casebook)
        self._admission.reject_retired()
        for _ in range(_FITS_TO_SETTLE if self._lab.results else 0):
            self._refit()

    async def run(self, baseline: Results | None) -> tuple[Findings, Knowledge]:
        lab = self._lab
        lab.runner.stage = self._stage
        with suppress(BudgetSpent):  # only the search's share is spent
            if not (baseline and await use_baseline(lab, baseline, self._left)):
                await first_survey(lab, self._left)
            self._calls = self._left()
            while self._left() > 1 and (await self._round() or await self._look_further()):
                pass
        if not lab.results or not (self._teaching.affordable or lab.proposals):
            raise Stopped("The budget has no room for a call to the teacher. Raise it to go on.")
        self._refit()
        with suppress(BudgetSpent):
            while (edit := await pin_breaker(lab, self._leaders.values(), lab.steady)) is not None:
                lab.proposals[edit].rejected = BREAKS_A_PIN
                self._refit()
        kept = lab.fitting(self._leaders.values())
        if self._leaders and may_widen(lab, self._calls):
            with suppress(BudgetSpent):
                kept = await play_off(
                    lab, self._table, self._allowance.for_search(lab.steady, True)
                )
        self._allowance.release()
        if self._leaders and self._allowance.affords_two_passes():
            await lab.settle_steadiness()
        found = summarise(
            lab, self._casebook, self._table, self._teaching, self._admission.refused, kept
        )
        return found, remember(lab, self._casebook, kept)

    async def _round(self) -> bool:
        """False when no call is worth making."""
        lab, before = self._lab, len(self._lab.results)
        taught = await self._teach()
        table, left = self._refit(), self._left()
        if self._gain() - self._surveyed_gain > STALE_AFTER and self._wants_edits(left):
            await self._survey(int(RESURVEY_SHARE * left))
            return True
        jobs = self._jobs(table, left)
        await lab.run(jobs)
        self._screening.note_results(jobs)
        return taught or bool(self._waiting or self._screening.due()) or len(lab.results) > before

    def _jobs(self, table: Standings, left: int) -> list[Job]:
        waves, tight = min(max(self._calls // (ROUNDS * WAVE), 1), MOST_WAVES), self._calls < TIGHT
        batches, due = self._screening.sibling_batches(table), self._screening.due()
        batches = [each for each in batches if each.worth > LEAST_WORTH]
        if not (tight and (batches or due) and left > TIGHT_TRIAL):
            batches += trial_batches(self._lab, self._effects, table, waves * WAVE)
        batches = sorted((b for b in batches if b.worth > LEAST_WORTH), key=lambda b: -b.worth)
        offered = {job: batch.worth for batch in batches for job in batch.jobs}
        going_rate = min(list(offered.values())[: waves * WAVE], default=LEAST_WORTH)
        due += self._new_packs(PACKS_A_WAVE * waves, left, going_rate)
        room = len(due) + TIGHT_ROUND if tight else WAVE * max(waves, math.ceil(len(due) / WAVE))
        return list(dict.fromkeys([*due, *offered]))[: min(room, left)]

    async def _teach(self) -> bool:
        packs, self._waiting = list(filter(self._packs.still_failing, self._waiting)), []
        replies = await self._teaching.propose(
            [(self._lab.skill(pack.on), self._cases(pack)) for pack in packs]
        )
        for pack, edits in zip(packs, replies, strict=True):
            lab, known = self._lab, len(self._lab.proposals)
            admitted = self._admission.admit(pack, edits)
            if all(lab.twins[lab.proposals[index].edits][0] < known for index, _ in admitted):
                self._packs.note_barren(pack)
            for index, sources in admitted:
                self._screening.enter(pack, index, sources)
        self._barren += len(packs)
        if self._wants_edits(left := self._left()):
            await self._casebook.diagnose(self._leaders, max(left // 8, 1), at_least=BATCH)
        return bool(packs)

    def _cases(self, pack: Pack) -> list[Case]:
        rejected = self._admission.rejected(pack, self._table)
        return [replace(self._casebook.case(task), rejected=rejected) for task in pack.shown]

    def _new_packs(self, most: int, left: int, going_rate: float) -> list[Job]:
        if self._wants_edits(left):
            count = min(most, max(left // CALLS_A_PACK, 1))
            price, busy = self._allowance.teacher_price, self._screening.busy_causes()
            self._waiting = self._packs.choose(self._table, count, going_rate, price, busy)
        jobs = [(task, pack.on) for pack in self._waiting for task in pack.shown]
        return [job for job in jobs if not self._lab.scores(*job)]

    async def _look_further(self) -> bool:
        """The known failures are used up, so look for others under the best skill so far."""
        return self._wants_edits(left := self._left()) and (
            await self._casebook.diagnose(self._leaders, max(left // 8, 1))
            or await self._survey(left // 3)
            or bool(self._casebook.pool_loners())
            or self._turn_hopeful()
        )

    def _turn_hopeful(self) -> bool:
        """Where failures are few, an edit of usual harm cannot pay. A harmless one still can."""
        was, self._packs.hopeful = self._packs.hopeful, self._packs.hopeful or not self._leaders
        return was != self._packs.hopeful

    async def _survey(self, count: int) -> bool:
        self._surveyed_gain = self._gain()
        scores = await survey(self._lab, self._lab.fitting(self._leaders.values()), count)
        self._casebook.reopen(task for task, score in scores.items() if score < 1)
        return bool(scores)

    def _wants_edits(self, left: int) -> bool:
        in_time = left > LAST_SHARE * self._calls or not self._leaders
        patience = max(PATIENCE / math.sqrt(self._allowance.teacher_price), LEAST_PATIENCE)
        return in_time and self._teaching.affordable and self._barren < patience

    def _gain(self) -> float:
        return float(self._table.gain[list(self._leaders.values())].sum())

    def _left(self) -> int:
        lab = self._lab
        sparing = _SHARE_FOR_PINS * bool(lab.pins) + PLAY_OFF_SHARE * may_widen(lab, self._calls)
        return self._allowance.for_search(lab.steady, bool(self._leaders), sparing)

    def _refit(self) -> Standings:
        earlier = list(self._leaders.values())
        self._effects.fit(earlier)
        if self._screening.promote():
            self._barren = 0
        self._table = Standings(self._lab, self._effects, earlier)
        self._leaders = self._table.leaders
        return self._table

    def _stage(self) -> str:
        rungs = Counter(each.rung for each in self._lab.proposals[self._lab.inherited :])
        reached = [sum(n for rung, n in rungs.items() if rung >= each) for each in (1, 2, 3)]
        return "edits: own case {}, siblings {}, trial {}, leading {}".format(
            *reached, len(self._leaders)
        )
