"""From users' repositories, folders and patches to trees. Their files are only read."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path

from skillratchet.agents.coding.trees import EMPTY, LINK, LITTER, Trees
from skillratchet.core.errors import UserError
from skillratchet.core.files import read_bytes
from skillratchet.core.git import GitError, git

_PATCHES = (".patch", ".diff")


class Sources:
    """`commits` has what each name, such as HEAD, stands for in each repository."""

    def __init__(self, trees: Trees) -> None:
        self._trees, self._of_folder = trees, cache(self._read_folder)
        self.commits: dict[tuple[Path, str], str] = {}
        self.notes: list[str] = []

    def tree_of(self, repo: Path, commit: str) -> str:
        """`repo` may be a folder within a git repository."""
        if not (commit or (repo / ".git").exists()):
            return self._trees.of_folder(repo, _not_ignored(repo))
        if not commit and git(repo, "--no-optional-locks", "status", "--porcelain", "-uno"):
            self.notes.append(f"{repo} has uncommitted changes, which agents do not get.")
        name = self.commits.get(key := (repo, commit or "HEAD"), key[1])
        asked = "--git-common-dir", "--show-prefix", "--verify", "--end-of-options"
        found = git(repo, "rev-parse", "--path-format=absolute", *asked, f"{name}^{{commit}}")
        folder, prefix, self.commits[key] = os.fsdecode(found).splitlines()
        if len(self.commits[key]) > len(EMPTY):
            raise UserError(f"{repo} uses SHA-256 names for its objects, which are not supported.")
        return self._trees.of_commit(Path(folder), self.commits[key], prefix)

    def laid_over(self, tree: str, source: Path) -> str:
        """With a folder's files or one file at the top, or with a patch applied."""
        trees = self._trees
        if source.is_dir():
            return trees.edited(tree, trees.entries(self._of_folder(source.resolve())))
        if source.suffix.lower() not in _PATCHES:
            return trees.edited(tree, {source.name: trees.entry_of(source)})
        patch = read_bytes(source).removeprefix(b"\xef\xbb\xbf")
        try:
            return trees.patched(tree, patch)
        except GitError as error:
            hint = " It has CRLF line ends: save it with those of the files." * (b"@@\r\n" in patch)
            raise UserError(f"{source} does not apply: {error}.{hint}") from error

    def _read_folder(self, folder: Path) -> str:
        """A link to a file outside the folder would lead nowhere in a copy, so it is followed."""
        tree = self._trees.of_folder(folder)
        links = [path for path, each in self._trees.entries(tree).items() if each.mode == LINK]
        targets = {path: (folder / path).resolve() for path in links}
        outside = {p: to for p, to in targets.items() if to.is_file() and folder not in to.parents}
        return self._trees.edited(tree, {p: self._trees.entry_of(to) for p, to in outside.items()})


def _not_ignored(folder: Path) -> list[str]:
    """By the git repository that it lies in. Empty if there is none, or it ignores all of it."""
    names = []
    with suppress(GitError):
        listed = git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
        names = os.fsdecode(listed).split("\0")[:-1]
    files = [name for name in names if (folder / name).is_symlink() or (folder / name).is_file()]
    return [name for name in files if not {*LITTER} & {*name.split("/")}]
