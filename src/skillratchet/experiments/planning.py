"""What an experiment will take, and what it can detect."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np

from skillratchet.core.text import dollars
from skillratchet.evidence.power import look_alpha
from skillratchet.evidence.signflip import sign_flip_p
from skillratchet.experiments.config import Guard, Role
from skillratchet.experiments.hypotheses import Effect, gain_conditions, is_no_worse
from skillratchet.experiments.study import Study

GUARD_PASSES = 0.95  # an assumption, for both arms
_GAINS, _DRAWS = (0.0, 0.1, 0.25, 0.4, 0.6), 2000
_SURE_CALL = 0.99


@dataclass(frozen=True)
class Price:
    """Of one call. `basis` says where `usual` comes from."""

    usual: float
    most: float
    basis: str


@dataclass(frozen=True)
class Chance:
    """At this true gain: that its thresholds hold, that p ≤ 0.025, and that guards hold too."""

    gain: float
    holds: float
    significant: float
    accepted: float


@dataclass(frozen=True)
class ExperimentPlan:
    """`usd` is an estimate, and `most_usd` what it costs if every call uses its limit."""

    design: str
    pairs: int
    calls: int
    stages: dict[str, int]
    hooks: int
    prices: dict[str, Price]
    usd: float
    most_usd: float
    usd_cap: float | None
    fits: bool
    control_passes: float
    chances: list[Chance]
    notes: list[str]


def plan_of(
    study: Study, repeats: int, prices: Mapping[str, Price], cap: float | None
) -> ExperimentPlan:
    config, cell = study.config, repeats * len(study.config.targets)
    pairs = cell * len(study.fixtures)
    names = [*["a", "curation"] * (config.design == "transfer"), "control", "treatment"]
    each = len(names) * pairs / len(prices)
    usd, most = (
        each * sum(getattr(p, name) for p in prices.values()) for name in ("usual", "most")
    )
    fits, notes = cap is None or usd <= cap, []
    if not fits:
        notes.append(f"The cap of {dollars(cap or 0)} is likely to stop it. --usd raises the cap.")
    if config.design == "transfer":
        notes.append(
            f"One failed oracle makes it invalid. If {_SURE_CALL:.0%} of calls are sound, that "
            f"befalls {1 - _SURE_CALL ** (len(names) * pairs):.0%} of runs. The chances leave this "
            "out, so calibrate first."
        )
    gains = sorted({*_GAINS, study.hypotheses.gain.min_gain})
    return ExperimentPlan(
        design=config.design,
        pairs=pairs,
        calls=len(names) * pairs,
        stages=dict.fromkeys(names, pairs),
        hooks=2 * cell * sum(fixture.hook is not None for fixture in study.fixtures),
        prices=dict(prices),
        usd=usd,
        most_usd=most,
        usd_cap=cap,
        fits=fits,
        control_passes=config.control_passes,
        chances=[_chance(study, repeats, g) for g in gains if config.control_passes + g <= 1],
        notes=notes,
    )


def _chance(study: Study, repeats: int, gain: float) -> Chance:
    """By simulation, with independent arms and the same rates in every fixture and family."""
    config, given, rng = study.config, study.hypotheses, np.random.default_rng(0)
    roles = [each.role for each in study.fixtures]

    def tallies(role: Role, control: float, treatment: float) -> list[list[list[int]]]:
        """By draw and family: wins, losses and ties."""
        rates = [treatment * (1 - control), control * (1 - treatment), 0]
        shape = _DRAWS, len(config.targets)
        return list(rng.multinomial(repeats * roles.count(role), rates, shape).tolist())

    def no_worse(guard: Guard | None, role: Role) -> float:
        draws = tallies(role, GUARD_PASSES, GUARD_PASSES)
        return (
            float(np.mean([is_no_worse(guard, _whole(d).delta) for d in draws])) if guard else 1.0
        )

    draws = tallies("positive", config.control_passes, config.control_passes + gain)
    holding = [
        all(
            c.holds
            for c in gain_conditions(
                given.gain, _whole(draw), {str(n): _effect(*f) for n, f in enumerate(draw)}
            )
        )
        for draw in draws
    ]
    holds, significant = np.mean(holding), np.mean([_whole(d).p <= look_alpha(1) for d in draws])
    guards = no_worse(given.no_harm, "unrelated") * no_worse(given.retirement, "stale")
    return Chance(gain, float(holds), float(significant), float(holds * guards))


def _whole(families: list[list[int]]) -> Effect:
    return _effect(*map(sum, zip(*families, strict=True)))


@cache
def _effect(wins: int, losses: int, ties: int) -> Effect:
    pairs, p = wins + losses + ties, sign_flip_p(np.repeat([1.0, -1.0], [wins, losses]))
    return Effect((wins - losses) / pairs, -1, 1, p, pairs, wins, losses)
