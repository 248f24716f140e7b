"""Who must leave what, and who is handed it. Lint and the engine both go by this."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, replace
from posixpath import normpath
from typing import Literal

from skillratchet.graphs.kinds import Promise, resolve
from skillratchet.graphs.problems import Problem
from skillratchet.graphs.spec import Kind, Output, as_kind
from skillratchet.graphs.tree import Link, Tree


@dataclass(frozen=True)
class Input:
    kind: str
    producer: str
    required: bool


class Contracts:
    """No input is required of a producer that is not itself held to it."""

    def __init__(self, tree: Tree) -> None:
        self._leaves = tree.leaves
        self.promises: dict[str, Promise] = defaultdict(Promise)
        self.inputs: dict[str, list[Input]] = defaultdict(list)
        self.problems: list[Problem] = []
        self._asked_by: dict[tuple[str, str], str] = {}  # the edge, by node and kind
        clauses = [
            (link, as_kind(item), name == "produces")
            for link in tree.links
            for name in ("produces", "needs")
            for item in getattr(link.edge, name)
        ]
        for link, kind, produces in sorted(clauses, key=_turn):
            inputs = self._produced(link, kind) if produces else self._needed(link, kind)
            for member in link.target.members:
                self.inputs[member] += inputs
        for node, leaf in tree.leaves.items():
            if leaf.spec.outputs:
                self._check_outputs(node)

    def _produced(self, link: Link, kind: Kind) -> list[Input]:
        """Of a sub-graph: from the last node in it that has this kind, or else from its end."""
        source = link.source
        inside = self._nearest(link, kind, set(source.members)) if len(source.members) > 1 else []
        if any(each.required == kind.required for each in inside):
            return inside
        if inside:  # optional within the sub-graph, and required of it
            self.promises[inside[0].producer].kinds[kind.kind] = True
            return [replace(inside[0], required=True), *inside[1:]]
        if len(source.ends) > 1:
            self._no_producer(link, kind, inside)
            return []
        self._promise(source.ends[0], kind, link)
        return [Input(kind.kind, source.ends[0], kind.required)]

    def _needed(self, link: Link, kind: Kind) -> list[Input]:
        found = self._nearest(link, kind, self._leaves)
        if not any(each.required == kind.required for each in found):
            self._no_producer(link, kind, found)
        return found

    def _nearest(self, link: Link, kind: Kind, among: Collection[str]) -> list[Input]:
        """Back along each path, as far as the first node that is sure to leave it."""
        found, seen = [], set(queue := list(link.source.ends))
        for node in queue:
            promised = self.promises[node].kinds
            if kind.kind not in promised and self._declares(node, kind.kind):
                self._promise(node, kind, link)
            if kind.kind in promised:
                found.append(Input(kind.kind, node, kind.required and promised[kind.kind]))
            if not promised.get(kind.kind):
                queue += (
                    new := [n for n in self._leaves[node].before if n in among and n not in seen]
                )
                seen.update(new)
        return found

    def _promise(self, node: str, kind: Kind, link: Link) -> None:
        self.promises[node].kinds.setdefault(kind.kind, kind.required)
        self._asked_by.setdefault((node, kind.kind), link.label)

    def _declares(self, node: str, kind: str) -> bool:
        outputs = self._leaves[node].spec.outputs
        return bool(outputs and self._resolved(node, {kind: True}, by_elimination=False))

    def _resolved(self, node: str, kinds: dict[str, bool], by_elimination: bool) -> dict[str, str]:
        outputs = self._leaves[node].spec.outputs
        named = {normpath(each.file): each.kind for each in outputs if isinstance(each, Output)}
        files = [normpath(each) for each in outputs if isinstance(each, str)]
        files += [file for file, kind in named.items() if kind in kinds]
        return resolve(files, Promise(kinds, named), by_elimination)

    def _check_outputs(self, node: str) -> None:
        promise, outputs = self.promises[node], self._leaves[node].spec.outputs
        promise.declared.update(self._resolved(node, promise.kinds, by_elimination=True))
        files = [each if isinstance(each, str) else each.file for each in outputs]
        for output in () if self._leaves[node].after else outputs:  # no edge can ask for these
            file = normpath(output if isinstance(output, str) else output.file)
            promise.declared[file] = (
                file.replace("*", "file") if isinstance(output, str) else output.kind
            )
            promise.kinds[promise.declared[file]] = True
        for kind, required in promise.kinds.items():
            tried = [file.replace("*", kind) for file in files if "*" in file]
            if kind not in [*promise.declared.values(), *resolve(tried, promise, False).values()]:
                message = f"{node} declares {', '.join(files)}, and none can be its {kind}."
                fix = f"Name a file {promise.file_name(kind)}, or "
                fix += f"declare {{file: NAME, kind: {kind}}}"
                fix += f", or write {{kind: {kind}, required: false}} on the edge" * required
                code = "outputs_never_match" if required else "optional_never_produced"
                where = self._asked_by[node, kind]
                self.problems.append(Problem(code, where, message, fix + ".", _severity(required)))

    def _no_producer(self, link: Link, kind: Kind, optional: list[Input]) -> None:
        name, source = kind.kind, link.edge.source
        if optional:
            message = f"{name} is required here, and only optional for {optional[0].producer}."
            fix = f"Require it there, or write {{kind: {name}, required: false}} here."
        else:
            message = f"Neither {source} nor a node before it produces {name}."
            fix = f"Add `produces: [{name}]` to the edge from the node that writes it."
        code = "no_producer" if kind.required else "optional_never_produced"
        self.problems.append(Problem(code, link.label, message, fix, _severity(kind.required)))


def _turn(clause: tuple[Link, Kind, bool]) -> tuple[bool, int, bool]:
    """Promises come before the needs that rest on them, and inner ones before a sub-graph's."""
    link, kind, produces = clause
    return not produces, len(link.source.members) * produces, not kind.required


def _severity(required: bool) -> Literal["error", "warning"]:
    return "error" if required else "warning"
