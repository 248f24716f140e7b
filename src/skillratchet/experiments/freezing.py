"""freeze.json: the hashes of all that an experiment rests on, fixed before its first result."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from skillratchet.agents.coding.trees import LITTER
from skillratchet.core.errors import UserError
from skillratchet.core.files import read_text, write_whole
from skillratchet.core.git import GitError, git
from skillratchet.experiments.records import Earlier, has_calls, last_run
from skillratchet.experiments.study import RESULTS, Study
from skillratchet.experiments.verdict import verdict_of
from skillratchet.workspace.journal import FILE as JOURNAL
from skillratchet.workspace.journal import reading

FILE, FORMAT = "freeze.json", 1
_SHOWN, _NAME_LENGTH = 5, 12


@dataclass(frozen=True)
class Freeze:
    """`files` has a SHA-256 for each file, and for each fixture's repository."""

    format: int
    sha256: str
    files: dict[str, str]
    earlier: list[Earlier]

    def output(self, folder: Path, calibration: bool = False) -> Path:
        return folder / RESULTS / (self.sha256[:_NAME_LENGTH] + "-calibration" * calibration)


_FREEZE = TypeAdapter(Freeze)


def hashes(study: Study, scripts: Sequence[Path]) -> dict[str, str]:
    folder, found = study.folder.resolve(), {}
    for root in dict.fromkeys(each.resolve() for each in [folder, *study.inputs, *scripts]):
        for file in _files(root, skipped=[folder / RESULTS, folder / FILE]):
            with file.open("rb") as opened:
                found[os.path.relpath(file, folder)] = hashlib.file_digest(
                    opened, "sha256"
                ).hexdigest()
    for each in study.fixtures:
        trees = [job.identity for job in (each.a, each.b) if job]
        found[f"the fixture {each.name}"] = _sha256(trees)
    return dict(sorted(found.items()))


def write_freeze(folder: Path, files: dict[str, str]) -> Freeze:
    """The same files leave it as it is."""
    old = None
    with suppress(UserError):
        old = read_freeze(folder)
    if old and old.files == files:
        return old
    new = Freeze(FORMAT, _sha256(files), files, [])
    new.earlier.extend(other_results(folder, new.output(folder), old.earlier if old else []))
    write_whole(folder / FILE, json.dumps(asdict(new), indent=2) + "\n")
    return new


def read_freeze(folder: Path) -> Freeze:
    if not (path := folder / FILE).exists():
        raise UserError(f"{folder} is not frozen. Run `experiment freeze`, and commit {FILE}.")
    return _parsed(read_text(path), path)


def check_frozen(folder: Path, frozen: Freeze, files: dict[str, str]) -> None:
    names = sorted(
        name for name in files | frozen.files if files.get(name) != frozen.files.get(name)
    )
    if names:
        listed = ", ".join(names[:_SHOWN]) + f" and {len(names) - _SHOWN} more" * (
            len(names) > _SHOWN
        )
        raise UserError(
            f"These differ from {FILE}: {listed}. Undo that, or freeze again. "
            "After the first result, that makes a new experiment."
        )
    committed = None
    with suppress(UserError):
        committed = _committed(folder, "HEAD")
    if committed != frozen:
        raise UserError(
            f"{folder / FILE} is not committed in git as it is now. Commit it with the experiment: "
            "that is the record that the thresholds came before the results."
        )


def other_results(folder: Path, own: Path, known: Sequence[Earlier]) -> list[Earlier]:
    """Deleting an output folder hides none, since each freeze that ran is in git's history."""
    found: dict[str, Earlier] = {}
    with suppress(GitError):
        for commit in git(folder, "log", "--reverse", "--format=%H", "--", FILE).decode().split():
            with suppress(UserError):
                old = _committed(folder, commit)
                found.setdefault(name := old.output(folder).name, Earlier(name, "no results found"))
                found |= {each.output: each for each in old.earlier}
    found |= {each.output: each for each in known}
    for path in sorted(folder.glob(f"{RESULTS}/*/{JOURNAL}")):
        with reading(path.parent) as journal:
            if path.parent != own and (run := last_run(journal)) and has_calls(journal):
                found[path.parent.name] = verdict_of(journal, run).as_earlier()
    mine = own.name, own.name.removesuffix("-calibration")
    return [e for e in found.values() if e.output != own.name and (e.pairs or e.output not in mine)]


def _committed(folder: Path, commit: str) -> Freeze:
    text = git(folder, "cat-file", "blob", f"{commit}:./{FILE}").decode("utf-8-sig", "replace")
    return _parsed(text, folder / FILE)


def _parsed(text: str, path: Path) -> Freeze:
    try:
        frozen = _FREEZE.validate_json(text)
    except ValidationError:
        raise UserError(f"{path} cannot be read. Restore it from git, or freeze again.") from None
    if frozen.format > FORMAT:
        raise UserError(f"{path} has format {frozen.format}, from a newer skillratchet. Upgrade.")
    if frozen.sha256 != _sha256(frozen.files):
        raise UserError(f"{path} was edited. Restore it from git, or freeze again.")
    return frozen


def _files(path: Path, skipped: Sequence[Path]) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir():
        for each in path.iterdir():
            loops = each.is_symlink() and path.resolve().is_relative_to(each.resolve())
            if each not in skipped and each.name not in (".git", *LITTER) and not loops:
                yield from _files(each, skipped)


def _sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
