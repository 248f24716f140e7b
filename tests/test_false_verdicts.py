"""On simulated worlds where no edit can help."""

from statistics import fmean

import pytest

from benchmarks.false_verdicts import SPLITS, one_run
from benchmarks.simulated import learn, make_world

pytestmark = [pytest.mark.usefixtures("shared"), pytest.mark.timeout(600)]
SEEDS = range(1000, 1200)


@pytest.mark.parametrize("preset", ["null", "null-churn"])
@pytest.mark.parametrize("forced", [False, True])
def test_proven_is_said_in_at_most_one_run_in_twenty(preset, forced):
    seeds = SEEDS[: 120 if forced else 60]  # a search is slow, and seldom reaches a look
    results = [one_run(preset, seed, forced, 600) for seed in seeds]
    assert not forced or all(result.evidence for result in results)
    assert sum(result.verdict == "proven" for result in results) <= 0.05 * len(seeds)


@pytest.mark.parametrize("split", SPLITS.values(), ids=SPLITS)
def test_a_split_by_outcomes_proves_no_mere_reshuffling(split):
    results = [one_run("null-churn-90", seed, True, 600, split) for seed in SEEDS[:60]]
    assert 0.87 < fmean(result.evidence.before for result in results) < 0.94
    assert sum(result.verdict == "proven" for result in results) <= 3


def test_each_further_search_on_one_split_takes_a_stricter_look():
    world = make_world("null-churn", SEEDS[0])
    results = [learn(world, 400, workspace="kept", again=True) for _ in range(5)]
    alphas = [result.evidence.alpha for result in results if result.evidence]
    assert alphas[:2] == pytest.approx([0.025, 0.015])
    assert {result.verdict for result in results} == {"unproven"}


def test_edits_are_tried_where_failures_are_few():
    assert one_run("null-churn-90", 3, split={}).edits


def test_a_true_gain_is_found_and_proven_where_there_is_one():
    worlds = [make_world("steady", seed) for seed in SEEDS[:8]]
    results = [learn(world, 3000) for world in worlds]
    assert sum(result.verdict == "proven" for result in results) >= 6
    assert min(w.true_gain(r.candidate.text) for w, r in zip(worlds, results, strict=True)) > 2
