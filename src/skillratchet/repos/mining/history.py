"""Reading a repository's commits. Nothing in it is written."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.git import GitError, git

ID_LENGTH = 10
_WRITER = re.compile(rb"(?m)^([0-9a-f]{40}) \d+ \d+")


@dataclass(frozen=True)
class Commit:
    """`lines` has each file that it changes, with how many lines."""

    sha: str
    parent: str
    message: str
    lines: dict[str, int] = field(default_factory=dict)

    @property
    def id(self) -> str:
        return self.sha[:ID_LENGTH]

    @property
    def subject(self) -> str:
        return self.message.partition("\n")[0]


def read_commits(repo: Path, revisions: str, most: int) -> list[Commit]:
    """The newest first, without merges. `repo` may be a folder within a repository."""
    shown = "-z", "--format=%H%x01%P%x01%B", "--no-show-signature", "--encoding=UTF-8"
    chosen = "--no-merges", "--full-history", f"--max-count={most}"
    try:
        within = ["."] * bool(git(repo, "rev-parse", "--show-prefix").strip())
        log = git(repo, "log", *shown, *chosen, "--end-of-options", revisions, "--", *within)
    except GitError as error:
        raise UserError(f"git cannot read {revisions} of {repo}: {error}") from error
    entries = (each.split("\1", 2) for each in log.decode(errors="replace").split("\0")[:-1])
    commits = {sha: Commit(sha, parent, message.strip()) for sha, parent, message in entries}
    line = "diff-tree", "--stdin", "-r", "-z", "--numstat", "--no-renames", "--relative"
    given = "".join(f"{sha}\n" for sha in commits).encode()
    try:
        changes = os.fsdecode(git(repo, *line, given=given))
    except GitError as error:
        hint = "A partial clone lacks old files: use a whole one"
        raise UserError(f"git cannot read the history of {repo}: {error}. {hint}.") from error
    for word in changes.split("\0")[:-1]:
        if word in commits:
            commit = commits[word]
        else:
            *counts, path = word.split("\t", 2)
            commit.lines[path] = sum(int(each) for each in counts if each.isdecimal())
    return list(commits.values())


def writers_of(repo: Path, commit: str, path: str, ranges: Sequence[tuple[int, int]]) -> set[str]:
    """The commits that wrote these lines, given by their first and their number."""
    asked = [f"-L{first},+{number}" for first, number in ranges if number]
    line = "blame", "--porcelain", "--no-textconv", "--ignore-revs-file=", *asked, commit
    try:
        return set(
            map(bytes.decode, _WRITER.findall(git(repo, *line, "--", path) if asked else b""))
        )
    except GitError:  # as for a submodule
        return set()
