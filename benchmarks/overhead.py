"""Time the commands and the Python calls with an agent that takes none.

python -m benchmarks.overhead
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import skillratchet as sr
from benchmarks.results import print_table

SOURCE = """
import skillratchet as sr

def agent(task, skill):
    topic = task.input.split()[0]
    return "right" if int(topic) % 2 or f"Know {topic}." in skill.text else "wrong"

class Teacher:
    def diagnose(self, cases):
        return [sr.Diagnosis(case.task.input.split()[0]) for case in cases]

    def propose(self, skill, cases):
        return [sr.Edit.add(f"Know {case.task.input.split()[0]}.") for case in cases]
"""
SIZES = (150, 10_000, 100_000)


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(size, folder):
    tasks = [
        {"input": f"{n % 20} is the topic of case {n}", "answer": "right"} for n in range(size)
    ]
    (folder / "tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))
    (folder / "world.py").write_text(SOURCE)
    (folder / "SKILL.md").write_text("Answer.\n")
    flags = ["--tasks", "tasks.jsonl", "--skill", "SKILL.md", "--agent", "python:world.py:agent"]
    flags += ["--teacher", "python:world.py:Teacher"]

    def command(*arguments):
        line = [sys.executable, "-m", "skillratchet", *arguments]
        return seconds(lambda: subprocess.run(line, cwd=folder, check=True, capture_output=True))

    settings = {"agent": "python:world.py:agent", "folder": folder, "quiet": True}
    return {
        "`--help`": command("--help"),
        "`learn --dry-run`": command("learn", "--dry-run", *flags),
        "`run`": command("run", *flags),
        "`run`, finished": command("run", *flags),
        "`compare`": command("compare", "1", "1"),
        "`split --baseline`": command("split", "--baseline", "1", *flags),
        "`snapshot save`": command("snapshot", "save", *flags),
        "`learn`": command("learn", *flags),
        "`test`": command("test", *flags) if size > 300 else float("nan"),
        "`audit`": command("audit", *flags),
        "`export`, results": command("export", "1", "--to", "out.csv"),
        "`import`": command("import", "out.csv"),
        "`report`": command("report"),
        "`doctor`": command("doctor", *flags),
        "`init`": command("init", *flags),
        "`log`": command("log"),
        "`apply`": command("apply"),
        "`sr.run`": seconds(lambda: sr.run(tasks, workspace=folder / "a", **settings)),
        "`sr.learn`": seconds(
            lambda: sr.learn(tasks, teacher=flags[-1], workspace=folder / "b", **settings)
        ),
    }


def main():
    columns = []
    for size in SIZES:
        with TemporaryDirectory() as folder:
            columns.append(measure(size, Path(folder)))
    rows = [(name, *(f"{column[name]:.2f}" for column in columns)) for name in columns[0]]
    print_table(["Seconds", *(f"{size:,} tasks" for size in SIZES)], rows)


if __name__ == "__main__":
    main()
