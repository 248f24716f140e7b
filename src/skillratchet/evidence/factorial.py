"""Each block's effect, from runs that left out several blocks at once."""

import numpy as np
from numpy.typing import NDArray

from skillratchet.evidence.signflip import Estimate, Floats, from_sums

Indexes = NDArray[np.intp]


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

    def effect(self, block: int, alpha: float) -> Estimate | None:
        """Each unit's share in it stands in for a group's sum in the sign-flip test."""
        share, tasks = self._shares[:, block], len(self.tasks)
        if abs(share @ self._design[:, block] - 1) > 1e-6:  # it was only out with others
            return None
        weights = np.bincount(self._unit, share**2) / (share @ share)
        errors = np.bincount(self._unit, share * self._residuals)
        sums = (self._effects[block] - errors.sum()) * weights + errors
        return from_sums(np.round(tasks * sums, 9), tasks * weights, alpha)

    def whole_scores(self) -> Floats:
        """By task, with every block in. Their spread includes the doubt about the effects."""
        errors = np.bincount(self._task, self._shares @ self._absent.sum(axis=0) * self._residuals)
        return np.asarray(self._score + self._absent @ self._effects + errors - errors.mean())

    def _means(self, values: Floats) -> Floats:
        totals = np.zeros((len(self.tasks), values.shape[1]))
        np.add.at(totals, self._task, values)
        return np.asarray(totals / np.bincount(self._task)[:, None])
