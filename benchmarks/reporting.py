"""How `report` grows with the rollouts: python -m benchmarks.reporting [SIZE ...]"""

import os
import subprocess
import sys
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import skillratchet as sr

TRACE = "It read the task, and thought it over. " * 51  # 2 kB
PAGES = {"run": ["1"], "compare": ["1", "2"], "unfinished": ["3"], "all": []}


async def agent(task: sr.Task, skill: sr.Skill) -> sr.Reply:
    passes = zlib.crc32(f"{task.id} {skill.text}".encode()) % 3 != 0
    return sr.Reply("yes" if passes else "no", trace=TRACE)


def fill(folder: Path, size: int) -> None:
    """Two finished runs and one that lacks a rollout, with frozen pools."""
    rows = (f"t{n},Question {n}?,yes,kind {n % 12}\n" for n in range(size))
    (tasks := folder / "tasks.csv").write_text("id,input,answer,category\n" + "".join(rows))
    settings = {"workspace": folder / ".skillratchet", "quiet": True}
    for skill, calls in (("A", None), ("B", None), ("C", size - 1)):
        sr.run(tasks, agent, skill=skill, budget=sr.Budget(calls), concurrency=256, **settings)
    sr.split(tasks, **settings)


def measure(folder: Path, subject: list[str]) -> str:
    command = [sys.executable, "-m", "skillratchet", "report", *subject, "--tasks", "tasks.csv"]
    child = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(child.pid, 0)
    assert status == 0
    size = (folder / "report.html").stat().st_size
    cpu = used.ru_utime + used.ru_stime
    return f"{cpu:5.1f} s of CPU, {used.ru_maxrss >> 10:4} MiB at peak, a file of {size >> 10} KiB"


def main() -> None:
    for size in map(int, sys.argv[1:] or [10_000, 100_000]):
        with TemporaryDirectory() as scratch:
            with ProcessPoolExecutor(1) as apart:  # or children would inherit its peak
                apart.submit(fill, Path(scratch), size).result()
            for page, subject in PAGES.items():
                print(f"{size:>7,} {page:<11}{measure(Path(scratch), subject)}", flush=True)


if __name__ == "__main__":
    main()
