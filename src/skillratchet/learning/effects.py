"""One logistic model of all the evidence on the edits.

The log-odds of a score are the task's ease plus, for each edit that was on, three effects: one on
every task, one on tasks of its cause, and one on the tasks that it was written from. The last soaks
up memorising, and counts for nothing in the edit's gain.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from skillratchet.learning.casebook import Casebook
from skillratchet.learning.lab import Lab

Floats = NDArray[np.float64]

EASE_SD = 3.0
PRIOR_MEAN = np.array([[-0.15], [1.0], [1.0]])
PRIOR_SD = np.array([[0.2], [1.5], [3.0]])
# A few edits help or harm everywhere, and by far more than the usual prior allows.
SWEEPING_SHARE, SWEEPING_SD = 0.05, 2.0
_LEAST_WEIGHT, _LONGEST_STEP = 0.02, 2.0


def logistic(log_odds: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(log_odds / 2)


class Effects:
    """Columns follow `edits`, the proposals that have reached the trial."""

    def __init__(self, lab: Lab, casebook: Casebook) -> None:
        self._lab, self._casebook = lab, casebook
        self.edits: list[int] = []
        self.ease = np.zeros(len(lab.tasks))
        self.noise = 1.0  # variance of the scores, as a share of that of a pass or fail
        self._effects, self._sd = np.zeros((2, 3, 0))

    def fit(self, steps: int = 2) -> None:
        """Newton steps towards the posterior's mode, from where the last fit ended."""
        lab = self._lab
        self.edits += [
            i for i, p in enumerate(lab.proposals) if p.rung >= 3 and i not in self.edits
        ]
        self.column = {edit: column for column, edit in enumerate(self.edits)}
        new = len(self.edits) - self._effects.shape[1]
        self._effects = np.hstack([self._effects, np.repeat(PRIOR_MEAN, new, axis=1)])
        self._sd = np.hstack([self._sd, np.repeat(PRIOR_SD, new, axis=1)])
        tasks, features, scores = self._design()
        chance = scores.mean() * (1 - scores.mean())
        self.noise = float(np.clip(scores.var() / chance, 0.1, 1.0)) if chance else 1.0
        for _ in range(steps):
            self._step(tasks, features, scores)
            self._weigh_sweeping()
        self.shift: Floats = self._effects[0] + self._scope * self._effects[1]

    def log_odds(self, on: Sequence[int]) -> Floats:
        """For each task, with these edits on."""
        columns = [self.column[edit] for edit in on]
        return np.asarray(self.ease + self.shift[:, columns].sum(axis=1))

    def gains(self, context: Sequence[int]) -> tuple[Floats, Floats]:
        """What each edit adds to the pool's mean score on top of `context`, and its error."""
        start, count = self.log_odds(context)[:, None], len(self.edits)
        blur = (1 + 0.2 * self._ease_variance[:, None]) ** -0.5  # an ease is itself uncertain
        after = logistic((start + self.shift) * blur)
        slope = after * (1 - after) * blur
        wide, own = slope.mean(axis=0), (slope * self._scope).mean(axis=0)
        spread, between = np.diag(self._covariance), np.diag(self._covariance, count)[:count]
        variance = wide**2 * spread[:count] + own**2 * spread[count : 2 * count]
        error = np.sqrt(np.maximum(variance + 2 * wide * own * between, 1e-12))
        return (after - logistic(start * blur)).mean(axis=0), error

    def own_variance(self) -> Floats:
        return np.diag(self._covariance)[len(self.edits) : 2 * len(self.edits)].astype(float)

    def _design(self) -> tuple[NDArray[np.intp], Floats, Floats]:
        lab = self._lab
        self.own, taught = np.zeros((2, len(lab.tasks), len(self.edits)))
        for column, edit in enumerate(self.edits):
            self.own[self._casebook.members[lab.proposals[edit].cause], column] = 1
            taught[list(lab.proposals[edit].taught), column] = 1
        # Diagnoses miss some of a cause's tasks, so every other task has a share in it.
        self._scope = np.maximum(self.own, self.own.mean(axis=0))
        known = self.column.keys()
        results = [result for result in lab.results if known >= set(result.on)]
        results.sort(key=lambda result: result.task)
        tasks = np.array([result.task for result in results])
        on = np.zeros((len(results), len(self.edits)))
        rows = [row for row, result in enumerate(results) for _ in result.on]
        on[rows, [self.column[edit] for result in results for edit in result.on]] = 1
        features = np.hstack([on, on * self._scope[tasks], on * taught[tasks]])
        return tasks, features, np.array([result.score for result in results])

    def _step(self, tasks: NDArray[np.intp], features: Floats, scores: Floats) -> None:
        """The eases are eliminated first, so only a system of the edits' size is solved."""
        size, effects = len(self.ease), self._effects.ravel()
        mean, sd = np.repeat(PRIOR_MEAN, len(self.edits)), self._sd.ravel()
        chance = logistic(self.ease[tasks] + features @ effects)
        weight = np.maximum(chance * (1 - chance), _LEAST_WEIGHT) / self.noise
        surprise = (scores - chance) / self.noise
        weighted = features * weight[:, None]
        present, firsts = np.unique(tasks, return_index=True)
        coupling = np.zeros((size, len(effects)))
        coupling[present] = np.add.reduceat(weighted, firsts)
        self._ease_variance = 1 / (np.bincount(tasks, weight, size) + EASE_SD**-2)
        ease_step = (
            np.bincount(tasks, surprise, size) - self.ease / EASE_SD**2
        ) * self._ease_variance
        curvature = features.T @ weighted - (coupling.T * self._ease_variance) @ coupling
        self._covariance = np.linalg.inv(curvature + np.diag(sd**-2.0))
        gradient = features.T @ surprise - (effects - mean) / sd**2 - coupling.T @ ease_step
        step = np.clip(self._covariance @ gradient, -_LONGEST_STEP, _LONGEST_STEP)
        self._effects = self._effects + step.reshape(3, -1)
        ease_step -= (coupling @ step) * self._ease_variance
        self.ease = self.ease + np.clip(ease_step, -_LONGEST_STEP, _LONGEST_STEP)

    def _weigh_sweeping(self) -> None:
        """Widen each edit's prior for every task by the chance that it is one of the sweeping."""
        variance = np.diag(self._covariance)[: len(self.edits)]
        precision = np.maximum(1 / variance - self._sd[0] ** -2.0, 0)  # of the evidence alone
        pull = (self._effects[0] - PRIOR_MEAN[0]) / variance
        usual, sweeping = (
            (pull**2 / (precision + sd**-2.0) - np.log1p(precision * sd**2)) / 2
            for sd in (PRIOR_SD[0, 0], SWEEPING_SD)
        )
        chance = logistic(sweeping - usual + np.log(SWEEPING_SHARE / (1 - SWEEPING_SHARE)))
        self._sd[0] = np.sqrt(PRIOR_SD[0] ** 2 + chance * SWEEPING_SD**2)
