"""One commit, parted into the tests that judge it and the solution."""

import re
import shlex
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from skillratchet.agents.coding.trees import EMPTY
from skillratchet.agents.coding.workshop import Workshop
from skillratchet.repos.mining.history import Commit, writers_of
from skillratchet.repos.mining.recipe import Recipe

_HUNK = re.compile(r"(?m)^@@ -(\d+)(?:,(\d+))? ")


class Change:
    """`start`, `solved` and `hidden` are trees. `solved` still has the old tests."""

    def __init__(self, workshop: Workshop, repo: Path, commit: Commit, recipe: Recipe) -> None:
        self.commit, self.repo, self.recipe, self.trees = commit, repo, recipe, workshop.trees
        trees, self.code = workshop.trees, recipe.code(commit.lines)
        self.start, self._end = (
            workshop.sources.tree_of(repo, c) for c in (commit.parent, commit.sha)
        )
        self._tests = recipe.tests(commit.lines)
        self.solved = trees.restored(self.start, self._end, recipe.solution(commit.lines))
        self.hidden = trees.restored(EMPTY, self._end, self._tests)

    @cached_property
    def old_cases(self) -> list[str]:
        return self.recipe.cases(self.trees.entries(self.start))

    @cached_property
    def own_cases(self) -> list[str]:
        """If it changes only helpers or data, any test may be its own."""
        cases = self.recipe.cases(self.trees.entries(self._end))
        return [each for each in cases if each in self.commit.lines] or cases

    @property
    def hidden_test(self) -> str:
        deleted = [path for path in self._tests if path not in self.trees.entries(self._end)]
        removal = f"rm -f -- {shlex.join(deleted)}\n" * bool(deleted)
        return removal + self.recipe.command(self.own_cases)

    def regression_test(self, numbers: Sequence[int]) -> str:
        """Of these of the old cases. A command that cannot choose runs all or none."""
        cases = [self.old_cases[n] for n in numbers] if self.recipe.is_selective else []
        return self.recipe.command(cases) if numbers else ""

    @cached_property
    def test_diff(self) -> str:
        return self.trees.diff(self.start, self.trees.restored(self.start, self._end, self._tests))

    @cached_property
    def code_diffs(self) -> dict[str, str]:
        line = "--literal-pathspecs", "diff-tree", "--patch", self.start, self._end, "--"
        return {path: self.trees.git(*line, path).decode(errors="replace") for path in self.code}

    def old_text(self, path: str) -> str:
        entry = self.trees.entries(self.start).get(path)
        is_file = entry and entry.mode.startswith("100")
        return ((is_file and self.trees.read(self.start, path)) or b"").decode(errors="replace")

    def builds_on(self) -> list[str]:
        """The commits that wrote the lines which it changes, or the three around them."""
        found = set()
        for path, diff in self.code_diffs.items():
            ranges = [(int(first), int(number or 1)) for first, number in _HUNK.findall(diff)]
            found |= writers_of(self.repo, self.commit.parent, path, ranges)
        return sorted(found)


def added_lines(diff: str) -> list[str]:
    lines = diff.split("\n")
    return [line[1:].rstrip() for line in lines if line[:1] == "+" and line[:4] != "+++ "]
