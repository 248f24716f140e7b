"""Keeping each finished run on disk, so that a long benchmark can be stopped and go on.

Delete the folder after changing a world, a data set or how GEPA is run.
"""

import json
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from hashlib import sha256
from multiprocessing import get_context
from pathlib import Path
from statistics import fmean, stdev

import skillratchet as sr

FOLDER = Path(__file__).parents[1] / "build" / "benchmarks"


@cache
def search_version():
    """Changes with the product's source, so no result of an older search is reported."""
    files = sorted(Path(sr.__file__).parent.rglob("*.*"))
    sources = [file.read_bytes() for file in files if file.suffix in (".py", ".md")]
    return sha256(b"".join(sources)).hexdigest()[:12]


class Results:
    def __init__(self, name):
        FOLDER.mkdir(parents=True, exist_ok=True)
        self._path = FOLDER / f"{name}.jsonl"
        self._path.touch()
        self._known = dict(map(json.loads, self._path.read_text().splitlines()))

    def of(self, function, *arguments):
        return self.of_all(function, [arguments])[0]

    def of_all(self, function, argument_lists, mapper=map):
        keys = [json.dumps([function.__name__, *each]) for each in argument_lists]
        missing = {k: a for k, a in zip(keys, argument_lists, strict=True) if k not in self._known}
        if missing:
            made = mapper(function, *zip(*missing.values(), strict=True))
            with self._path.open("a", buffering=1) as file:
                for key, result in zip(missing, made, strict=True):
                    print(line := json.dumps([key, result]), file=file)
                    self._known[key] = json.loads(line)[1]
        return [self._known[key] for key in keys]


def worker_pool():
    """New processes, since NumPy reads its number of threads on import."""
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    return ProcessPoolExecutor(mp_context=get_context("spawn"))


def standard_error(values):
    return stdev(values) / len(values) ** 0.5 if len(values) > 1 else float("nan")


def mean_and_error(values):
    return f"{fmean(values):.1f} ± {standard_error(values):.1f}"


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
