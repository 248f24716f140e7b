"""Which edits lead, and what a further call is worth. No edit is in or out for good.

Worth is the gain in mean score that a call is expected to bring: what knowing an edit's true gain
would bring, times the share of the doubt that the call removes.
"""

from functools import cache

import numpy as np

from skillratchet.evidence.factorial import Indexes
from skillratchet.evidence.signflip import Floats
from skillratchet.learning.effects import Effects
from skillratchet.learning.lab import Cause, Lab

DRAWS = 200
CAUTION = 0.4  # standard errors that are taken off a gain, since it was selected on
_REPEAT_DISCOUNT = 1.5  # a task that an edit has run on tells less than a new one


class Standings:
    """`leaders` has the best edit of each cause, strongest first: together, the candidate."""

    def __init__(self, lab: Lab, effects: Effects, earlier: list[int]) -> None:
        self._lab, self._effects = lab, effects
        seen, side, lift = effects.seen, effects.side, effects.beliefs.lift
        self._own_gain = effects.own_gain[seen.edit_cause]
        included = np.where(np.isin(np.arange(len(lift)), earlier), side.mean, 0)[:, None]
        self._side_draws = effects.side_gain(self._normal(side.mean, side.variance), included)
        self.draws = self._drawn(self._own_gain, lift) + self._side_draws
        self.gain = (self._own_gain * lift).sum(axis=1) + self._side_draws.mean(axis=1)
        self.error = self.draws.std(axis=1) + 1e-9
        self.leaders = self._choose_leaders()
        self._weigh_doubts()
        self.sibling_worth = cache(self._sibling_worth)

    def without(self, cause: Cause) -> list[int]:
        return [edit for each, edit in self.leaders.items() if each != cause]

    def _sibling_worth(self, edit: int) -> tuple[Indexes, Floats]:
        """The positions of the tasks of the edit's cause, and the worth of running it on each."""
        effects, seen = self._effects, self._effects.seen
        units = np.flatnonzero(seen.unit_cause == seen.edit_cause[edit])
        lift, rise, gain = effects.beliefs.lift[edit], effects.rise[units], self._own_gain[edit]
        chance = np.clip(effects.unaided[units] + rise @ lift, 0.03, 0.97)
        together = rise @ (lift * (gain - lift @ gain))
        runs = np.zeros(len(seen.unit_task))
        its = seen.attempt_edit == edit
        runs[seen.attempt_unit[its]] = self._runs[its]
        fresh = (runs[units] == 0) if self._lab.steady else 1 / (1 + _REPEAT_DISCOUNT * runs[units])
        settled = together**2 / (chance * (1 - chance) * effects.noise)
        return seen.unit_task[units], self._rate[edit] * settled * fresh

    def side_worth(self, edits: list[int]) -> float:
        """Of a unit of information on the side effects of these edits."""
        spread = self._side_draws[edits].var(axis=1) * self._effects.side.variance[edits]
        return float(self._rate[edits] @ spread)

    def new_edit_gain(self, harmless: bool) -> Floats:
        """By cause: how far one more edit is expected to raise the best that there is."""
        effects = self._effects
        usual_shift = np.array(0.0 if harmless else effects.side.usual()[0])
        draws = self._drawn(effects.own_gain, effects.mending.lifts[None])
        draws += effects.side_gain(usual_shift, included=0 * usual_shift)
        return np.asarray(np.maximum(draws - self._best, 0).mean(axis=1))

    def _choose_leaders(self) -> dict[Cause, int]:
        lab = self._lab
        safe_gain = self.gain - CAUTION * self.error
        worthy = [
            edit
            for edit in np.argsort(-safe_gain).tolist()
            if safe_gain[edit] > 0 and lab.proposals[edit].is_on_trial
        ]

        def one_a_cause() -> list[int]:
            best: dict[Cause, int] = {}
            for edit in worthy:
                best.setdefault(lab.proposals[edit].cause, edit)
            return list(best.values())

        best = one_a_cause()
        if len(kept := lab.fitting(best)) < len(best):  # so an edit must earn its tokens
            worthy.sort(key=lambda edit: -self.gain[edit] / lab.proposals[edit].tokens)
            kept = lab.fitting(best := one_a_cause())
        return {lab.proposals[edit].cause: edit for edit in best if edit in kept}

    def _weigh_doubts(self) -> None:
        """`regret` is what knowing each edit's true gain would bring."""
        seen, leaders = self._effects.seen, list(self.leaders.values())
        live = np.array([each.is_live for each in self._lab.proposals], dtype=bool)
        leading, rival = np.zeros((2, len(seen.causes), DRAWS))
        leading[seen.edit_cause[leaders]] = self.draws[leaders]
        for edit in set(np.flatnonzero(live).tolist()) - set(leaders):
            best = rival[seen.edit_cause[edit]]
            np.maximum(best, self.draws[edit], out=best)
        self._best = np.maximum(leading, rival)
        behind = self.draws - leading[seen.edit_cause]
        behind[leaders] = (rival - leading)[seen.edit_cause[leaders]]
        self.regret = np.maximum(behind, 0).mean(axis=1) * live
        self._rate = self.regret / self.error**2
        self._runs = np.bincount(seen.attempt + 1, minlength=len(seen.attempt_edit) + 1)[1:]

    def _normal(self, mean: Floats, variance: Floats) -> Floats:
        half = self._lab.rng.standard_normal((len(mean), DRAWS // 2))
        return np.asarray(mean[:, None] + np.sqrt(variance)[:, None] * np.hstack([half, -half]))

    def _drawn(self, gains: Floats, chances: Floats) -> Floats:
        luck = self._lab.rng.random((len(gains), DRAWS))
        steps = sum(luck > bound[:, None] for bound in chances.cumsum(axis=1).T[:-1])
        return np.take_along_axis(gains, np.asarray(steps), axis=1)
