"""How a repository is tested, and which of its files are tests."""

import posixpath
import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from skillratchet.agents.coding.today import LOADED
from skillratchet.core.text import fill, placeholders
from skillratchet.tasks.coding import TEST_FILES, matches

USUAL_TESTS = (
    *TEST_FILES,
    *("**/tests/", "**/test/", "**/__tests__/", "**/__snapshots__/", "**/testdata/", "spec/"),
    *("**/tests.py", "**/test.js", "**/test.sh", "**/test_*.sh", "*_spec.rb"),
)
_CODE = r"\.(?:py|[cm]?[jt]sx?|go|rs|rb|php|java|kt|scala|cs|swift|c|cc|cpp|sh|bats|exs|lua|R|jl|t)"
_NAMED_CASE = re.compile(rf"(?:tests?(?:[_-].*)?|.*(?:[_.-](?:test|spec)|Tests?)){_CODE}")
_ANY_CASE = re.compile(rf"(?!_|conftest|helper|util|setup|common|mod\.).*{_CODE}")
_NO_CODE = re.compile(
    r"(?i).*\.(?:mdx?|rst|txt|adoc|lock|sum|png|svg|jpg)|.*-lock\.\w+|\.github/.*|docs?/.*"
    r"|(?:.*/)?(?:change(?:log|s)|news|authors|licen[sc]e|\.gitignore)"
)
_FOR_AGENTS = (*(f"**/{name}" for name in LOADED), ".claude", ".agents", ".codex")


@dataclass(frozen=True)
class Recipe:
    """`test` may have {{files}} or {{folders}}, to run only some tests."""

    test: str
    setup: str
    test_files: tuple[str, ...]
    max_regression: int

    @property
    def is_selective(self) -> bool:
        return bool({"files", "folders"} & {*placeholders(self.test)})

    def command(self, files: Sequence[str]) -> str:
        names = [f"./{each}" if each.startswith("-") else each for each in files]
        folders = dict.fromkeys(f"./{posixpath.dirname(each)}" for each in files)
        return fill(self.test, {"files": shlex.join(names), "folders": shlex.join(folders)})

    def tests(self, paths: Iterable[str]) -> list[str]:
        return [path for path in paths if self._is_test(path)]

    def solution(self, paths: Iterable[str]) -> list[str]:
        """The files for agents are left out, since a skill stands in their place."""
        return [p for p in paths if not self._is_test(p) and not matches(p, _FOR_AGENTS)]

    def code(self, paths: Iterable[str]) -> list[str]:
        return [path for path in self.solution(paths) if not _NO_CODE.fullmatch(path)]

    def cases(self, paths: Collection[str]) -> list[str]:
        """Of a whole tree, the test files that can be run, without their helpers and data."""
        named = self.tests(p for p in paths if _NAMED_CASE.fullmatch(posixpath.basename(p)))
        others = (path for path in paths if _ANY_CASE.fullmatch(posixpath.basename(path)))
        return sorted(named or self.tests(others) or self.tests(paths))

    def _is_test(self, path: str) -> bool:
        return matches(path, self.test_files) and not matches(path, _FOR_AGENTS)
