"""What a repository has now, and what it once had. It is only read."""

import json
import os
import posixpath
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from skillratchet.core.git import GitError, git

_MOST_FILES, _MOST_COMMITS = 200_000, 2000
_BUILT = {".git", ".venv", "venv", "node_modules", "__pycache__", "build", "dist", "target", "tmp"}
_MAKEFILE = re.compile(r"(?:GNU)?[Mm]akefile[\w.]*|.*\.(?:mk|make)")
_MAKE_RULE = re.compile(r"(?m)^ *([^\s#:=][^#:=\n]*):(?![=:]?=)")
_MAKE_INCLUDE = re.compile(r"(?m)^\s*-?include\s+(.*)")
_WRITE_A_MAKEFILE = ("CMakeLists.txt", "configure", "configure.ac", "Makefile.am", "Makefile.PL")
_RUNNABLE = ("scripts", "dependencies", "devDependencies")
_JUST_RECIPE = re.compile(r"(?m)^(?:alias |mod\?? |@)?([\w-]+)")


class Contents:
    """Paths are from `root`: the top of the git repository, or else the given folder."""

    def __init__(self, folder: Path) -> None:
        self.root, self.has_git = folder.resolve(), False
        if any((each / ".git").exists() for each in (self.root, *self.root.parents)):
            with suppress(GitError):
                top = Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel")).rstrip("\n"))
                self.root, self.has_git = top, True
        self._by_name: dict[str, list[str]] = {}
        for path in _with_folders(self._listed()):
            self._by_name.setdefault(path.rpartition("/")[2], []).append(path)

    def has(self, path: str) -> bool:
        return os.path.lexists(self.root / path)

    def ending_in(self, path: str) -> list[str]:
        named = self._by_name.get(path.rpartition("/")[2], ())
        return [each for each in named if f"/{each}".endswith(f"/{path}") and self.has(each)]

    def removal_of(self, path: str) -> str:
        """The last commit that removed a file of this name, or from this folder."""
        if path in self._removed:
            return self._removed[path]
        return next((c for p, c in self._removed.items() if p.endswith(f"/{path}")), "")

    def not_kept(self, paths: Collection[str]) -> set[str]:
        """Those that a build or a user makes, or that lie in a submodule."""
        found = {path for path in paths if _BUILT & {*path.split("/")}}
        modules = re.findall(r"(?m)^\s*path\s*=\s*(.*\S)", self._text(".gitmodules"))
        found |= {path for path in paths if path.startswith(tuple(f"{m}/" for m in modules))}
        asked = [path + end for path in {*paths} - found for end in ("", "/")]
        if asked and self.has_git:
            with suppress(GitError):  # it fails if none is ignored
                line = "check-ignore", "--no-index", "-z", "--stdin"
                ignored = git(self.root, *line, given=os.fsencode("\0".join(asked)))
                found |= {each.rstrip("/") for each in os.fsdecode(ignored).split("\0")}
        return found

    def lost_commits(self, names: Collection[str]) -> set[str]:
        if (
            not (names and self.has_git)
            or self._git("rev-parse", "--is-shallow-repository") != "false\n"
        ):
            return set()
        answers = git(self.root, "cat-file", "--batch-check", given="\n".join(names).encode())
        return set(re.findall(r"(?m)^(\w+) missing", answers.decode()))

    def is_package(self, name: str) -> bool:
        return re.escape(name) in (self._scripts or ()) or self.has(f"node_modules/{name}")

    def lacks_target(self, program: str, name: str) -> bool:
        """In any of its files for that program. False where targets cannot be told by reading."""
        known = {"make": "_make_targets", "just": "_recipes", "npm run": "_scripts"}[program]
        targets: list[str] | None = getattr(self, known)
        return targets is not None and not any(re.fullmatch(each, name) for each in targets)

    @cached_property
    def _make_targets(self) -> list[str] | None:
        texts = [text.replace("\\\n", " ") for text in self._texts(_MAKEFILE)]
        included = [w for text in texts for ws in _MAKE_INCLUDE.findall(text) for w in ws.split()]
        if any(map(self.ending_in, _WRITE_A_MAKEFILE)) or any(
            not (self.ending_in(posixpath.basename(w)) or w.endswith((".d", "env", "*.mk")))
            for w in included
        ):
            return None
        rules = [rule for text in texts for rule in _MAKE_RULE.findall(text)]
        names = [name for rule in rules for name in re.sub(r"\$[({].*[)}]", "%", rule).split()]
        # A catch-all, as Sphinx's Makefile has, would excuse every target of the others.
        names = [name for name in names if name != "%" or len(texts) == 1]
        names += ["html", "clean", "linkcheck", "doctest"] * any("SPHINXBUILD" in t for t in texts)
        return [re.escape(name).replace("%", ".*") for name in names]

    @cached_property
    def _recipes(self) -> list[str] | None:
        texts = self._texts(re.compile(r"\.?[Jj]ustfile|.*\.just"))
        return [f"{name}(::.*)?" for text in texts for name in _JUST_RECIPE.findall(text)]

    @cached_property
    def _scripts(self) -> list[str] | None:
        names = ["env"]
        for text in self._texts(re.compile(r"package\.json")):
            with suppress(ValueError, AttributeError, TypeError):
                package = json.loads(text)
                names += [name for key in _RUNNABLE for name in package.get(key, ())]
        return list(map(re.escape, names))

    @cached_property
    def _removed(self) -> dict[str, str]:
        removed: dict[str, str] = {}
        commits = self._git("rev-list", f"--max-count={_MOST_COMMITS}", "HEAD")
        line = "diff-tree", "--stdin", "-r", "-z", "--name-status", "--diff-filter=D"
        commit, words = "", iter(self._git(*line, given=commits).split("\0"))
        for word in words:
            if word == "D":
                removed |= {p: commit for p in _with_folders([next(words)]) if p not in removed}
            else:
                commit = word[:8]
        return removed

    def _listed(self) -> list[str]:
        line = "ls-files", "-z", "--cached", "--others", "--exclude-standard"
        return self._git(*line).split("\0")[:-1] or list(islice(self._walked(), _MOST_FILES))

    def _walked(self) -> Iterator[str]:
        for folder, folders, files in os.walk(self.root):
            folders[:] = [name for name in folders if name not in _BUILT]
            prefix = Path(folder).relative_to(self.root).as_posix()
            yield from (f"{prefix}/{name}".removeprefix("./") for name in files)

    def _texts(self, name: re.Pattern[str]) -> list[str]:
        paths = (p for n in filter(name.fullmatch, self._by_name) for p in self._by_name[n])
        return [self._text(path) for path in paths if (self.root / path).is_file()]

    def _text(self, path: str) -> str:
        with suppress(OSError):
            return (self.root / path).read_text("utf-8-sig", "replace")
        return ""

    def _git(self, *arguments: str, given: str = "") -> str:
        with suppress(GitError):  # as when there is no commit yet
            if self.has_git:
                return os.fsdecode(git(self.root, *arguments, given=given.encode()))
        return ""


def _with_folders(paths: Collection[str]) -> dict[str, None]:
    found: dict[str, None] = {}
    for path in paths:
        while path and path not in found:
            found[path], path = None, path.rpartition("/")[0]
    return found
