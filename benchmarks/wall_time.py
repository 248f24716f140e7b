"""Wall time of `sr.learn` and of GEPA, at 50 ms a rollout and 32 at once, with an instant teacher.

python -m benchmarks.wall_time
"""

import math
import time

from benchmarks import race, simulated
from benchmarks.results import Results, print_table

SECONDS, AT_ONCE = 0.05, 32


def by_ladder(world, calls):
    return simulated.learn(world, calls, SECONDS, concurrency=AT_ONCE).spend.rollouts


def by_gepa(world, calls, setting):
    """Each of its batches runs at full width, with no overhead."""
    sizes = []

    def wait(tasks):
        sizes.append(len(tasks))
        time.sleep(SECONDS * math.ceil(len(tasks) / AT_ONCE))

    simulated.optimize(world, calls, setting, wait)
    return sum(sizes)


def timed(learner, preset, *arguments):
    world, began = simulated.make_world(preset, race.FIRST_SEED), time.monotonic()
    rollouts = learner(world, *arguments)
    return (time.monotonic() - began) / rollouts


def main():
    presets, budgets = race.COURSES["presets"]
    rows = []
    for preset in presets:
        settings = race.best_settings(Results("race").of_all, preset, budgets)
        for calls in (1500, 6000):
            ours = timed(by_ladder, preset, calls)
            theirs = timed(by_gepa, preset, calls, settings[budgets.index(calls)])
            busy = [f"{SECONDS / AT_ONCE / each:.0%}" for each in (theirs, ours)]
            rows.append((preset, f"{calls:,}", *busy, f"{ours / theirs:.2f}"))
    header = "Slots busy, GEPA", "Slots busy, `learn`", "Time a rollout, over GEPA's"
    print_table(["Preset", "Calls", *header], rows)


if __name__ == "__main__":
    main()
