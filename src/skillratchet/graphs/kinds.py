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
        own = [file for file, each in self.declared.items() if each == kind]
        return (
            own[0] if own else kind if "." in kind else f"{kind}.{'txt' if kind == 'log' else 'md'}"
        )

    def unmet(self, found: Collection[str | None]) -> list[str]:
        return [kind for kind, required in self.kinds.items() if required and kind not in found]


def resolve(
    files: Collection[str], promise: Promise, by_elimination: bool = True
) -> dict[str, str]:
    """The kind of each file that has one. A file that two kinds could claim gets neither."""
    kinds: dict[str, str] = {}
    for rule in (_declared(promise.declared), _is_whole_name, _is_named, _is_known):
        unmet = [kind for kind in promise.kinds if kind not in kinds.values()]
        for file in (each for each in files if each not in kinds):
            if len(claims := [kind for kind in unmet if rule(file, kind)]) == 1:
                kinds[file] = claims[0]
    # Required kinds go first, or adding an optional one could make a node block.
    met = set(kinds.values())
    unmet = promise.unmet(met) or [kind for kind in promise.kinds if kind not in met]
    unclaimed = [file for file in files if file not in kinds]
    if by_elimination and len(unclaimed) == len(unmet) == 1:
        kinds[unclaimed[0]] = unmet[0]
    return kinds


def _declared(names: Mapping[str, str]) -> Callable[[str, str], bool]:
    return lambda file, kind: any(k == kind and fnmatchcase(file, n) for n, k in names.items())


def _is_whole_name(file: str, kind: str) -> bool:
    return "." in kind and column_key(file) == column_key(kind)


def _is_named(file: str, kind: str) -> bool:
    """Such as log.txt, log.tar.gz, or anything in a folder named log."""
    first, *_, last = 2 * PurePosixPath(column_key(file)).parts
    return column_key(kind) in (first.partition(".")[0], last.partition(".")[0])


def _is_known(file: str, kind: str) -> bool:
    name = PurePosixPath(column_key(file)).name
    return any(fnmatchcase(name, each) for each in KNOWN_NAMES.get(column_key(kind), ()))
