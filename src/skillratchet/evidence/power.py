"""What a look costs, and what a pool can show."""

import math
from collections.abc import Sequence
from statistics import NormalDist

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
    typical_size = sum(size * size for size in sizes) / sum(sizes)
    tasks = sum(sizes) / (1 + _GROUP_CORRELATION * (typical_size - 1))
    # Solves gain = z * sqrt((noise + gain) / tasks): mended tasks add variance of their own.
    scale = (_z(1 - alpha) + _z(POWER)) ** 2 / tasks
    noise = RERUN_DISAGREEMENT / passes
    return min(1.0, scale / 2 + math.sqrt(scale**2 / 4 + scale * noise))


def tasks_to_settle(estimate: Estimate, alpha: float) -> int | None:
    """More tasks needed to prove the estimated gain, if it is real. None if there is no gain."""
    if estimate.mean <= 0:
        return None
    error = (estimate.high - estimate.low) / (2 * _z(1 - estimate.alpha))
    growth = ((_z(1 - alpha) + _z(POWER)) * error / estimate.mean) ** 2
    return max(10, math.ceil(estimate.tasks * (growth - 1) / 10) * 10)
