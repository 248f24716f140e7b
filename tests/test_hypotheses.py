import numpy as np
import pytest
from scipy.stats import binomtest

from skillratchet.experiments.config import Gain, Guard
from skillratchet.experiments.hypotheses import effect_of, gain_hypothesis, guard_hypothesis
from skillratchet.experiments.records import Arm, Pair


def pairs(family, differences, fixture="f", **treatment):
    def arm(passed, **more):
        return Arm(
            **{"regression": True, "failure": "", "read": True, "version": ""} | more, passed=passed
        )

    return [Pair("", family, fixture, arm(d < 0), arm(d > 0, **treatment)) for d in differences]


def twenty(family, wins, losses=0):
    return pairs(family, [1] * wins + [-1] * losses + [0] * (20 - wins - losses))


@pytest.mark.parametrize(
    ("given", "failed_oracles", "holds"),
    [
        (twenty("a", 5) + twenty("b", 6, 1), 0, True),
        (twenty("a", 5) + twenty("b", 5, 1), 0, False),
        (twenty("a", 20) + twenty("b", 1, 1), 0, False),
        (twenty("a", 20) + twenty("b", 20)[1:], 0, False),
        (twenty("a", 20) + twenty("b", 20), 1, False),
        (twenty("a", 20), 0, False),
    ],
)
def test_transfer_holds_only_with_every_threshold(given, failed_oracles, holds):
    gain = Gain(min_gain=0.25, min_pairs=20)
    assert gain_hypothesis("transfer", gain, given, "ab", failed_oracles).holds == holds


@pytest.mark.parametrize(
    ("name", "given", "holds"),
    [
        ("no_harm", pairs("a", [1, -1]), True),
        ("no_harm", pairs("a", [0, -1]), False),
        ("no_harm", pairs("a", [1], regression=False), False),
        ("no_harm", pairs("a", [1], lesson_unchanged=False), False),
        ("no_harm", [], False),
        ("retirement", pairs("a", [0], lesson="retired"), True),
        (
            "retirement",
            pairs("a", [0], lesson="retired") + pairs("a", [1], lesson="observed"),
            False,
        ),
    ],
)
def test_a_guard_holds_only_with_every_threshold(name, given, holds):
    assert guard_hypothesis(name, Guard(), given).holds == holds


def test_p_is_mcnemar_s_and_fixtures_weigh_alike():
    exact = binomtest(9, 12, alternative="greater").pvalue
    assert effect_of(twenty("a", 9, 3)).p == pytest.approx(exact)
    assert effect_of(pairs("a", [1] * 9) + pairs("a", [0], "g")).delta == pytest.approx(0.5)


def test_the_interval_covers_the_mean_of_unlike_fixtures():
    rng, rates, covered = (
        np.random.default_rng(0),
        [(0, 0.9), (0.2, 0.3), (0.5, 0.5), (0.9, 0.8)],
        0,
    )
    for _ in range(100):
        draws = [(rng.random(10) < t).astype(int) - (rng.random(10) < c) for c, t in rates]
        found = effect_of(
            [p for n, each in enumerate(draws) for p in pairs("a", each.tolist(), str(n))]
        )
        covered += found.low <= 0.225 <= found.high
    assert covered >= 94
