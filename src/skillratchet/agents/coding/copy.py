"""A fresh copy of a tree to work in, and what has become of it."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from skillratchet.agents.coding.trees import Trees, make_git_folder
from skillratchet.core.errors import CostlyError
from skillratchet.core.git import GitError
from skillratchet.core.secrets import MASK

MAX_CHANGE = 16 << 20


class Unusable(CostlyError):
    """The agent left something that cannot be taken as its work."""


class Copy:
    """Its .git has one commit and no history. Our own git never reads that folder."""

    def __init__(self, trees: Trees, folder: Path, tree: str) -> None:
        self._trees, self._folder, self._index = trees, folder, str(folder.with_name("index"))
        self.switch(tree)
        make_git_folder(own := folder / ".git")
        commit = trees.git("commit-tree", "-m", "Start", tree)
        self._git(
            "pack-objects", "--revs", "--window=0", "-q", ".git/objects/pack/pack", given=commit
        )
        (own / "refs/heads/main").write_bytes(commit)
        shutil.copy2(self._index, own / "index")

    def switch(self, tree: str) -> None:
        """Files that are in neither tree, such as those of the set-up, stay."""
        self._git("read-tree", "--reset", "-u", tree)

    def capture(self, credentials: Sequence[str] = ()) -> str:
        """Call it only when no process is left in the copy."""
        try:
            self._remove_git_folders()
            self._check_and_mask(credentials)
            self._git("add", "--all")
            return self._trees.written(self._index)
        except (GitError, OSError) as error:
            raise Unusable(f"its files cannot be read: {error}") from error

    def _remove_git_folders(self) -> None:
        """Git would obey the settings of a nested repository, and skip its files."""
        for folder, folders, files in os.walk(self._folder):
            if ".git" in (*folders, *files) and Path(folder) != self._folder:
                found = Path(folder, ".git")
                found.unlink() if found.is_symlink() or found.is_file() else shutil.rmtree(found)
            folders[:] = [name for name in folders if name != ".git"]

    def _check_and_mask(self, credentials: Sequence[str]) -> None:
        listed = self._git("ls-files", "-z", "--modified", "--others", "--exclude-standard")
        paths = {self._folder / os.fsdecode(name) for name in listed.split(b"\0")[:-1]}
        files = [path for path in paths if path.is_file() and path.resolve() == path]
        if sum(file.stat().st_size for file in files) > MAX_CHANGE:
            largest = max(files, key=os.path.getsize).relative_to(self._folder)
            raise Unusable(
                f"it changed over {MAX_CHANGE >> 20} MiB of files that git does not ignore, "
                f"such as {largest}"
            )
        for file in files:
            for secret in map(str.encode, credentials):
                if secret in (content := file.read_bytes()):
                    file.write_bytes(content.replace(secret, MASK.encode()))

    def _git(self, *arguments: str, given: bytes = b"") -> bytes:
        return self._trees.git(*arguments, work=self._folder, given=given, index=self._index)
