"""freeze.json: the hashes of all that an experiment rests on, fixed before its first result."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from skillratchet.agents.coding.coder import task_prompt
from skillratchet.agents.coding.trees import LITTER
from skillratchet.core.errors import UserError
from skillratchet.core.files import read_text, write_whole
from skillratchet.core.git import GitError, git
from skillratchet.core.text import packaged_prompt
from skillratchet.experiments.config import CONFIG, HYPOTHESES
from skillratchet.experiments.records import Earlier, has_calls, last_run
from skillratchet.experiments.study import RESULTS, Study
from skillratchet.experiments.verdict import CALIBRATION, NAME_LENGTH, Verdict, verdict_of
from skillratchet.workspace.journal import FILE as JOURNAL
from skillratchet.workspace.journal import reading

FILE, FORMAT = "freeze.json", 1
NO_RESULTS, _SHOWN = "no results found", 5


@dataclass(frozen=True)
class Freeze:
    """`files` has a SHA-256 for each file, and for each fixture's repository.

    `commits` has rows of a repository, a name such as HEAD, and the commit that it stood for.
    """

    format: int
    sha256: str
    files: dict[str, str]
    commits: list[tuple[str, str, str]]
    earlier: list[Earlier]

    def output(self, folder: Path, calibration: bool = False) -> Path:
        return folder / RESULTS / (self.sha256[:NAME_LENGTH] + CALIBRATION * calibration)


@dataclass(frozen=True)
class _Format:
    format: int


class _Unusable(UserError):
    """A freeze that may be written over."""


_FORMAT, _FREEZE, _VERDICT = TypeAdapter(_Format), TypeAdapter(Freeze), TypeAdapter(Verdict)


def hashes(study: Study, scripts: Sequence[Path]) -> dict[str, str]:
    folder, found = study.folder.resolve(), {}
    for root in dict.fromkeys(
        each.resolve() for each in [folder / CONFIG, folder / HYPOTHESES, *study.inputs, *scripts]
    ):
        for file in _files(root):
            with file.open("rb") as opened:
                found[os.path.relpath(file, folder)] = hashlib.file_digest(
                    opened, "sha256"
                ).hexdigest()
    for each in study.fixtures:
        trees = [job.identity for job in (each.a, each.b) if job]
        found[f"the fixture {each.name}"] = _sha256(trees)
    prompts = [packaged_prompt(__package__, name) for name in ("offer", "curate")]
    found["skillratchet's own prompts"] = _sha256([task_prompt("", ["."]), *prompts])
    return dict(sorted(found.items()))


def write_freeze(
    folder: Path, files: dict[str, str], commits: Mapping[tuple[Path, str], str]
) -> Freeze:
    """The same files leave it as it is."""
    old = None
    with suppress(_Unusable):
        old = read_freeze(folder) if (folder / FILE).exists() else None
    if old and old.files == files:
        return old
    pins = [
        (os.path.relpath(repo, folder.resolve()), name, sha)
        for (repo, name), sha in commits.items()
    ]
    new = Freeze(FORMAT, _sha256(files), files, pins, [])
    new.earlier.extend(others(all_results(folder, old.earlier if old else []), new.output(folder)))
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
        committed = _parsed(
            git(folder, "cat-file", "blob", f"HEAD:./{FILE}").decode("utf-8-sig", "replace"),
            folder / FILE,
        )
    if committed != frozen:
        raise UserError(
            f"{folder / FILE} is not committed in git as it is now. Commit it with the experiment: "
            "that is the record that the thresholds came before the results."
        )


def all_results(folder: Path, known: Sequence[Earlier]) -> dict[str, Earlier]:
    """By output folder. Deleting one hides no freeze and no verdict that git's history has."""
    found: dict[str, Earlier] = {}
    for text in _versions(folder, FILE):
        with suppress(UserError):
            old = _parsed(text, folder / FILE)
            found.setdefault(name := old.output(folder).name, Earlier(name, NO_RESULTS))
            found |= {each.output: each for each in old.earlier if each.verdict != NO_RESULTS}
    found |= {e.output: e for e in known if e.verdict != NO_RESULTS or e.output not in found}
    pattern = f"{RESULTS}/*/verdict.json"
    for text in [*_versions(folder, pattern), *map(read_text, folder.glob(pattern))]:
        with suppress(ValueError):
            if (verdict := _VERDICT.validate_python(json.loads(text))).spend.calls:
                found[verdict.as_earlier().output] = verdict.as_earlier()
    for path in sorted(folder.glob(f"{RESULTS}/*/{JOURNAL}")):
        with reading(path.parent) as journal:
            if (run := last_run(journal)) and has_calls(journal):
                found[path.parent.name] = verdict_of(journal, run).as_earlier()
    return found


def others(results: Mapping[str, Earlier], own: Path) -> list[Earlier]:
    unrun = Earlier(own.name.removesuffix(CALIBRATION), NO_RESULTS)
    return [each for each in results.values() if each.output != own.name and each != unrun]


def refuse_second_try(results: Mapping[str, Earlier], own: Path) -> None:
    """For a run that has made no call. Each freeze gets one result, and a failure is final."""
    anew = "To run it anew, change its seed and freeze again; that verdict will list this one."
    if (same := results.get(own.name)) and same.verdict != NO_RESULTS:
        raise UserError(
            f"This freeze has a result already, {same.verdict}, though its journal is not in "
            f"{own}. Bring that folder and {RESULTS}/trees here to go on. {anew}"
        )
    if (trial := results.get(own.name + CALIBRATION)) and trial.verdict.startswith("invalid"):
        raise UserError(f"This freeze's calibration was invalid, which is final. {anew}")


def _versions(folder: Path, pattern: str) -> Iterator[str]:
    """The texts that such files have had in git, the oldest first."""
    with suppress(GitError):
        listing = (
            "--reverse",
            "--format=",
            "--raw",
            "--no-abbrev",
            "--no-renames",
            "--diff-filter=AM",
        )
        for line in filter(None, git(folder, "log", *listing, "--", pattern).splitlines()):
            yield git(folder, "cat-file", "blob", line.split()[3].decode()).decode(
                "utf-8-sig", "replace"
            )


def _parsed(text: str, path: Path) -> Freeze:
    try:
        if (number := _FORMAT.validate_json(text).format) > FORMAT:
            raise UserError(f"{path} has format {number}, from a newer skillratchet. Upgrade.")
        frozen = _FREEZE.validate_json(text)
    except ValidationError:
        raise _Unusable(f"{path} cannot be read. Restore it from git, or freeze again.") from None
    if frozen.sha256 != _sha256(frozen.files):
        raise _Unusable(f"{path} was edited. Restore it from git, or freeze again.")
    return frozen


def _files(path: Path) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir():
        for each in path.iterdir():
            loops = each.is_symlink() and path.resolve().is_relative_to(each.resolve())
            if each.name not in (".git", *LITTER) and not loops:
                yield from _files(each)


def _sha256(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
