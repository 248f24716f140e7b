"""Rungs 1 to 3 in a loop, on the diagnosis pool. They choose a candidate, and prove nothing."""

from collections import Counter
from contextlib import suppress

from skillratchet.core.errors import BudgetSpent, Stopped
from skillratchet.core.protocols import Teacher
from skillratchet.learning.allowance import Allowance
from skillratchet.learning.casebook import BATCH, Casebook
from skillratchet.learning.effects import Effects
from skillratchet.learning.findings import Findings, summarise
from skillratchet.learning.lab import Lab
from skillratchet.learning.packs import Packs
from skillratchet.learning.screening import Screening
from skillratchet.learning.standings import Standings, standings
from skillratchet.learning.teaching import Teaching
from skillratchet.learning.trial import run_trial
from skillratchet.runner.alarm import WINDOW

OPEN_AT_ONCE, PACKS_A_ROUND, PAIRS_A_ROUND = 18, 4, 40
CALLS_A_PACK = 25
SURVEY_SHARE, LAST_NEW_EDITS = 0.25, 0.85
PATIENCE = 30  # packs in a row that bring no edit to the trial
_TRIAL_RUNS_A_TASK = 12  # with no new edit; an effect that is still unclear then is negligible


class Search:
    def __init__(self, lab: Lab, teacher: Teacher, allowance: Allowance) -> None:
        self._lab, self._allowance = lab, allowance
        self._teaching = Teaching(lab.runner, teacher)
        self._casebook = Casebook(lab, self._teaching)
        self._effects = Effects(lab, self._casebook)
        self._packs = Packs(lab, self._casebook, self._effects)
        self._screening = Screening(lab, self._teaching, self._casebook, self._effects, self._packs)
        self._table = Standings()
        self._barren = self._last_entry = 0

    async def run(self) -> Findings:
        self._lab.runner.stage = self._stage
        with suppress(BudgetSpent):  # only the search's share is spent
            await self._survey(min(WINDOW, max(self._left() // 4, 1)))  # shows what a rollout costs
            await self._survey(int(SURVEY_SHARE * self._left()) - WINDOW)
            while self._left() > 1 and await self._round():
                pass
        self._allowance.release()
        if not self._teaching.affordable and not self._lab.proposals:
            raise Stopped("The budget has no room for a call to the teacher. Raise it to go on.")
        if self._lab.results:
            self._refit(steps=4)
        return summarise(self._lab, self._casebook, self._table, self._teaching, self._packs)

    async def _round(self) -> bool:
        """False when nothing is left that more calls could tell."""
        taught = await self._new_edits()
        tried = await self._trial()
        if taught or tried:
            return True
        if not self._wants_edits():
            return False
        # The known failures are used up, so look for others under the best skill so far.
        return await self._survey(self._left() // 3) or bool(self._casebook.pool_loners())

    async def _survey(self, count: int) -> bool:
        lab = self._lab
        on = lab.fitting(self._table.leaders.values())
        unseen = [task for task in range(len(lab.tasks)) if not lab.scores(task, on)]
        weights = [100.0 if not lab.history[task] else 1.0 for task in unseen]
        tasks = lab.draw(unseen, weights, max(count, 0))
        if tasks:
            await lab.run([(task, on) for task in tasks])
            self._refit(steps=3)
        return bool(tasks)

    async def _new_edits(self) -> bool:
        if not self._wants_edits() or len(self._table.open) >= OPEN_AT_ONCE:
            return False
        left, busy = self._left(), bool(self._table.open)
        await self._casebook.diagnose(self._table.leaders, max(left // 8, 1), BATCH if busy else 1)
        count = min(PACKS_A_ROUND, max(left // (3 * CALLS_A_PACK), 1))
        packs = self._packs.choose(self._table, count)
        if not packs:
            return False
        entered = await self._screening.run(packs)
        self._barren = 0 if entered else self._barren + len(packs)
        self._last_entry = len(self._lab.results) if entered else self._last_entry
        self._refit()
        return True

    async def _trial(self) -> bool:
        lab, before = self._lab, len(self._lab.results)
        if not self._table.open or before - self._last_entry > _TRIAL_RUNS_A_TASK * len(lab.tasks):
            return False
        await run_trial(lab, self._effects, self._table, min(PAIRS_A_ROUND, self._left() // 2))
        self._refit()
        return len(lab.results) > before

    def _wants_edits(self) -> bool:
        in_time = self._allowance.used < LAST_NEW_EDITS or not self._table.open
        return in_time and self._teaching.affordable and self._barren < PATIENCE

    def _left(self) -> int:
        return max(self._allowance.for_search(self._lab.steady, bool(self._table.leaders)), 0)

    def _refit(self, steps: int = 2) -> None:
        self._effects.fit(steps)
        self._table = standings(self._lab, self._effects)

    def _stage(self) -> str:
        rungs = Counter(proposal.rung for proposal in self._lab.proposals)
        reached = [sum(n for rung, n in rungs.items() if rung >= each) for each in (1, 2, 3)]
        return "edits: own case {}, siblings {}, trial {}, leading {}".format(
            *reached, len(self._table.leaders)
        )
