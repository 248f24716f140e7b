"""How far each edit lifts the tasks of its cause.

A task has an ease, and an edit a lift, both on one lattice of log-odds. A diagnosis may be wrong,
so a task responds to its cause's edits only with some chance. Beliefs about these three pass back
and forth until they agree. Their priors are learned in the run, to suit its agent and teacher.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from skillratchet.evidence.factorial import Indexes
from skillratchet.evidence.signflip import Floats
from skillratchet.learning.observations import NONE, Observations, sum_by

EASES, LIFTS = 17, 8
LEVELS = np.arange(EASES + LIFTS - 1) - EASES // 2  # an ease plus a lift, in steps of the lattice
REACH = 0.9  # the share of the responding tasks that any one edit reaches

# First guesses. Each weight is the number of cases that its guess counts as.
EASE_SD, EASE_WEIGHT = 3.0, 20
FIRST_LIFTS, LIFT_WEIGHT = np.array([0.45, 0.03, 0.12, 0.16, 0.12, 0.06, 0.03, 0.03]), 12
FIRST_RESPONSE, RESPONSE_WEIGHT = (0.65, 0.3), 10  # for a task's first cause, and for later ones
CAUSE_WEIGHT = 8
_PASSES, _TINY = 3, 1e-200


@dataclass(frozen=True)
class Beliefs:
    """Each is a table of chances, with a column for each step of the lattice."""

    ease: Floats  # by unit
    responding: Floats  # by unit: that it has this ease, and responds
    lift: Floats  # by edit
    level: Floats  # by attempt


def normalised(log_chances: Floats) -> Floats:
    chances = np.exp(log_chances - log_chances.max(axis=-1, keepdims=True))
    return np.asarray(chances / chances.sum(axis=-1, keepdims=True))


def lifted(ease: Floats, moved: Floats) -> Floats:
    """Chances of each level, after `moved[row, ease, lift]` has risen by that lift."""
    level = np.pad(ease - moved.sum(axis=2), ((0, 0), (0, LIFTS - 1)))
    for step in range(LIFTS):
        level[:, step : step + EASES] += moved[:, :, step]
    return level


class Mending:
    def __init__(self) -> None:
        self._first_eases = normalised(-0.5 * (LEVELS[:EASES] / EASE_SD) ** 2)
        self._eases, self.lifts = self._first_eases, FIRST_LIFTS
        self.usual_response = np.array(FIRST_RESPONSE)
        self._tried = self._responded = np.zeros(0)  # units, by cause

    def fit(self, seen: Observations, log_likelihood: Floats) -> Beliefs:
        """`log_likelihood` has a row for each result, and a column for each level."""
        later = np.array([cause.generation > 0 for cause in seen.causes], dtype=np.intp)
        sizes = np.bincount(seen.unit_cause + 1, minlength=len(later) + 1)[1:] + 1
        response = np.append(self._response(later, sizes), _TINY)[seen.unit_cause, None]
        unlifted = sum_by(seen.unit, log_likelihood[:, :EASES], len(response))
        unlifted += np.log(self._eases)
        tried, unit, edit = seen.attempt != NONE, seen.attempt_unit, seen.attempt_edit
        own = sum_by(seen.attempt[tried], log_likelihood[tried], len(edit))
        own -= own.max(axis=1, keepdims=True)
        reached = REACH * sliding_window_view(np.exp(own), LIFTS, axis=1)  # attempt, ease, lift
        missed = (1 - REACH) * np.exp(own[:, :EASES]) + _TINY
        lift = np.tile(self.lifts, (len(seen.edit_cause), 1))
        message = np.ones((len(edit), LIFTS))  # what each attempt says of its edit's lift
        for _ in range(_PASSES):
            from_others = normalised(np.log(lift[edit] / message + _TINY))
            expected = np.einsum("ael,al->ae", reached, from_others) + missed
            support = sum_by(unit, np.log(expected) - own[:, :EASES], len(response))
            either = np.logaddexp(np.log(response) + support, np.log1p(-response))
            ease = normalised(unlifted + either)
            responding = ease * np.exp(np.log(response) + support - either)
            weight = responding[unit] / expected
            unmoved = 1 + (weight * missed - responding[unit]).sum(axis=1, keepdims=True)
            message = np.maximum(np.einsum("ae,ael->al", weight, reached) + unmoved, 1e-9)
            lift = normalised(np.log(self.lifts) + sum_by(edit, np.log(message), len(lift)))
        level = lifted(ease[unit], weight[:, :, None] * reached * from_others[:, None, :])
        beliefs = Beliefs(ease, responding, lift, level)
        self._learn_priors(seen, beliefs, later, sizes)
        return beliefs

    def _response(self, later: Indexes, sizes: Indexes) -> Floats:
        """By cause. Wrong diagnoses scatter over all causes, and so make up more of a small one."""
        typical = np.bincount(later, sizes**2, 2) / np.maximum(np.bincount(later, sizes, 2), 1)
        usual = self.usual_response[later]
        odds = usual / (1 - usual) * sizes / typical[later]
        new = (0, len(later) - len(self._tried))
        responded = CAUSE_WEIGHT * odds / (1 + odds) + np.pad(self._responded, new)
        return np.asarray(responded / (CAUSE_WEIGHT + np.pad(self._tried, new)))

    def _learn_priors(
        self, seen: Observations, beliefs: Beliefs, later: Indexes, sizes: Indexes
    ) -> None:
        self._eases = _blend(self._first_eases, EASE_WEIGHT, beliefs.ease)
        self.lifts = _blend(FIRST_LIFTS, LIFT_WEIGHT, beliefs.lift[np.unique(seen.attempt_edit)])
        tried = np.unique(seen.attempt_unit)
        responds, cause = beliefs.responding[tried].sum(axis=1), seen.unit_cause[tried]
        self._tried = np.bincount(cause, minlength=len(later)).astype(float)
        self._responded = np.bincount(cause, responds, len(later)).astype(float)
        say = sizes / sizes.max(initial=1)  # a large cause's tasks show best what is usual
        responded = RESPONSE_WEIGHT * np.array(FIRST_RESPONSE)
        responded += np.bincount(later, say * self._responded, 2)
        self.usual_response = responded / (
            RESPONSE_WEIGHT + np.bincount(later, say * self._tried, 2)
        )


def _blend(first_guess: Floats, weight: float, cases: Floats) -> Floats:
    return np.asarray((weight * first_guess + cases.sum(axis=0)) / (weight + len(cases)))
