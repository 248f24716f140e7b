"""The sign-flip test on group sums, and the interval that inverts it.

Flipping the signs of a set S of groups gives a total at least as large as the observed one exactly
when the sum over S is at most zero. So p is the share of all subsets whose sum is at most zero, and
the interval's ends are quantiles of the subsets' means.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_GRID = 1 << 16
_LISTED_GROUPS = 14
_DRAWS, _DRAWS_AT_ONCE = 40_000, 2_000
_JUST_ABOVE_ZERO = 1e-6


@dataclass(frozen=True)
class Estimate:
    """A mean over tasks. Each end of the interval, like `p`, is one-sided at `alpha`."""

    mean: float
    low: float
    high: float
    p: float
    alpha: float
    tasks: int
    groups: int


def sign_flip_p(sums: Floats) -> float:
    """One-sided, for a gain. Exact for whole numbers; other sums are put on a fine grid first."""
    sums = sums[np.abs(sums) > 1e-12]
    if not np.allclose(sums, np.rint(sums), rtol=0, atol=1e-9):
        # The scale ignores the signs, so the test on the rounded sums is still exact.
        sums = sums * max(_GRID, 16 * len(sums)) / np.abs(sums).sum()
    steps = np.rint(sums).astype(int)
    losses = int(-steps[steps < 0].sum())
    chance = np.zeros(losses + 1)  # of each total of flipped-down sizes, up to the observed one
    chance[0] = 1.0
    for size in np.abs(steps[steps != 0]):
        if size <= losses:
            chance[size:] += chance[:-size].copy()
        chance /= 2
    return min(1.0, float(chance.sum()))


def paired(
    differences: Sequence[float], groups: Sequence[str], alpha: float, passes: int = 1
) -> Estimate:
    """Estimate a gain from one difference for each task, summed over that task's passes."""
    return from_sums(*_by_group(differences, groups), alpha, passes)


def from_sums(sums: Floats, sizes: Floats, alpha: float, passes: int = 1) -> Estimate:
    """From each group's summed difference, and the tasks that it counts for."""
    mean, low, high = _interval(sums / passes, sizes, alpha)
    p = sign_flip_p(sums)
    # The ends are sampled and widened, and the test is exact: where they differ, the test rules.
    low = max(low, min(_JUST_ABOVE_ZERO, mean)) if p <= alpha else min(low, 0.0)
    worse = sign_flip_p(-sums) <= alpha
    high = min(high, max(-_JUST_ABOVE_ZERO, mean)) if worse else max(high, 0.0)
    return Estimate(mean, max(low, -1.0), min(high, 1.0), p, alpha, round(sizes.sum()), len(sums))


def mean_score(scores: Sequence[float], groups: Sequence[str]) -> tuple[float, float, float]:
    """A mean score with its 95% interval."""
    mean, low, high = _interval(*_by_group(scores, groups), alpha=0.025)
    return mean, max(low, 0.0), min(high, 1.0)


def _by_group(values: Sequence[float], groups: Sequence[str]) -> tuple[Floats, Floats]:
    index = np.unique(np.asarray(groups), return_inverse=True)[1]
    return np.bincount(index, weights=values).astype(float), np.bincount(index).astype(float)


def _interval(sums: Floats, sizes: Floats, alpha: float) -> tuple[float, float, float]:
    totals = _subset_totals(np.column_stack([sums, sizes]))
    filled = totals[totals[:, 1] > 0]
    means = np.sort(filled[:, 0] / filled[:, 1])
    rank = math.floor(alpha * len(totals)) - (len(totals) - len(filled))
    low, high = (means[rank], means[-1 - rank]) if rank >= 0 else (-math.inf, math.inf)
    # When few tasks differ, subsets cannot show what the unseen ones might do.
    mean, floor = float(sums.sum() / sizes.sum()), -math.log(alpha) / float(sizes.sum())
    return mean, min(float(low), mean - floor), max(float(high), mean + floor)


def _subset_totals(rows: Floats) -> Floats:
    """Column totals over every subset of the rows or, for many rows, over random subsets."""
    if len(rows) <= _LISTED_GROUPS:
        chosen = (np.arange(1 << len(rows))[:, None] >> np.arange(len(rows))) & 1
        return np.asarray(chosen @ rows, dtype=float)
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    rng, shape = np.random.default_rng(0), (_DRAWS_AT_ONCE, len(kinds))

    def taken() -> NDArray[np.integer]:
        if len(kinds) < len(rows):
            return rng.binomial(counts, 0.5, shape)
        return rng.integers(2, size=shape, dtype=np.int8)  # the same, and much quicker

    return np.concatenate([taken() @ kinds for _ in range(_DRAWS // _DRAWS_AT_ONCE)], dtype=float)
