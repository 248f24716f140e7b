"""Git repositories with a history, whose tests are shell scripts."""

import subprocess
from pathlib import Path

from toy_repo import write_files

TEST = "for each in {{files}}; do sh $each || exit 1; done"


def git(*arguments, repo="."):
    who = "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"
    line = ["git", "-C", repo, *who, *arguments]
    return subprocess.run(line, check=True, capture_output=True, text=True).stdout.strip()


def commit(message, files, repo="."):
    """None deletes a file. Returns the commit's short name."""
    write_files({name: text for name, text in files.items() if text is not None}, repo)
    for name in (name for name, text in files.items() if text is None):
        git("rm", "-q", name, repo=repo)
    git("init", "-q", repo=repo)
    git("add", "-A", repo=repo)
    git("commit", "-q", "-m", message, repo=repo)
    return git("rev-parse", "HEAD", repo=repo)[:10]


def feature(name, word="right"):
    return {f"src/{name}": f"{word}\n", f"tests/test_{name}.sh": f"grep -q {word} src/{name}\n"}


def everything(repo="."):
    """Each byte of the working tree and of .git, without the workspace."""
    files = (each for each in Path(repo).rglob("*") if ".skillratchet" not in each.parts)
    return {str(each): each.read_bytes() for each in files if each.is_file()}
