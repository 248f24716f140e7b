"""How often `sr.learn` says `proven` on the shared presets where no edit can help.

python -m benchmarks.false_verdicts one       # one run on a blind split
python -m benchmarks.false_verdicts many      # twenty runs on one split
python -m benchmarks.false_verdicts splits    # one run on a split that goes by outcomes
"""

import argparse
import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import skillratchet as sr
from benchmarks.results import print_table, worker_pool
from benchmarks.simulated import learn, make_world

RUNS_ON_A_SPLIT, CALLS, FEWEST_CALLS = 20, 750, 400


def one_run(preset, seed, forced=False, calls=CALLS, split=None):
    """With `forced`, eight rules that cannot help go straight to validation."""
    world = make_world(preset, seed)
    candidate = world.unscreened_candidate() if forced else None
    with TemporaryDirectory() as workspace:
        if split is not None:
            (file := Path(workspace, "baseline.json")).write_text(json.dumps(world.baseline()))
            sr.split(world.tasks, baseline=file, workspace=workspace, seed=seed, **split)
        return learn(world, calls, candidate=candidate, workspace=workspace)


def proven_once(preset, seed, **options):
    return one_run(preset, seed, **options).verdict == "proven"


def proven_in_many(preset, seed, forced=False):
    world = make_world(preset, seed)
    with TemporaryDirectory() as workspace:
        for _ in range(RUNS_ON_A_SPLIT):
            candidate = world.unscreened_candidate() if forced else None
            result = learn(
                world, FEWEST_CALLS, workspace=workspace, candidate=candidate, again=True
            )
            if result.verdict == "proven":
                return True
    return False


SPLITS = {"Equal shares": {}, "Instructive kept": {"keep_instructive": True}}
TABLES = {
    "one": {"Searched": (proven_once, 200), "Forced": (partial(proven_once, forced=True), 200)},
    "many": {
        "Searched": (proven_in_many, 20),
        "Forced": (partial(proven_in_many, forced=True), 60),
    },
    "splits": {
        f"{name}, {way}": (partial(proven_once, split=split, forced=way == "forced"), count)
        for name, split in SPLITS.items()
        for way, count in {"searched": 100, "forced": 200}.items()
    },
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=TABLES)
    table = parser.parse_args().table
    presets = ["null", "null-churn", *["null-churn-90"] * (table == "splits")]
    with worker_pool() as pool:

        def cell(preset, trial, count):
            return f"{sum(pool.map(partial(trial, preset), range(2000, 2000 + count)))} of {count}"

        rows = [(p, *(cell(p, *each) for each in TABLES[table].values())) for p in presets]
    print_table(["Preset", *TABLES[table]], rows)


if __name__ == "__main__":
    main()
