"""`audit --static` on real projects: its findings, to be judged, and the deletions that it finds.

python -m benchmarks.static_audit FOLDER...    # each has an AGENTS.md, as an unpacked sdist may

In a copy under git, every file that the text names by its whole path is then deleted.
"""

import re
import shutil
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import skillratchet as sr
from benchmarks.results import print_table


def commit_all(folder):
    who = "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"
    for line in (
        ["init", "-q"],
        ["add", "-A"],
        [*who, "commit", "-q", "--allow-empty", "-m", "Save"],
    ):
        subprocess.run(["git", "-C", folder, *line], check=True)


def measure(source, copy):
    shutil.copytree(source, copy, symlinks=True)
    commit_all(copy)
    began, line = time.monotonic(), [sys.executable, "-m", "skillratchet", "audit", "--static"]
    subprocess.run([*line, "AGENTS.md"], cwd=copy, check=True, capture_output=True)
    seconds, whole = time.monotonic() - began, sr.audit_static(copy / "AGENTS.md")
    for each in whole.findings:
        print(f"{source.name}/{each.file}:{each.line}: {each.kind} {each.subject}")
    words = set(re.findall(r"[\w./-]*\w", " ".join(block.text for block in whole.blocks)))
    named = {word.removeprefix("./") for word in words if not word.startswith(("/", ".."))}
    deleted = {name for name in named - {*whole.files, "CLAUDE.md"} if (copy / name).is_file()}
    for name in deleted:
        (copy / name).unlink()
    commit_all(copy)
    found = {
        each.subject.removeprefix("./") for each in sr.audit_static(copy / "AGENTS.md").findings
    }
    counts = len(whole.blocks), len(whole.findings), len(deleted), len(deleted & found)
    return source.name, *counts, round(seconds, 2)


def main():
    with TemporaryDirectory() as scratch:
        rows = [measure(each, Path(scratch, each.name)) for each in map(Path, sys.argv[1:])]
    totals = [round(sum(column), 2) for column in list(zip(*rows, strict=True))[1:]]
    header = ["Project", "Blocks", "Findings", "Files deleted", "Found", "Seconds"]
    print_table(header, [*rows, ["all", *totals]])


if __name__ == "__main__":
    main()
