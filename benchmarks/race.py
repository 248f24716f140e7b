"""`sr.learn` beside the real GEPA on simulated worlds: true gain for the calls spent.

python -m benchmarks.race presets    # the shared world's four presets
python -m benchmarks.race worlds     # the worlds of benchmarks/worlds.py
"""

import argparse
import math
from functools import partial
from statistics import fmean

import numpy as np

from benchmarks import peer, simulated, worlds
from benchmarks.peer import Setting
from benchmarks.plot import plot_gains
from benchmarks.results import (
    FOLDER,
    Results,
    mean_and_error,
    print_table,
    search_version,
    standard_error,
    worker_pool,
)

COURSES = {
    "presets": (simulated.HELPFUL_PRESETS, [300, 750, 1500, 3000, 6000]),
    "worlds": (worlds.NAMES, [300, 1000, 3000]),
}
TUNING_SEEDS, FIRST_SEED = range(20), 2000
CLEAR_GAIN = 6  # points
SETTINGS = [
    Setting(20, 3),
    Setting(40),
    Setting(100),
    Setting(100, 3),
    Setting(240),
    Setting(40, 1, "current_best", 10),
    Setting(100, 1, "current_best", 10),
    Setting(240, 1, "current_best", 10),
    Setting(40, 4, "current_best", 10),
    Setting(100, 4, "current_best", 10),
]


def by_ladder(name, seed, calls, version):
    world = simulated.make_world(name, seed)
    result = simulated.learn(world, calls)
    return world.true_gain(result.candidate.text), result.verdict == "proven"


def by_gepa(name, seed, budgets, setting):
    world = simulated.make_world(name, seed)
    result = simulated.optimize(world, max(budgets), Setting(*setting))
    return [world.true_gain(peer.best_within(result, calls)) for calls in budgets]


def best_settings(run_all, name, budgets):
    """For each budget, the setting with the most true gain on the tuning seeds."""
    tasks = len(simulated.make_world(name, 0).tasks)
    fitting = [each for each in SETTINGS if each.validation <= 0.7 * tasks]
    gains = [
        np.mean(run_all(by_gepa, [(name, seed, budgets, each) for seed in TUNING_SEEDS]), axis=0)
        for each in fitting
    ]
    return [fitting[best] for best in np.argmax(gains, axis=0)]


def race(run_all, name, budgets, seeds):
    """Gains by budget and seed: GEPA's, ours, and ours with an unproven run counted as zero."""
    settings, theirs = best_settings(run_all, name, budgets), []
    for calls, setting in zip(budgets, settings, strict=True):
        its = [each for each, best in zip(budgets, settings, strict=True) if best == setting]
        runs = run_all(by_gepa, [(name, seed, its, setting) for seed in seeds])
        theirs.append([gains[its.index(calls)] for gains in runs])
    ours = np.array(
        [
            run_all(by_ladder, [(name, s, calls, search_version()) for s in seeds])
            for calls in budgets
        ]
    )
    return {"GEPA": np.array(theirs), "learn": ours[..., 0], "proven only": ours.prod(axis=2)}


def is_behind(leads):
    return fmean(leads) < -2 * standard_error(leads)


def print_cells(gains, budgets):
    rows = [
        (name, arm, *map(mean_and_error, by_budget.tolist()))
        for name, arms in gains.items()
        for arm, by_budget in arms.items()
    ]
    print_table(["World", "Method", *(f"{calls:,} calls" for calls in budgets)], rows)
    for name, arms in gains.items():
        for calls, lead in zip(budgets, (arms["learn"] - arms["GEPA"]).tolist(), strict=True):
            if is_behind(lead):
                print(f"Behind GEPA in {name} at {calls:,} calls: {mean_and_error(lead)}")


def print_targets(gains, budgets):
    total, most = gains["sum"], budgets[-1]
    goal = total["GEPA"][-1].mean()
    for arm in ("learn", "proven only"):
        means = total[arm].mean(axis=1)
        calls = math.exp(np.interp(goal, means, np.log(budgets), left=np.nan, right=np.nan))
        print(f"{arm}: matches GEPA's summed gain at {most:,} in {calls:,.0f} calls (interpolated)")
        print(f"{arm}: has {means[-1] / goal:.2f} times that gain at {most:,}")
    for name, arms in gains.items():
        leads = (arms["learn"] - arms["GEPA"][-1]).tolist()
        level = [n for n, lead in zip(budgets, leads, strict=True) if not is_behind(lead)]
        print(
            f"{name}: within noise of GEPA's gain at {most:,}, or above it, from {level[:1]} calls"
        )
    each = [arms for name, arms in gains.items() if name != "sum"]
    proven = [arms["proven only"][-1][arms["learn"][-1] >= CLEAR_GAIN] > 0 for arms in each]
    clear = np.concatenate(proven)
    print(f"Proven with a true gain of {CLEAR_GAIN} or more: {clear.sum()} of {len(clear)} runs")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("course", choices=COURSES)
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED)
    parser.add_argument("--only", nargs="+", help="these worlds or presets")
    options = parser.parse_args()
    names, budgets = COURSES[options.course]
    names, seeds = (
        options.only or names,
        range(options.first_seed, options.first_seed + options.seeds),
    )
    with worker_pool() as pool:
        run_all = partial(Results("race").of_all, mapper=pool.map)
        gains = {name: race(run_all, name, budgets, seeds) for name in names}
    gains["sum"] = {arm: sum(each[arm] for each in gains.values()) for arm in gains[names[0]]}
    print_cells(gains, budgets)
    print_targets(gains, budgets)
    plot_gains(gains, budgets, path := FOLDER / f"{options.course}.svg")
    print(f"The plot is {path}")


if __name__ == "__main__":
    main()
