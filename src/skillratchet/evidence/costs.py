"""What a change does to the dollars, tokens, turns and seconds of a rollout."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from skillratchet.core.values import COSTS
from skillratchet.evidence.signflip import Estimate, Floats, paired

Usage = Mapping[str, float]
_LEAST_KNOWN = 0.8  # the rollouts that report no cost are often the dearest
_LEAST_SECONDS = 0.05  # below this, the clock measures the runner


@dataclass(frozen=True)
class CostEffect:
    """`delta` is the change for each rollout, from the mean `base`.

    It leaves out the `unknown` rollouts, which did not report this cost.
    """

    base: float
    delta: float
    low: float
    high: float
    tasks: int
    unknown: int


Costs = dict[str, CostEffect]


def measured(usages: Sequence[Usage | None]) -> dict[str, Floats]:
    """Each cost that is worth comparing, with NaN where a rollout lacks it."""
    reported = set().union(*filter(None, usages))
    found = {}
    for name in (each for each in COSTS if each in reported):
        values = np.array([each.get(name, np.nan) if each else np.nan for each in usages], float)
        known = values[~np.isnan(values)]
        is_trivial = known.mean() <= _LEAST_SECONDS * (name == "seconds")
        is_one_call = name == "turns" and (known == 1).all()
        if len(known) >= _LEAST_KNOWN * len(values) and not (is_trivial or is_one_call):
            found[name] = values
    return found


def in_units(found: Estimate | None, base: float, unknown: int) -> CostEffect | None:
    """From an estimate on costs over `base`. With too few groups, a cost has no bounds at all."""
    if found is None or not np.isfinite([found.low, found.high]).all():
        return None
    delta, low, high = ((base or 1) * each for each in (found.mean, found.low, found.high))
    return CostEffect(base, delta, low, high, found.tasks, unknown)


def paired_costs(
    before: tuple[ArrayLike, Sequence[Usage | None]],
    after: tuple[ArrayLike, Sequence[Usage | None]],
    groups: ArrayLike,
    alpha: float,
) -> Costs:
    """Each side has the number of each rollout's task, and its usage. `groups` is by task."""
    costs, group = {}, np.asarray(groups)
    for name, values in measured([*before[1], *after[1]]).items():
        split = zip((before[0], after[0]), np.split(values, [len(before[1])]), strict=True)
        sides = [(np.asarray(task)[~np.isnan(each)], each[~np.isnan(each)]) for task, each in split]
        trials = np.minimum(*(np.bincount(task, minlength=len(group)) for task, _ in sides))
        old, new = (_means(*side, trials) for side in sides)
        if (both := ~np.isnan(new - old)).any():
            base = float(old[both].mean())
            found = paired((new - old)[both] / (base or 1), group[both], alpha, bounded=False)
            if effect := in_units(found, base, int(np.isnan(values).sum())):
                costs[name] = effect
    return costs


def main_cost(costs: Costs) -> CostEffect | None:
    """The one that decides what is cheaper. It is fixed by what is known, not by what it shows."""
    return next((costs[name] for name in COSTS if name in costs), None)


def _means(task: np.ndarray, values: Floats, trials: np.ndarray) -> Floats:
    """Of each task's first so many. A mean of many less one of few is skewed, and no fair pair."""
    order = np.argsort(task, kind="stable")
    task, values = task[order], values[order]
    kept = np.arange(len(task)) - np.searchsorted(task, task) < trials[task]
    totals = np.bincount(task[kept], values[kept], len(trials))
    return np.asarray(totals / np.where(trials, trials, np.nan))
