"""`compare`: false alarms on real reruns, coverage in simulation, and time and memory.

python -m benchmarks.comparing
"""

import csv
import os
import subprocess
import sys
import time
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.results import print_table
from benchmarks.simulated import SHARED
from skillratchet.results.comparison import compare
from skillratchet.results.values import ResultRow, Results

SHAPES = {
    "SWE-bench's 12 groups": [231, 75, 44, 34, 32, 22, 22, 19, 10, 8, 2, 1],
    "7 groups of 20": [20] * 7,
    "one of 200, 20 of 3": [200] + [3] * 20,
    "40 single tasks": [1] * 40,
}


def verdict(a, b, groups=None):
    """Each side has a list of trials for each task."""

    def results(side):
        named = zip(side, groups or [None] * len(side), strict=True)
        rows = [
            ResultRow(str(n), float(s), g) for n, (trials, g) in enumerate(named) for s in trials
        ]
        return Results("", rows)

    return compare(results(a), results(b), None, None, same_ids=False)


def reruns(agents, count):
    """One trial against another, and two against two, drawn for each task."""
    rng = np.random.default_rng(0)
    for turn, tasks in enumerate(islice(cycle(agents), count)):
        size = 1 + turn // len(agents) % 2
        drawn = [rng.permutation(trials) for trials in tasks if len(trials) >= 2 * size]
        yield [each[:size] for each in drawn], [each[size : 2 * size] for each in drawn]


def rows_of(name):
    with (SHARED / "data" / name).open(newline="") as file:
        return list(csv.DictReader(file))


def tau_bench(count):
    tasks = defaultdict(list)
    for row in rows_of("tau_bench_trials/trials.csv"):
        tasks[row["item"]].append(float(row["reward"]))
    return reruns([list(tasks.values())], count)


def terminal_bench(count):
    agents = defaultdict(list)
    for row in rows_of("terminal_bench2_counts/counts.csv"):
        agents[row["agent"]].append(np.arange(int(row["trials"])) < int(row["successes"]))
    return reruns([each for each in agents.values() if np.median(list(map(len, each))) >= 4], count)


def coverage(shape, runs, gain=0.05, spread=0.08):
    """B's gain differs from group to group, by a standard deviation of `spread`."""
    rng, sizes, covered = np.random.default_rng(1), SHAPES[shape], 0
    group = np.repeat(np.arange(len(sizes)), sizes)
    for _ in range(runs):
        chance = rng.uniform(0.3, 0.6, len(sizes))[group]
        lift = gain + spread * rng.standard_normal(len(sizes))[group]
        a = rng.random(len(group))
        b = np.where(rng.random(len(group)) < 0.5, a, rng.random(len(group)))
        found = verdict((a < chance)[:, None], (b < chance + lift)[:, None], list(map(str, group)))
        covered += found.low <= gain <= found.high
    return covered / runs


def cost(rows, kind, folder):
    rng, paths = np.random.default_rng(2), [Path(folder, f"{side}.{kind}") for side in "ab"]
    for path in paths:
        if kind == "csv":
            lines = (
                f"t{n},g{n // 3},c{n % 10},{s}" for n, s in enumerate(rng.integers(2, size=rows))
            )
            path.write_text("\n".join(["id,group,category,score", *lines]))
        else:
            scores = enumerate(rng.random(rows).round(4))
            path.write_text("".join(f'{{"id": "t{n}", "score": {s}}}\n' for n, s in scores))
    began = time.monotonic()
    command = [sys.executable, "-m", "skillratchet", "compare", *paths]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0
    return f"{time.monotonic() - began:.1f} s, {usage.ru_maxrss >> 10:,} MB"


def main():
    sizes, kinds = (10_000, 100_000, 1_000_000), {"csv": "CSV, grouped", "jsonl": "JSONL, graded"}
    with TemporaryDirectory() as folder:
        rows = [(name, *(cost(n, kind, folder) for n in sizes)) for kind, name in kinds.items()]
    print_table(["Rows in each file", *(f"{n:,}" for n in sizes)], rows)
    alarms = {
        name: sum(verdict(*each).verdict != "unclear" for each in source(1000))
        for name, source in {"tau-bench": tau_bench, "Terminal-Bench 2": terminal_bench}.items()
    }
    print_table(["Reruns", "Called different, of 1,000"], alarms.items())
    covered = [(shape, f"{coverage(shape, 2000):.1%}") for shape in SHAPES]
    print_table(["Groups", "Covered, of 2,000"], covered)


if __name__ == "__main__":
    main()
