"""One model of all the evidence on the edits, and the gains that it expects of them.

The log-odds of a score are the task's ease, plus the lift of the edit for its cause, plus the side
effects of all edits that were on.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skillratchet.evidence.factorial import Indexes
from skillratchet.evidence.signflip import Floats
from skillratchet.learning.casebook import Casebook
from skillratchet.learning.lab import Lab
from skillratchet.learning.mending import EASES, LEVELS, LIFTS, REACH, Mending, lifted
from skillratchet.learning.observations import NONE, Observer, sum_by
from skillratchet.learning.side_effects import SideEffects

STEP = 1.4  # of the lattice, in log-odds, for scores that are pass or fail
_FILED_ELSEWHERE = 0.8  # tasks of a cause, for each stranger that is filed under it
_SHIFTS = np.linspace(-12, 12, 97)


def logistic(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


class Effects:
    def __init__(self, lab: Lab, casebook: Casebook) -> None:
        self._lab, self._observer = lab, Observer(lab, casebook)
        self.mending, self.side = Mending(), SideEffects()

    def fit(self, leaders: Sequence[int]) -> None:
        """One step on from the last fit. Gains are for a skill that has the leaders."""
        lab = self._lab
        self.seen = seen = self._observer.observe()
        most = seen.score.mean() * (1 - seen.score.mean())
        # The scores' variance, as a share of that of a pass or fail.
        self.noise = float(np.clip(seen.score.var() / most, 0.05, 1.0)) if most else 1.0
        self._levels = LEVELS * STEP * self.noise**0.5
        on_trial = np.flatnonzero([each.rung >= 3 for each in lab.proposals])
        self.side.grow(np.array([float(len(each.edits)) for each in lab.proposals]), on_trial)
        odds = np.append(self.side.mean, 0)[seen.on].sum(axis=1)[:, None] + self._levels
        chance = logistic(odds)
        log_likelihood = seen.score[:, None] * odds + np.log(1 - chance + 1e-15)
        self.beliefs = self.mending.fit(seen, log_likelihood / self.noise)
        if len(on_trial):
            self._fit_side_effects(on_trial, chance)
        self._predict(list(leaders))

    def side_gain(self, shifts: Floats, included: Floats) -> Floats:
        """What these side effects add to the mean score. The leaders' are `included` already."""
        without = np.interp(-included, _SHIFTS, self._mean_score)
        return np.asarray(np.interp(shifts - included, _SHIFTS, self._mean_score) - without)

    def _fit_side_effects(self, on_trial: Indexes, chance: Floats) -> None:
        seen, once = self.seen, slice(self.seen.results)
        level = np.vstack([np.pad(self.beliefs.ease, ((0, 0), (0, LIFTS - 1))), self.beliefs.level])
        cell = np.where(seen.attempt == NONE, seen.unit, len(seen.unit_task) + seen.attempt)[once]
        weighted = level[cell] * chance[once]
        expected = weighted.sum(axis=1)
        weight = np.maximum(expected - (weighted * chance[once]).sum(axis=1), 1e-3)
        features = np.zeros((len(cell), len(seen.edit_cause) + 1), dtype=bool)
        np.put_along_axis(features, seen.on[once], True, axis=1)
        self.side.step(
            on_trial,
            features[:, on_trial].astype(float),
            (seen.score[once] - expected) / self.noise,
            weight / self.noise,
            cell,
            doubt=level @ self._levels**2 - (level @ self._levels) ** 2,
        )

    def _predict(self, leaders: list[int]) -> None:
        seen, beliefs, causes = self.seen, self.beliefs, len(self.seen.causes)
        levels = self._levels + self.side.mean[leaders].sum()
        chance = logistic(levels)
        rise = sliding_window_view(chance, LIFTS) - chance[:EASES, None]
        self.unaided = beliefs.ease @ chance[:EASES]  # by unit, with no edit for its cause
        self.rise = REACH * beliefs.responding @ rise * seen.unit_worth[:, None]  # by unit and lift
        total = sum_by(seen.unit_cause + 1, self.rise, causes + 1)[1:]
        sizes = np.bincount(seen.unit_cause + 1, minlength=causes + 1)[1:]
        wider = 1 + _FILED_ELSEWHERE * (1 / self.mending.usual_response[0] - 1)
        wider = np.minimum(wider, sizes.sum() / np.maximum(sizes, 1))
        self.own_gain = total * wider[:, None] / len(seen.tasks)  # by cause and lift

        lift, last = np.zeros((causes + 1, LIFTS)), seen.last_unit
        lift[seen.edit_cause[leaders]] = beliefs.lift[leaders]
        moved = REACH * beliefs.responding[last, :, None] * lift[seen.unit_cause[last], None, :]
        level = lifted(beliefs.ease[last], moved)
        self._mean_score = logistic(_SHIFTS[:, None] + levels) @ level.mean(axis=0)
        self.sensitivity = level @ (chance * (1 - chance)) / self.noise  # by task
