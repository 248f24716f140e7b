"""True gain and verdicts of `sr.learn` on the simulated presets.

python -m benchmarks.simulated_gain --presets null null-churn --seeds 200 --calls 2000 [--forced]
"""

import argparse
import os
from concurrent.futures import ProcessPoolExecutor
from statistics import fmean, stdev

from benchmarks.simulated import learn, make_world


def one_run(preset, seed, calls, forced):
    world = make_world(preset, seed)
    result = learn(world, calls, forced)
    gain = world.true_gain(result.candidate.text)
    return gain, result.verdict == "proven", result.evidence is not None, result.spend.calls


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    helpful = ["noisy", "steady", "good-teacher", "poor-teacher"]
    parser.add_argument("--presets", nargs="+", default=helpful)
    parser.add_argument("--calls", nargs="+", type=int, default=[2000])
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--first-seed", type=int, default=1000, help="tune on seeds below 1000")
    parser.add_argument("--forced", action="store_true")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    print("| Preset | Budget | Calls made | True gain, points | Validated | Proven |")
    print("|---|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for calls in options.calls:
            for preset in options.presets:
                jobs = [pool.submit(one_run, preset, seed, calls, options.forced) for seed in seeds]
                gains, proven, looked, made = zip(*(job.result() for job in jobs), strict=True)
                gain = f"{fmean(gains):.1f} ± {stdev(gains) / len(gains) ** 0.5:.1f}"
                counts = f"{sum(looked)} | {sum(proven)} of {len(seeds)}"
                print(f"| {preset} | {calls} | {fmean(made):.0f} | {gain} | {counts} |", flush=True)


if __name__ == "__main__":
    main()
