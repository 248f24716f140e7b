"""The shape of one graph or sub-graph, and what can be wrong with it."""

import re
from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from skillratchet.graphs.problems import Problem
from skillratchet.graphs.spec import Edge, Graph, Node, as_kind

_NAME = re.compile(r"\w[\w.@+ -]*")
_FOR_AGENTS = ("check", "tools")


def action_of(node: Node) -> list[str]:
    """One, in a node that is sound."""
    named = [name for name in ("run", "function", "graph") if getattr(node, name)]
    return named + ["agent"] * bool(node.agent or node.prompt)


class Shape:
    """`prefix` leads the ids in a sub-graph's messages."""

    def __init__(self, graph: Graph, prefix: str) -> None:
        self._graph, self._prefix = graph, prefix
        self.before: dict[str, list[str]] = {node.id: [] for node in graph.nodes}
        self.after: dict[str, list[str]] = {node.id: [] for node in graph.nodes}
        self.back: dict[str, list[str]] = {node.id: [] for node in graph.nodes}
        for edge in graph.edges:
            if {edge.source, edge.target} <= self.before.keys():
                if edge.condition == "fail":
                    self.back[edge.source].append(edge.target)
                else:
                    self.after[edge.source].append(edge.target)
                    self.before[edge.target].append(edge.source)
        self.entry = min(
            self.before, key=lambda n: (bool(self.before[n]), bool(self.back[n]), not self.after[n])
        )
        self.ends = [node for node, later in self.after.items() if not later]
        self._ancestors = self._firing()

    def label(self, edge: Edge) -> str:
        return self._edge(edge.source, edge.target)

    def problems(self) -> Iterator[Problem]:
        yield from self._of_nodes()
        yield from self._of_edges()
        yield from self._of_order()
        yield from self._of_fail_edges()

    def _edge(self, source: str, target: str) -> str:
        return f"edge {self._prefix}{source} -> {self._prefix}{target}"

    def _node(self, node: str) -> str:
        return f"node {self._prefix}{node}"

    def _firing(self) -> dict[str, int]:
        """The nodes that can ever run, with a bit for itself and for all that it waits for."""
        self._bit = {node: 1 << place for place, node in enumerate(self.before)}
        found, missing = {}, {node: len(earlier) for node, earlier in self.before.items()}
        ready = [] if self.before[self.entry] else [self.entry]
        for node in ready:
            found[node] = self._bit[node]
            for earlier in self.before[node]:
                found[node] |= found[earlier]
            for later in self.after[node]:
                missing[later] -= 1
                ready += [later] * (not missing[later])
        return found

    def _of_nodes(self) -> Iterator[Problem]:
        copies = Counter(node.id.casefold() for node in self._graph.nodes)
        for node in self._graph.nodes:
            where, actions = self._node(node.id), action_of(node)
            if not _NAME.fullmatch(node.id):
                yield Problem(
                    "bad_id", where, "An id names a folder.", "Use letters, digits and -."
                )
            if copies.pop(node.id.casefold(), 1) > 1:
                yield Problem("repeated_id", where, "Two nodes have this id.", "Rename one.")
            if len(actions) != 1:
                has = f"It has {' and '.join(actions) or 'nothing to do'}."
                yield Problem(
                    "bad_node", where, has, "Give it one of run, function, agent and graph."
                )
            for file in (getattr(each, "file", each) for each in node.outputs):
                if re.search(r"^/|(^|/)\.(?!/)", str(file)):
                    message = f"The output {file} is hidden, or outside its folder."
                    yield Problem("bad_output", where, message, "Give it a plain name.")
            misplaced = [] if "agent" in actions else [k for k in _FOR_AGENTS if getattr(node, k)]
            misplaced += ["params"] * bool(node.params and not node.graph)
            misplaced += ["skill_text"] * bool(node.skill and node.skill_text)
            of_leaves = ("skill", "skill_text", "outputs", "timeout", "usd") if node.graph else ()
            for key in [*misplaced, *(each for each in of_leaves if getattr(node, each))]:
                yield Problem("bad_node", where, f"Its {key} would not be used.", "Take it out.")

    def _of_edges(self) -> Iterator[Problem]:
        copies = Counter((edge.source, edge.target, edge.condition) for edge in self._graph.edges)
        for edge in self._graph.edges:
            where, kinds = self.label(edge), list(map(as_kind, [*edge.produces, *edge.needs]))
            for name in sorted({edge.source, edge.target} - self.before.keys()):
                yield Problem(
                    "unknown_node", where, f"There is no node {name}.", "Check the spelling."
                )
            if copies.pop((edge.source, edge.target, edge.condition), 1) > 1:
                yield Problem("repeated_edge", where, "It is there twice.", "Merge the two.")
            for name in [each.kind for each in kinds if not _NAME.fullmatch(each.kind)]:
                message = f"The kind {name!r} names a file."
                yield Problem("bad_kind", where, message, "Use letters, digits and -, or a list.")
            if kinds and edge.condition == "fail":
                message = (
                    "A step back hands over the note and the last try's files, with no contract."
                )
                yield Problem("unused_contract", where, message, "Take its kinds out.", "warning")

    def _of_order(self) -> Iterator[Problem]:
        try:
            TopologicalSorter(self.before).prepare()
        except CycleError as error:
            cycle = error.args[1]
            place = {node: n for n, node in enumerate(self.before)}
            source, target = min(pairwise(cycle), key=lambda pair: place[pair[1]] - place[pair[0]])
            message = f"Success edges go round: {' -> '.join(cycle)}."
            fix = "Give this edge `condition: fail`, or take it out."
            yield Problem("success_cycle", self._edge(source, target), message, fix)
        reached = list(seen := {self.entry})
        for node in reached:
            reached += (new := [later for later in self.after[node] if later not in seen])
            seen.update(new)
        for node, earlier in self.before.items():
            stuck = [each for each in earlier if each not in self._ancestors]
            if node not in seen:
                message = f"No success edge leads to it from the entry, {self.entry}."
                yield Problem("unreachable", self._node(node), message, "Add one, or take it out.")
            elif stuck and len(stuck) < len(earlier):
                message = f"The merge {node} waits for {stuck[0]}, which can never pass before it."
                fix = f"Take this edge out, or let the entry lead to {stuck[0]}."
                yield Problem("merge_never_fires", self._edge(stuck[0], node), message, fix)

    def _of_fail_edges(self) -> Iterator[Problem]:
        for node, targets in self.back.items():
            if node == self.entry:
                for target in targets:
                    message = f"{node} is the entry, so there is nothing to step back to."
                    yield Problem(
                        "bad_fail_edge", self._edge(node, target), message, "Take it out."
                    )
            elif not targets:
                earlier = next(iter(self.before[node]), self.entry)
                fix = f"Add {{from: {node}, to: {earlier}, condition: fail}}."
                yield Problem("missing_fail_edge", self._node(node), "It has no fail edge.", fix)
            elif len(set(targets)) > 1:
                message = f"{node} has fail edges to {' and '.join(targets)}."
                yield Problem("bad_fail_edge", self._edge(node, targets[-1]), message, "Keep one.")
            elif node in self._ancestors and not self._ancestors[node] & self._bit[targets[0]]:
                message = f"A fail edge leads back, and {targets[0]} does not come before {node}."
                fix = f"Lead it to {self.before[node][0]}."
                yield Problem("bad_fail_edge", self._edge(node, targets[0]), message, fix)
