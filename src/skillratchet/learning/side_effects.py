"""What each edit does to the log-odds of every task, whatever its cause.

Most edits do next to nothing there, some harm, some help, and a few do either on a large scale.
How common each kind is gets learned in the run, so a careful teacher's edits need less checking.
"""

import numpy as np

from skillratchet.evidence.factorial import Indexes
from skillratchet.evidence.signflip import Floats
from skillratchet.learning.mending import normalised
from skillratchet.learning.observations import sum_by

KIND_MEAN, KIND_SD = np.array([-0.02, -0.35, 0.15, -0.5]), np.array([0.06, 0.2, 0.2, 1.5])
FIRST_SHARES, SHARE_WEIGHT = np.array([0.55, 0.36, 0.08, 0.01]), 8
_LONGEST_STEP, _WIDEST_SD = 2.0, 5.0


class SideEffects:
    """Edits that have not reached the trial keep their prior."""

    def __init__(self) -> None:
        self.mean, self.variance = np.zeros((2, 0))
        self._shares = FIRST_SHARES
        self._prior = np.zeros((2, 0))  # the normal that stands in for the kinds: mean, precision

    def usual(self) -> tuple[float, float]:
        """The mean and variance for a new edit. A sweeping effect shows at once, and is no risk."""
        shares = self._shares[:-1] / self._shares[:-1].sum()
        mean = shares @ KIND_MEAN[:-1]
        return float(mean), float(shares @ (KIND_SD**2 + (KIND_MEAN - mean) ** 2)[:-1])

    def grow(self, sizes: Floats, on_trial: Indexes) -> None:
        """`sizes` counts the blocks that each edit changes."""
        (mean, variance), known = self.usual(), on_trial[on_trial < len(self.mean)]
        guess = np.array([mean * sizes, variance * sizes, mean * sizes, 1 / (variance * sizes)])
        guess[:, known] = np.vstack([self.mean, self.variance, self._prior])[:, known]
        self.mean, self.variance, self._prior, self._sizes = guess[0], guess[1], guess[2:], sizes

    def step(
        self,
        on_trial: Indexes,
        features: Floats,
        surprise: Floats,
        weight: Floats,
        cell: Indexes,
        doubt: Floats,
    ) -> None:
        """A Newton step. Results of one `cell` share a level, whose variance is `doubt`."""
        weighted = features * weight[:, None]
        coupling = sum_by(cell, weighted, len(doubt))
        doubt = np.minimum(doubt, 1 / (np.bincount(cell, weight, len(doubt)) + 0.05))
        curvature = features.T @ weighted - (coupling.T * doubt) @ coupling
        start = self.mean[on_trial]
        pull = features.T @ surprise + curvature @ start
        for _ in range(2):
            prior_mean, prior_precision = self._prior[:, on_trial]
            covariance = np.linalg.inv(curvature + np.diag(prior_precision))
            mean, variance = covariance @ (pull + prior_precision * prior_mean), np.diag(covariance)
            precision = np.maximum(1 / variance - prior_precision, 1e-6)  # of the evidence alone
            evidence = mean / variance - prior_precision * prior_mean
            mean, variance = self._weigh_kinds(on_trial, evidence, precision)
            matched = np.maximum(1 / variance - precision, _WIDEST_SD**-2)
            self._prior[:, on_trial] = (mean * (precision + matched) - evidence) / matched, matched
        self.mean[on_trial] = start + np.clip(mean - start, -_LONGEST_STEP, _LONGEST_STEP)
        self.variance[on_trial] = variance

    def _weigh_kinds(
        self, on_trial: Indexes, evidence: Floats, precision: Floats
    ) -> tuple[Floats, Floats]:
        sizes = self._sizes[on_trial, None]
        prior_mean, prior_variance = KIND_MEAN * sizes, KIND_SD**2 * sizes
        variances = 1 / (precision[:, None] + 1 / prior_variance)
        means = variances * (evidence[:, None] + prior_mean / prior_variance)
        fit = np.log(variances / prior_variance) + means**2 / variances
        kind = normalised(np.log(self._shares) + (fit - prior_mean**2 / prior_variance) / 2)
        self._shares = (SHARE_WEIGHT * FIRST_SHARES + kind.sum(axis=0)) / (SHARE_WEIGHT + len(kind))
        mean = (kind * means).sum(axis=1)
        return mean, (kind * (variances + (means - mean[:, None]) ** 2)).sum(axis=1)
