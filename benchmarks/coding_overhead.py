"""What a coding rollout costs in time beyond its agent and its tests, beside two plain clones.

A rollout needs two copies: one for the agent, and one for the tests.

python -m benchmarks.coding_overhead
"""

import random
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import skillratchet as sr
from benchmarks.results import print_table

ROLLOUTS, FILE_BYTES = 4, 4000
COMMIT = "git init -q && git add . && git -c user.name=a -c user.email=a@localhost commit -qm Start"


def shell(line, folder):
    subprocess.run(line, shell=True, cwd=folder, check=True)


def row(files, folder):
    rng, repo = random.Random(0), folder / "repo"
    for n in range(files):
        (path := repo / str(n // 50) / f"{n}.txt").parent.mkdir(parents=True, exist_ok=True)
        path.write_text(rng.randbytes(FILE_BYTES // 2).hex())
    shell(f"{COMMIT} && git repack -adq", repo)
    task = {"repo": str(repo), "hidden_test": "test -f done", "regression_test": "true"}
    tasks = [task | {"request": f"Task {n}"} for n in range(ROLLOUTS)]
    settings = {"workspace": folder / "workspace", "concurrency": 1, "quiet": True, "again": True}

    def ours():
        assert sr.run(tasks, "command:touch done", **settings).score == 1

    def clones():
        shell("for n in a b; do git clone -q --no-local repo $n; rm -rf $n; done", folder)

    first, later, plain = seconds(ours) / ROLLOUTS, seconds(ours) / ROLLOUTS, seconds(clones)
    return f"{files:,}", *(f"{each:.2f}" for each in (first, later, plain, later / plain))


def seconds(work):
    began = time.monotonic()
    work()
    return time.monotonic() - began


def main():
    rows = []
    for files in (10, 500, 5000):
        with TemporaryDirectory() as folder:
            rows.append(row(files, Path(folder)))
    print_table(["Files", "First run, s", "Later run, s", "Two clones, s", "Ratio"], rows)


if __name__ == "__main__":
    main()
