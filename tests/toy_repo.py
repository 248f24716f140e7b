"""Coding tasks on a tiny repository: each asks for a file with the right word in it."""

import shlex
from pathlib import Path

import toy

SOLVE = "echo right > src/answer"


def write_files(files, folder="."):
    for name, text in files.items():
        (path := Path(folder, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())


def tasks(count=1, repo=(), **columns):
    write_files(
        {"src/base": "kept\n", "tests/old.sh": "grep -q kept src/base", **dict(repo)}, "repo"
    )
    write_files(
        {"hidden/check.sh": "grep -q right src/answer # SECRET", "golden/src/answer": "right"}
    )
    row = {
        "repo": "repo",
        "hidden_files": "hidden",
        "hidden_test": "sh check.sh",
        "regression_test": "sh tests/old.sh",
    }
    rows = [
        {"id": f"t{n}", "request": f"Write answer {n}.", **row, **columns} for n in range(count)
    ]
    return toy.write_tasks(rows)


def command(line):
    return f"command:sh -c {shlex.quote(line)}"
