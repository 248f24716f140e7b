"""The executor template with a real local model in its nodes.

The check knows of a case that the goal does not spell out, as a project's tests often do.

python -m benchmarks.executor
"""

import shlex
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import skillratchet as sr
from benchmarks.real_race import GRANITE
from skillratchet.report.graph import graph_lines
from skillratchet.report.terminal import show

GOAL = "Write a Python function mean(values) that returns the mean of a list of numbers."
CHECK = """
import os, pathlib, sys
(artifact,) = pathlib.Path(os.environ["SKILLRATCHET_IN"]).iterdir()
text = artifact.read_text()
exec(text.partition("```python")[2].partition("```")[0] or text, found := {})
for values, expected in [([1, 2, 6], 3), ([], None)]:
    try:
        result = found["mean"](values)
    except Exception as error:
        result = error
    if result != expected:
        sys.exit(f"mean({values}) must return {expected!r}, and it gave {result!r}.")
print("All cases pass.")
"""


def main():
    with TemporaryDirectory() as folder:
        Path(folder, "check.py").write_text(CHECK)
        run = sr.run_graph(
            "executor",
            GOAL,
            agent=GRANITE,
            params={"check": f"{shlex.quote(sys.executable)} check.py"},
            workdir=folder,
            workspace=Path(folder, "workspace"),
        )
        for each in run.attempts:
            print(f"{each.node} {each.number}: said {each.own_verdict}, {each.reason}")
        for each in (each for each in run.artifacts if each.kind == "artifact"):
            print(f"Attempt {each.attempt}:\n{Path(run.folder, each.path).read_text()}")
        show(graph_lines(run))


if __name__ == "__main__":
    main()
