"""The sign-flip test on group sums, and the interval that inverts it.

Flipping the signs of a set S of groups gives a total at least as large as the observed one exactly
when the sum over S is at most zero. So p is the share of all subsets whose sum is at most zero, and
the interval's ends are quantiles of the subsets' means.

Among thousands of groups only the largest are flipped one by one. The total of the many small ones
is as good as normal, and taking it so keeps the time linear.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

_GRID = 1 << 16
_LISTED_GROUPS, _DRAWN_GROUPS, _FLIPPED_GROUPS = 14, 500, 2_000
_DRAWS, _DRAWS_AT_ONCE = 40_000, 2_000
_ROWS_A_KIND = 40  # from here on, a binomial draw for each kind is quicker than a bit for each row
_JUST_ABOVE_ZERO = 1e-6


@dataclass(frozen=True)
class Estimate:
    """A mean over tasks. Each end of the interval is one-sided at `alpha`, as is each p."""

    mean: float
    low: float
    high: float
    p: float
    p_loss: float
    alpha: float
    tasks: int
    groups: int


def sign_flip_p(sums: Floats) -> float:
    """One-sided, for a gain. Exact for whole numbers; other sums are put on a fine grid first."""
    sums = sums[np.abs(sums) > 1e-12]
    sums = sums[np.lexsort((sums, np.abs(sums)))]
    small = len(sums) - _FLIPPED_GROUPS if len(sums) > 2 * _FLIPPED_GROUPS else 0
    span, step = np.abs(sums[small:]).sum(), 1.0
    if span <= 4 * _GRID and np.allclose(sums, np.rint(sums), rtol=0, atol=1e-9):
        sums = np.rint(sums) / max(np.gcd.reduce(np.rint(sums).astype(int)), 1)
    else:
        # The scale ignores the signs, so the test on the rounded sums is still exact.
        sums, step = sums * _GRID / span, 0.0
        sums[small:] = np.rint(sums[small:])
    losses, sizes = -sums[sums < 0].sum(), np.abs(sums[small:]).astype(int)
    # Of each total of flipped-down sizes, up to the observed one.
    chance = np.zeros(int(min(losses, sizes.sum())) + 1)
    chance[0] = 1.0
    for size in sizes[sizes > 0]:
        if size < len(chance):
            chance[size:] += chance[:-size].copy()
        chance /= 2
    rest = _chance_of_at_most(losses - np.arange(len(chance)), np.abs(sums[:small]), step)
    return min(1.0, float(chance @ rest))


def paired(
    differences: ArrayLike, groups: ArrayLike, alpha: float, passes: int = 1, bounded: bool = True
) -> Estimate:
    """Estimate a gain from one difference for each task, summed over that task's passes."""
    return from_sums(*_by_group(differences, groups), alpha, passes, bounded)


def from_sums(
    sums: Floats, sizes: Floats, alpha: float, passes: int = 1, bounded: bool = True
) -> Estimate:
    """From each group's summed difference, and the tasks that it counts for.

    Scores are `bounded`. For costs, a task that was not seen may differ as those that did differ.
    """
    differing = np.abs(sums / passes / np.maximum(sizes, 1))[np.abs(sums) > _JUST_ABOVE_ZERO]
    unseen = 1.0 if bounded or not len(differing) else float(differing.mean())
    mean, low, high = _interval(sums / passes, sizes, alpha, unseen)
    p, p_loss = sign_flip_p(sums), sign_flip_p(-sums)
    # The ends are sampled and widened, and the test is exact: where they differ, the test rules.
    low = max(low, min(_JUST_ABOVE_ZERO, mean)) if p <= alpha else min(low, 0.0)
    high = min(high, max(-_JUST_ABOVE_ZERO, mean)) if p_loss <= alpha else max(high, 0.0)
    low, high = (max(low, -1.0), min(high, 1.0)) if bounded else (low, high)
    return Estimate(mean, low, high, p, p_loss, alpha, round(sizes.sum()), len(sums))


def mean_score(scores: ArrayLike, groups: ArrayLike) -> tuple[float, float, float]:
    """A mean score with its 95% interval."""
    mean, low, high = _interval(*_by_group(scores, groups), alpha=0.025)
    return mean, max(low, 0.0), min(high, 1.0)


def narrowest(alpha: float, tasks: float) -> float:
    """Half the width of a score's interval on so many tasks, however alike they are."""
    return -math.log(alpha) / tasks


def _by_group(values: ArrayLike, groups: ArrayLike) -> tuple[Floats, Floats]:
    index = np.unique(np.asarray(groups), return_inverse=True)[1]
    return np.bincount(index, np.asarray(values)).astype(float), np.bincount(index).astype(float)


def _chance_of_at_most(totals: Floats, sizes: Floats, step: float) -> Floats:
    """That a random subset of these sizes, which are multiples of `step`, sums to no more."""
    if not len(sizes):
        return np.ones(len(totals))
    if sizes[0] == sizes[-1]:
        taken = np.arange(1, len(sizes) + 1)
        ways = np.append(0, np.log(taken[::-1] / taken).cumsum())
        below = np.exp(ways - len(sizes) * math.log(2)).cumsum()
        return np.asarray(below[np.minimum(totals / sizes[0] + 1e-9, len(sizes)).astype(int)])
    distances = (sizes.sum() / 2 - totals - step / 2) / math.sqrt(sizes @ sizes / 2)
    return np.array([math.erfc(each) / 2 for each in distances])


def _interval(
    sums: Floats, sizes: Floats, alpha: float, unseen: float = 1.0
) -> tuple[float, float, float]:
    totals = _subset_totals(np.column_stack([sums, sizes]))
    filled = totals[totals[:, 1] > 0]
    means = np.sort(filled[:, 0] / filled[:, 1])
    rank = math.floor(alpha * len(totals)) - (len(totals) - len(filled))
    low, high = (means[rank], means[-1 - rank]) if rank >= 0 else (-math.inf, math.inf)
    # When few tasks differ, subsets cannot show what the unseen ones might do.
    mean, floor = float(sums.sum() / sizes.sum()), unseen * narrowest(alpha, float(sizes.sum()))
    return mean, min(float(low), mean - floor), max(float(high), mean + floor)


def _subset_totals(rows: Floats) -> Floats:
    """Column totals over every subset of the rows or, for many rows, over random subsets."""
    if len(rows) <= _LISTED_GROUPS:
        chosen = (np.arange(1 << len(rows))[:, None] >> np.arange(len(rows))) & 1
        return np.asarray(chosen @ rows, dtype=float)
    if len(rows) > 2 * _DRAWN_GROUPS:
        centred = rows[:, 0] - rows[:, 1] * rows[:, 0].sum() / rows[:, 1].sum()
        sway = centred**2 / (centred @ centred or 1) + rows[:, 1] ** 2 / (rows[:, 1] @ rows[:, 1])
        order = np.lexsort((*rows.T, sway))
        many, few = rows[order[:-_DRAWN_GROUPS]], rows[order[-_DRAWN_GROUPS:]]
        return _subset_totals(few) + np.random.default_rng(1).multivariate_normal(
            many.sum(axis=0) / 2, many.T @ many / 4, _DRAWS, check_valid="ignore"
        )
    kinds, counts = np.unique(rows, axis=0, return_counts=True)
    rng, in_order = np.random.default_rng(0), np.repeat(kinds, counts, axis=0)

    def totals() -> Floats:
        if _ROWS_A_KIND * len(kinds) < len(rows):
            return np.asarray(rng.binomial(counts, 0.5, (_DRAWS_AT_ONCE, len(kinds))) @ kinds)
        bits = rng.integers(256, size=(_DRAWS_AT_ONCE, len(rows) // 8 + 1), dtype=np.uint8)
        return np.asarray(np.unpackbits(bits, axis=1, count=len(rows)) @ in_order)

    return np.concatenate([totals() for _ in range(_DRAWS // _DRAWS_AT_ONCE)])
