"""Wall time of `sr.learn` and of GEPA, at 50 ms a rollout and 32 at once, with an instant teacher.

python -m benchmarks.wall_time
"""

import math
import time

from benchmarks import race, simulated
from benchmarks.peer import Setting
from benchmarks.results import Results, print_table

SECONDS, AT_ONCE, CALLS = 0.05, 32, 6000
USUAL = Setting(100)  # GEPA's default minibatch and selection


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
        ours = timed(by_ladder, preset, CALLS)
        theirs = [timed(by_gepa, preset, CALLS, s) for s in (settings[budgets.index(CALLS)], USUAL)]
        busy = [f"{SECONDS / AT_ONCE / each:.0%}" for each in (ours, *theirs)]
        rows.append((preset, *busy, *(f"{ours / each:.2f}" for each in theirs)))
    header = "Busy: `learn`", "GEPA, best", "GEPA, usual", "Time over best", "Time over usual"
    print_table(["Preset", *header], rows)


if __name__ == "__main__":
    main()
