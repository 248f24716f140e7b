import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest

from skillratchet.evidence.power import detectable_gain, fewest_groups, look_alpha, tasks_to_settle
from skillratchet.evidence.signflip import mean_score, paired


def singles(differences, alpha=0.025):
    return paired(differences, [str(n) for n in range(len(differences))], alpha)


@given(st.integers(0, 40), st.integers(0, 40), st.integers(1, 30))
def test_single_tasks_give_exact_mcnemar(wins, losses, ties):
    estimate = singles([1] * wins + [-1] * losses + [0] * ties)
    expected = binomtest(wins, wins + losses, alternative="greater").pvalue if wins + losses else 1
    assert estimate.p == pytest.approx(expected)
    assert (estimate.low > 0) == (expected <= 0.025)


@given(st.lists(st.integers(-4, 4), min_size=1, max_size=10))
def test_p_is_the_share_of_sign_flips_that_reach_the_total(sums):
    flips = list(itertools.product((1, -1), repeat=len(sums)))
    expected = sum(np.dot(signs, sums) >= sum(sums) for signs in flips) / len(flips)
    estimate = paired(sums, [str(n) for n in range(len(sums))], 0.025, passes=4)
    assert estimate.p == pytest.approx(expected)


@given(st.lists(st.tuples(st.floats(-1, 1), st.sampled_from("abcdefghijklmnopqr")), min_size=1))
def test_the_interval_holds_the_estimate_and_agrees_with_the_test(pairs):
    estimate = paired([value for value, _ in pairs], [group for _, group in pairs], 0.025)
    assert -1 <= estimate.low <= estimate.mean <= estimate.high <= 1
    assert (estimate.low > 0) == (estimate.p <= 0.025)


def test_graded_sums_match_enumeration():
    sums = np.random.default_rng(0).uniform(-0.5, 1, 12)
    flips = np.array(list(itertools.product((1, -1), repeat=12)))
    assert singles(sums).p == pytest.approx(np.mean(flips @ sums >= sums.sum() - 1e-12), abs=1e-3)


def test_many_wins_in_few_groups_prove_nothing():
    assert paired([1] * 500, [str(n % 5) for n in range(500)], 0.025).low <= 0
    assert paired([1] * 6, list("abcdef"), 0.025).low > 0
    assert fewest_groups(0.025) == 6


def test_no_flips_still_leave_doubt():
    estimate = singles([0] * 100)
    assert (estimate.low, estimate.high) == pytest.approx((-0.037, 0.037), abs=1e-3)


def test_looks_share_ten_percent():
    assert [look_alpha(k) for k in (1, 2, 3)] == pytest.approx([0.025, 0.015, 0.01])
    assert 0.0999 < sum(map(look_alpha, range(1, 10_000))) < 0.1


def test_the_interval_covers_with_unequal_groups():
    rng, covered = np.random.default_rng(1), 0
    groups = np.repeat(np.arange(12), [60, 20, 10, 8, 8, 6, 5, 4, 3, 2, 2, 1])
    for _ in range(300):
        chance = 0.6 + 0.1 * rng.standard_normal(12)[groups]
        differences = (rng.random(len(groups)) < chance) * 1.0 - (rng.random(len(groups)) < 0.5)
        estimate = paired(differences, groups.astype(str), 0.025)
        covered += estimate.low <= 0.1 <= estimate.high
    assert covered >= 0.93 * 300


def test_the_detectable_gain_is_detected_about_four_times_in_five():
    rng, gain = np.random.default_rng(2), detectable_gain([1] * 120, 1, 0.025)
    draws = rng.choice([1, -1, 0], (200, 120), p=[0.1 + gain, 0.1, 0.8 - gain])
    assert 0.7 <= np.mean([singles(each).low > 0 for each in draws]) <= 0.92


def test_the_advised_tasks_settle_a_gain_of_that_size():
    pattern = [1] * 8 + [-1] * 4 + [0] * 48
    more = tasks_to_settle(singles(pattern), 0.015)
    assert singles(pattern).low <= 0 < singles(pattern * (1 + more // 60), 0.015).low
    assert tasks_to_settle(singles([0] * 60), 0.015) is None


def test_a_score_s_interval_is_near_the_binomial_one():
    mean, low, high = mean_score([1] * 140 + [0] * 60, [str(n) for n in range(200)])
    exact = binomtest(140, 200).proportion_ci()
    assert (mean, low, high) == pytest.approx((0.7, exact.low, exact.high), abs=0.01)
