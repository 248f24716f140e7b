"""The one resolver: which of a node's files are of which kind.

Its answer goes into the artifact index, and the gate on a node's outputs and that on the next
node's inputs both read it there. Lint runs it on declared outputs.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from skillratchet.core.text import column_key

KNOWN_NAMES = {
    "log": ("*.log", "logs.*", "stdout.*"),
    "patch": ("*.patch", "*.diff"),
    "report": ("junit.xml", "test_report.*", "test_results.*"),
    "brd": ("business_requirements*",),
    "prd": ("product_requirements*",),
    "sdd": ("design.*", "software_design*", "system_design*"),
}


@dataclass(frozen=True)
class Promise:
    """What a node is to leave. `declared` gives the kinds of the files that it has named."""

    kinds: dict[str, bool] = field(default_factory=dict)  # whether each is required
    declared: dict[str, str] = field(default_factory=dict)

    def file_name(self, kind: str) -> str:
        own = [file.replace("*", kind) for file, each in self.declared.items() if each == kind]
        suffix = "" if "." in kind else ".txt" if kind == "log" else ".md"
        return own[0] if own else kind + suffix

    def unmet(self, found: Collection[str | None]) -> list[str]:
        return [kind for kind, required in self.kinds.items() if required and kind not in found]


def resolve(
    files: Collection[str], promise: Promise, by_elimination: bool = True
) -> dict[str, str]:
    """The kind of each file that has one. A file that two kinds could claim gets neither."""
    kinds: dict[str, str] = {}
    for rule in (_declared(promise.declared), _is_whole_name, _is_in_folder, _is_named, _is_known):
        unmet = [kind for kind in promise.kinds if kind not in kinds.values()]
        for file in (each for each in files if each not in kinds):
            claims = [kind for kind in unmet if rule(file, kind)]
            if rule is _is_named and _is_log(file) and "log" in unmet:
                claims = [kind for kind in claims if kind == "log"]
            if len(claims) == 1:
                kinds[file] = claims[0]
    # Required kinds go first, or adding an optional one could make a node block.
    met = set(kinds.values())
    unmet = promise.unmet(met) or [kind for kind in promise.kinds if kind not in met]
    unclaimed = [file for file in files if file not in kinds]
    if by_elimination and len(unmet) == 1:
        keeps_logs_apart = len(unclaimed) > 1 or unmet[0] in ("artifact", *KNOWN_NAMES)
        could_be = [file for file in unclaimed if not (keeps_logs_apart and _is_log(file))]
        if len(could_be) == 1 and _may_stand_for(could_be[0], unmet[0], promise):
            kinds[could_be[0]] = unmet[0]
    return kinds


def _may_stand_for(file: str, kind: str, promise: Promise) -> bool:
    """Not if the node has said which file that is, or the kind says what type."""
    suffix = PurePosixPath(kind).suffix.lower()
    return kind not in promise.declared.values() and file.lower().endswith(suffix)


def _is_log(file: str) -> bool:
    return file.lower().endswith(".log")


def _declared(names: Mapping[str, str]) -> Callable[[str, str], bool]:
    def fits(file: str, kind: str) -> bool:
        own = (name for name, each in names.items() if each == kind)
        return any(fnmatchcase(file, name) or file.startswith(f"{name}/") for name in own)

    return fits


def _is_whole_name(file: str, kind: str) -> bool:
    return "." in kind and column_key(file) == column_key(kind)


def _is_in_folder(file: str, kind: str) -> bool:
    return column_key(file).startswith(f"{column_key(kind)}/")


def _is_named(file: str, kind: str) -> bool:
    return column_key(kind) == PurePosixPath(column_key(file)).name.partition(".")[0]


def _is_known(file: str, kind: str) -> bool:
    name = PurePosixPath(column_key(file)).name
    return any(fnmatchcase(name, each) for each in KNOWN_NAMES.get(column_key(kind), ()))
