"""States of a repository, as git trees in a store of our own that no agent can reach."""

import os
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from skillratchet.core.files import read_bytes
from skillratchet.core.git import git

EMPTY = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
FILE, PROGRAM, LINK = "100644", "100755", "120000"
LITTER = (
    "__pycache__",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".hypothesis",
    ".DS_Store",
    ".skillratchet",
    ".venv",
    "node_modules",
)
_BYTES_AS_THEY_ARE = "* -text -ident -filter -working-tree-encoding\n"
# Equal trees then get equal commits, which a program may quote in its prompt.
_FIXED_DATES = {f"GIT_{who}_DATE": "946684800 +0000" for who in ("AUTHOR", "COMMITTER")}
_MOST_LINKS = 8


class Entry(NamedTuple):
    mode: str
    blob: str


def mode_of(file: Path) -> str:
    return PROGRAM if file.stat().st_mode & 0o100 else FILE


def make_git_folder(folder: Path) -> None:
    files = {
        "HEAD": "ref: refs/heads/main\n",
        "config": "[user]\nname = agent\nemail = agent@localhost\n[core]\nfsync = loose-object\n",
        "info/exclude": "\n".join(LITTER) + "\n",
        "info/attributes": _BYTES_AS_THEY_ARE,
    }
    for name in ("objects/pack", "refs/heads", "info"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(text)


class Trees:
    """Users' repositories are only read: their objects are borrowed."""

    def __init__(self) -> None:
        self._scratch = TemporaryDirectory(prefix="skillratchet-")
        self._folder = Path(self._scratch.name, "store")
        self._all_binary = Path(self._scratch.name, "all-binary")
        self._all_binary.write_text("* -diff\n")
        self._borrowed: dict[Path, None] = {}
        self.entries = lru_cache(64)(self._entries)
        make_git_folder(self._folder)

    def keep_in(self, folder: Path) -> None:
        """Before the first tree is made, so that all outlive the process."""
        make_git_folder(folder)
        self._folder = folder.resolve()

    def git(
        self, *arguments: str, work: Path | None = None, given: bytes = b"", index: str = ""
    ) -> bytes:
        work = work or Path(self._scratch.name)
        env = {
            "GIT_DIR": str(self._folder),
            "GIT_WORK_TREE": str(work),
            "GIT_ALTERNATE_OBJECT_DIRECTORIES": ":".join(map(_quoted, self._borrowed)),
            **_FIXED_DATES,
        }
        return git(
            work, *arguments, given=given, env=env | ({"GIT_INDEX_FILE": index} if index else {})
        )

    def of_folder(self, folder: Path, only: Sequence[str] = ()) -> str:
        """By default, all but what its .gitignore files name."""
        line = ("update-index", "--add", "-z", "--stdin") if only else ("add", "--all")
        with self._index(EMPTY) as index:
            self.git(*line, work=folder, given=os.fsencode("\0".join([*only, ""])), index=index)
            return self.written(index)

    def of_commit(self, git_folder: Path, commit: str, prefix: str) -> str:
        self._borrowed[git_folder / "objects"] = None
        return self.git("rev-parse", "--verify", f"{commit}:{prefix}").decode().strip()

    def read(self, tree: str, path: str) -> bytes | None:
        entry = self.entries(tree).get(path)
        return self.git("cat-file", "blob", entry.blob) if entry else None

    def resolve(self, tree: str, path: str) -> str:
        """Follow the links that stay inside the tree."""
        for _ in range(_MOST_LINKS):
            parts, entries = path.split("/"), self.entries(tree)
            heads = ("/".join(parts[:n]) for n in range(1, len(parts) + 1))
            link = next((h for h in heads if h in entries and entries[h].mode == LINK), None)
            if link is None:
                break
            target = posixpath.join(
                posixpath.dirname(link), os.fsdecode(self.read(tree, link) or b"")
            )
            if (target := posixpath.normpath(target)).startswith(("/", "..")):
                break
            path = posixpath.normpath(target + path.removeprefix(link))
        return path

    def entry(self, content: bytes, mode: str = FILE) -> Entry:
        return Entry(mode, self.git("hash-object", "-w", "--stdin", given=content).decode().strip())

    def entry_of(self, file: Path) -> Entry:
        return self.entry(read_bytes(file), mode_of(file))

    def changed(self, before: str, after: str) -> list[str]:
        old, new = self.entries(before), self.entries(after)
        return sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))

    def edited(self, tree: str, changes: Mapping[str, Entry | None]) -> str:
        """None removes a file."""
        gone, old = Entry("0", "0" * 40), self.entries(tree)
        due = {path: each or gone for path, each in changes.items() if old.get(path) != each}
        if not due:
            return tree
        lines = [f"{each.mode} {each.blob}\t{path}\0" for path, each in due.items()]
        with self._index(tree) as index:
            given = os.fsencode("".join(lines))
            self.git("update-index", "-z", "--index-info", given=given, index=index)
            return self.written(index)

    def restored(self, tree: str, source: str, paths: list[str]) -> str:
        """With these files as they are in `source`."""
        return self.edited(tree, {path: self.entries(source).get(path) for path in paths})

    def diff(self, before: str, after: str) -> str:
        line = "diff-tree", "--patch", "--binary", before, after
        try:
            return self.git(*line).decode()
        except UnicodeDecodeError:
            return self.git("-c", f"core.attributesFile={self._all_binary}", *line).decode()

    def patched(self, tree: str, patch: bytes) -> str:
        """Raises GitError if it does not apply."""
        if not patch.strip():
            return tree
        with self._index(tree) as index:
            given = patch + b"\n" * (1 + (b"GIT binary patch" in patch) - patch.endswith(b"\n"))
            self.git("apply", "--cached", "--whitespace=nowarn", given=given, index=index)
            return self.written(index)

    def pack(self, wanted: Sequence[str], known: Sequence[str]) -> bytes:
        """What another store that has the `known` trees needs for the `wanted` ones."""
        names = "".join(f"{name}\n" for name in [*wanted, *(f"^{tree}" for tree in known)])
        return self.git("pack-objects", "--revs", "--stdout", "--quiet", given=names.encode())

    def unpack(self, pack: bytes | None) -> None:
        if pack:
            self.git("unpack-objects", "-q", given=pack)

    def written(self, index: str) -> str:
        return self.git("write-tree", index=index).decode().strip()

    def _entries(self, tree: str) -> dict[str, Entry]:
        listed = os.fsdecode(self.git("ls-tree", "-r", "-z", tree)).split("\0")[:-1]
        rows = (line.partition("\t") for line in listed)
        return {path: Entry(*about.split()[::2]) for about, _, path in rows}

    @contextmanager
    def _index(self, tree: str) -> Iterator[str]:
        with TemporaryDirectory(dir=self._scratch.name) as folder:
            index = str(Path(folder, "index"))
            if tree != EMPTY:
                self.git("read-tree", tree, index=index)
            yield index


def _quoted(path: Path) -> str:
    return '"' + str(path).replace("\\", "\\\\").replace('"', '\\"') + '"'
