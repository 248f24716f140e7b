"""A graph with its sub-graphs laid out as one, in which a node's id is its path in the run tree."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.graphs.problems import Problem
from skillratchet.graphs.reading import TEMPLATES, find_graph, read_graph
from skillratchet.graphs.shape import Shape
from skillratchet.graphs.spec import Edge, Graph, Node

MAX_NODES, MAX_DEPTH = 10_000, 20


@dataclass(frozen=True)
class Leaf:
    """`folder` is that of its graph's file, from which its paths are taken."""

    spec: Node
    folder: Path
    before: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Part:
    """A node or a sub-graph, as the edges around it see it."""

    entry: str
    ends: list[str]
    members: list[str]


@dataclass(frozen=True)
class Link:
    label: str
    edge: Edge
    source: Part
    target: Part


class Tree:
    """A sub-graph fails when its entry does, and then its own fail edge is taken."""

    def __init__(
        self, source: Path | Graph | Mapping[str, Any], params: Mapping[str, str], folder: Path
    ) -> None:
        self.leaves: dict[str, Leaf] = {}
        self.back: dict[str, str] = {}
        self.links: list[Link] = []  # success edges, inner ones first
        self.folder = _folder_of(source, folder)
        self.graph, self.problems = read_graph(source, params)
        self._add(
            self.graph, "", self.folder, [source.resolve()] if isinstance(source, Path) else []
        )

    def _add(self, graph: Graph, prefix: str, folder: Path, within: list[Path]) -> Part:
        shape = Shape(graph, prefix)
        self.problems += shape.problems()
        parts = {
            node.id: self._part(node, prefix + node.id, folder, within) for node in graph.nodes
        }
        for edge in graph.edges:
            if {edge.source, edge.target} <= parts.keys():
                source, target = parts[edge.source], parts[edge.target]
                if edge.condition == "fail":
                    self.back[source.entry] = target.entry
                    continue
                self.links.append(Link(shape.label(edge), edge, source, target))
                self.leaves[target.entry].before.extend(source.ends)
                for end in source.ends:
                    self.leaves[end].after.append(target.entry)
        return Part(
            parts[shape.entry].entry,
            [end for node in shape.ends for end in parts[node].ends],
            [member for part in parts.values() for member in part.members],
        )

    def _part(self, node: Node, name: str, folder: Path, within: list[Path]) -> Part:
        if len(self.leaves) >= MAX_NODES or name.count("/") > MAX_DEPTH:
            raise UserError(
                f"The limits are {MAX_NODES:,} nodes and {MAX_DEPTH} sub-graphs within each other."
            )
        if isinstance(node.graph, Graph):
            return self._add(node.graph, f"{name}/", folder, within)
        if node.graph and (path := find_graph(node.graph, folder)).resolve() in within:
            chain = " -> ".join(each.name for each in [*within, path])
            fix = "To repeat work, use a fail edge."
            message = f"The sub-graph contains itself: {chain}."
            self.problems.append(Problem("recursive_subgraph", f"node {name}", message, fix))
        elif node.graph:
            graph, problems = read_graph(path, node.params)
            fix = f"Give it under `params` of the node {name}."
            self.problems += [
                replace(p, fix=fix) if p.code == "unbound_parameter" else p for p in problems
            ]
            return self._add(graph, f"{name}/", _folder_of(path, folder), [*within, path.resolve()])
        self.leaves[name] = Leaf(node, folder)
        return Part(name, [name], [name])


def _folder_of(source: Any, otherwise: Path) -> Path:
    own = isinstance(source, Path) and source not in TEMPLATES.values()
    return source.parent if own else otherwise
