"""Holding pairs against the thresholds. The unit is the pair, within its fixture and family."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from skillratchet.core.text import points
from skillratchet.evidence.power import look_alpha
from skillratchet.evidence.signflip import from_sums
from skillratchet.experiments.config import Gain, Guard
from skillratchet.experiments.records import Pair

_ROUNDING = 1e-9


@dataclass(frozen=True)
class Effect:
    """Treatment minus control, with its 95% interval. `p` is one-sided, for a gain."""

    delta: float
    low: float
    high: float
    p: float
    pairs: int
    wins: int
    losses: int


@dataclass(frozen=True)
class Condition:
    wanted: str
    found: str
    holds: bool


@dataclass(frozen=True)
class Hypothesis:
    """It never `holds` on no pairs. Until all are in, that says how it stands so far."""

    name: str
    holds: bool
    effect: Effect | None
    families: dict[str, Effect]
    conditions: list[Condition]


def effect_of(pairs: Sequence[Pair]) -> Effect:
    """Each fixture and family weighs the same, however many of its pairs are in."""
    sizes = Counter((each.family, each.fixture) for each in pairs)
    weights = np.array([len(pairs) / len(sizes) / sizes[p.family, p.fixture] for p in pairs])
    differences = np.array([each.difference for each in pairs])
    found = from_sums(differences * weights, weights, look_alpha(1))
    wins, losses = (int(np.sum(differences == sign)) for sign in (1, -1))
    return Effect(found.mean, found.low, found.high, found.p, len(pairs), wins, losses)


def gain_conditions(
    gain: Gain, whole: Effect, families: Mapping[str, Effect | None]
) -> list[Condition]:
    reached = whole.delta >= gain.min_gain - _ROUNDING
    found = [
        Condition(
            f"The mean paired difference is at least {100 * gain.min_gain:g} points",
            points(whole.delta),
            reached,
        )
    ]
    if gain.max_p:
        found.append(
            Condition(f"p is at most {gain.max_p:g}", f"{whole.p:.2g}", whole.p <= gain.max_p)
        )
    for family, each in families.items():
        delta, pairs = (each.delta, each.pairs) if each else (0.0, 0)
        found.append(Condition(f"It is above 0 in {family}", points(delta), delta > _ROUNDING))
        enough = f"{family} has {gain.min_pairs} complete pairs"
        found += [Condition(enough, str(pairs), pairs >= gain.min_pairs)] * (gain.min_pairs > 1)
    tally = f"{whole.losses} to {whole.wins}"
    return [*found, Condition("Losses do not outnumber wins", tally, whole.losses <= whole.wins)]


def gain_hypothesis(
    name: str, gain: Gain, pairs: Sequence[Pair], families: Sequence[str], failed_oracles: int
) -> Hypothesis:
    whole, by_family = _effects(pairs)
    every = {family: by_family.get(family) for family in families}
    conditions = gain_conditions(gain, whole, every) if whole else []
    conditions.append(
        Condition("Every deciding oracle passes", f"{failed_oracles} failed", not failed_oracles)
    )
    return _hypothesis(name, whole, by_family, conditions)


def is_no_worse(guard: Guard, delta: float) -> bool:
    return delta >= -guard.margin - _ROUNDING


def guard_hypothesis(name: str, guard: Guard, pairs: Sequence[Pair]) -> Hypothesis:
    whole, by_family = _effects(pairs)
    delta, treatments = whole.delta if whole else 0.0, [each.treatment for each in pairs]
    margin = f", within {100 * guard.margin:g} points" * bool(guard.margin)
    arms = [*treatments, *(each.control for each in pairs)]
    lesson = {
        "no_harm": _all(
            "The lesson's bytes are unchanged", [t.lesson_unchanged for t in treatments]
        ),
        "retirement": _all(
            "Every treatment retires the lesson", [t.lesson == "retired" for t in treatments]
        ),
    }
    conditions = [
        Condition(
            f"Treatment passes as often as control{margin}",
            points(delta),
            is_no_worse(guard, delta),
        ),
        _all("Both arms pass the regression tests", [each.regression for each in arms]),
        lesson[name],
    ]
    return _hypothesis(name, whole, by_family, conditions)


def _all(wanted: str, each: Sequence[bool]) -> Condition:
    return Condition(wanted, f"{sum(each)} of {len(each)}", all(each))


def _effects(pairs: Sequence[Pair]) -> tuple[Effect | None, dict[str, Effect]]:
    families = sorted({each.family for each in pairs})
    by_family = {name: effect_of([p for p in pairs if p.family == name]) for name in families}
    return effect_of(pairs) if pairs else None, by_family


def _hypothesis(
    name: str, whole: Effect | None, families: dict[str, Effect], conditions: list[Condition]
) -> Hypothesis:
    holds = whole is not None and all(each.holds for each in conditions)
    return Hypothesis(name, holds, whole, families, conditions if whole else [])
