"""What a look costs, and what a pool can show."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np

from skillratchet.evidence.signflip import Estimate

POWER = 0.8
RERUN_DISAGREEMENT = 0.2  # real agents show 14-29%
_GROUP_CORRELATION = 0.2
_z = NormalDist().inv_cdf


def look_alpha(look: int) -> float:
    """The one-sided level of the k-th look at a pool: 2.5%, 1.5%, 1%, and 10% over all looks."""
    return 0.3 / ((look + 2) * (look + 3))


def fewest_groups(alpha: float) -> int:
    """With fewer, even a win in every group is not significant."""
    return math.ceil(-math.log2(alpha))


def detectable_gain(sizes: Sequence[int], passes: int, alpha: float) -> float:
    """The true gain that groups of these sizes prove four times in five, for a typical agent."""
    # Solves gain = z * sqrt((noise + gain) / tasks): mended tasks add variance of their own.
    scale = (_z(1 - alpha) + _z(POWER)) ** 2 / _worth_in_tasks(sizes)
    noise = RERUN_DISAGREEMENT / passes
    return min(1.0, scale / 2 + math.sqrt(scale**2 / 4 + scale * noise))


def mcnemar_power(sizes: Sequence[int], gain: float, disagreement: float, alpha: float) -> float:
    """The chance that one pass proves this gain, when reruns disagree on that share of tasks."""
    noise = min(disagreement, 1 - gain) / 2
    chances = [gain + noise, noise, max(1 - gain - 2 * noise, 0)]
    draws = np.random.default_rng(0).multinomial(round(_worth_in_tasks(sizes)), chances, 20_000)
    wins, losses = draws[:, 0], draws[:, 1]
    return float(np.mean(wins - losses - 1 > _z(1 - alpha) * np.sqrt(wins + losses)))


def tasks_to_settle(estimate: Estimate, alpha: float, margin: float = 0.0) -> int | None:
    """More tasks needed to prove the estimated gain, if it is real. None if there is no gain."""
    if estimate.mean + margin <= 0:
        return None
    error = (estimate.high - estimate.low) / (2 * _z(1 - estimate.alpha))
    growth = ((_z(1 - alpha) + _z(POWER)) * error / (estimate.mean + margin)) ** 2
    return max(10, math.ceil(estimate.tasks * (growth - 1) / 10) * 10)


def power_left(look: int, growth: float = 1.0) -> float:
    """The chance that this look proves a gain which the first would prove four times in five."""
    first = _z(1 - look_alpha(1)) + _z(POWER)
    return NormalDist().cdf(first * math.sqrt(growth) - _z(1 - look_alpha(look)))


def growth_to_restore(look: int) -> float:
    """By what factor a pool must grow for this look to have the power of the first."""
    first, this = (_z(1 - look_alpha(each)) + _z(POWER) for each in (1, look))
    return (this / first) ** 2


def groups_for_margin(margin: float, alpha: float) -> int:
    """How many it takes to rule out a loss of `margin`, when no task differs at all."""
    return math.ceil(_z(1 - alpha) ** 2 * (1 - margin) / margin)


def for_margins(estimate: Estimate, sizes: Sequence[int]) -> Estimate:
    """The interval, made safe for saying that a difference is small.

    A loss of d needs a share d of the tasks to differ. A sample with fewer of them shows too little
    spread, so an end that lies across zero is at least as far out as that share's spread puts it.
    """
    low, high = (
        sign * _score_bound(sign * estimate.mean, sizes, estimate.alpha) for sign in (-1, 1)
    )
    return replace(
        estimate,
        low=estimate.low if estimate.low > 0 else min(estimate.low, low),
        high=estimate.high if estimate.high < 0 else max(estimate.high, high),
    )


def _score_bound(share: float, sizes: Sequence[int], alpha: float) -> float:
    """Wilson's upper bound."""
    scale = _z(1 - alpha) ** 2 / _worth_in_tasks(sizes)
    square = scale * share * (1 - share) + scale**2 / 4
    return (share + scale / 2 + math.sqrt(square)) / (1 + scale) if square >= 0 else -1.0


def _worth_in_tasks(sizes: Sequence[int]) -> float:
    """As many independent tasks as these groups are worth."""
    typical_size = sum(size * size for size in sizes) / sum(sizes)
    return sum(sizes) / (1 + _GROUP_CORRELATION * (typical_size - 1))
