"""How often `sr.learn` says `proven` on the shared presets where no edit can help.

python -m benchmarks.false_verdicts
"""

import argparse
from functools import partial
from tempfile import TemporaryDirectory

from benchmarks.results import print_table, worker_pool
from benchmarks.simulated import learn, make_world

RUNS_ON_A_SPLIT = 20


def one_run(preset, calls, seed, forced=False):
    """With `forced`, eight rules that cannot help go straight to validation."""
    world = make_world(preset, seed)
    return learn(world, calls, candidate=world.unscreened_candidate() if forced else None)


def proven_once(preset, calls, seed, forced=False):
    return one_run(preset, calls, seed, forced).verdict == "proven"


def proven_in_many(preset, calls, seed):
    world = make_world(preset, seed)
    with TemporaryDirectory() as workspace:
        runs = (
            learn(world, calls, workspace=workspace, again=True) for _ in range(RUNS_ON_A_SPLIT)
        )
        return any(result.verdict == "proven" for result in runs)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--splits", type=int, default=60)
    parser.add_argument("--calls", type=int, default=750)
    options = parser.parse_args()
    columns = {
        "One run": (proven_once, options.seeds),
        "One run, forced to validation": (partial(proven_once, forced=True), options.seeds),
        f"Any of {RUNS_ON_A_SPLIT} runs on one split": (proven_in_many, options.splits),
    }
    with worker_pool() as pool:

        def cell(preset, trial, count):
            verdicts = pool.map(partial(trial, preset, options.calls), range(2000, 2000 + count))
            return f"{sum(verdicts)} of {count}"

        rows = [(p, *(cell(p, *each) for each in columns.values())) for p in ("null", "null-churn")]
    print_table(["Preset", *columns], rows)


if __name__ == "__main__":
    main()
