"""Each block's effect, from runs that left out several blocks at once."""

from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from skillratchet.evidence.signflip import Estimate, Floats, from_sums

Indexes = NDArray[np.intp]
_FALSE_PAIRS = 0.05  # the chance of finding a pair where there is none
MOST_PAIRS = 20
_WIDENING = 1.08  # for joint effects too faint to find; without it 90 of 100 audits held, not 95


class Factorial:
    """Least squares within tasks. `present` has a row a rollout, and a column a block.

    Tasks of one group, or that shared their prompts, must be in one unit.
    """

    def __init__(self, task: Indexes, unit: Indexes, present: Floats, score: Floats) -> None:
        self.tasks, self._task = np.unique(task, return_inverse=True)
        self._unit = np.unique(unit, return_inverse=True)[1]
        self._absent, self._score = 1 - self._means(present), self._means(score[:, None])[:, 0]
        self._design = present - 1 + self._absent[self._task]
        scores = score - self._score[self._task]
        inverse = np.linalg.pinv(self._design.T @ self._design, hermitian=True)
        self._shares = self._design @ inverse  # of each rollout in each effect
        self._effects = self._shares.T @ scores
        # The fit has drawn each unit's residuals towards zero by its leverage.
        leverage = np.bincount(self._unit, (self._shares * self._design).sum(axis=1))
        contrasts = np.bincount(self._unit, 1 - 1 / np.bincount(self._task)[self._task])
        kept = np.clip(1 - leverage / np.maximum(contrasts, 1), 0.05, 1)
        self._residuals = (scores - self._design @ self._effects) / np.sqrt(kept[self._unit])

    def joint_pair(self, blocks: int) -> tuple[int, int] | None:
        """Two of the first `blocks` whose absence together does clearly more or less than each."""
        design, residuals = self._design[:, :blocks], self._residuals[:, None]
        spread = np.sqrt((design**2 * residuals**2).T @ design**2)
        clarity = np.triu(np.abs((design * residuals).T @ design) / (spread + 1e-6), 1)
        one, other = np.unravel_index(clarity.argmax(), clarity.shape)
        bar = NormalDist().inv_cdf(1 - _FALSE_PAIRS / blocks**2)
        return (int(one), int(other)) if clarity.max() > bar else None

    def effect(self, block: int, alpha: float, bounded: bool = True) -> Estimate | None:
        """Each unit's share in it stands in for a group's sum in the sign-flip test."""
        share, tasks = self._shares[:, block], len(self.tasks)
        if abs(share @ self._design[:, block] - 1) > 1e-6:  # it was only out with others
            return None
        weights = np.bincount(self._unit, share**2) / (share @ share)
        errors = _WIDENING * np.bincount(self._unit, share * self._residuals)
        sums = (self._effects[block] - errors.sum()) * weights + errors
        return from_sums(np.round(tasks * sums, 9), tasks * weights, alpha, bounded=bounded)

    def whole_scores(self) -> Floats:
        """By task, with every block in. Their spread includes the doubt about the effects."""
        errors = np.bincount(self._task, self._shares @ self._absent.sum(axis=0) * self._residuals)
        return np.asarray(self._score + self._absent @ self._effects + errors - errors.mean())

    def _means(self, values: Floats) -> Floats:
        totals = np.zeros((len(self.tasks), values.shape[1]))
        np.add.at(totals, self._task, values)
        return np.asarray(totals / np.bincount(self._task)[:, None])


def with_joint_effects(task: Indexes, unit: Indexes, present: Floats, score: Floats) -> Factorial:
    """A pair's term is on unless both are out, so a block's effect is that in the whole skill.

    Without it, a rule would be blamed for the harm that it does when its exception is left out.
    """
    fit, blocks, pairs = (
        Factorial(task, unit, present, score),
        present.shape[1],
        set[tuple[int, int]](),
    )
    while len(pairs) < MOST_PAIRS and (pair := fit.joint_pair(blocks)) and pair not in pairs:
        pairs.add(pair)
        present = np.column_stack([present, present[:, pair].max(axis=1)])
        fit = Factorial(task, unit, present, score)
    return fit
