"""A graph that has passed lint, ready to run."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.graphs.contracts import Contracts
from skillratchet.graphs.problems import Lint, Problem
from skillratchet.graphs.reading import GraphSource, find_graph
from skillratchet.graphs.shape import action_of
from skillratchet.graphs.spec import Graph
from skillratchet.graphs.tree import Tree

_SHOWN = 20


@dataclass(frozen=True)
class Workflow:
    name: str
    tree: Tree
    contracts: Contracts

    @cached_property
    def order(self) -> list[str]:
        earlier = {node: leaf.before for node, leaf in self.tree.leaves.items()}
        return list(TopologicalSorter(earlier).static_order())

    @cached_property
    def outline(self) -> dict[str, Any]:
        """All that is needed to show a run of it, without its file."""
        leaves, inputs = self.tree.leaves, self.contracts.inputs
        return {
            "name": self.name,
            "max_steps_back": self.tree.graph.max_steps_back,
            "nodes": {
                node: {
                    "action": action_of(leaves[node].spec)[0],
                    "after": leaves[node].after,
                    "back": self.tree.back.get(node),
                    "inputs": [[i.kind, i.producer, i.required] for i in inputs.get(node, ())],
                }
                for node in self.order
            },
        }


def linted(
    source: GraphSource, params: Mapping[str, str], folder: Path
) -> tuple[Workflow | None, Lint]:
    given = source if isinstance(source, Graph | Mapping) else find_graph(source, folder)
    tree = Tree(given, params, folder)
    # Contracts are followed along paths, which a graph of unsound shape does not have.
    contracts = None if _errors(tree.problems) else Contracts(tree)
    problems = [*tree.problems, *(contracts.problems if contracts else ())]
    if contracts and not _has_its_answer(tree, contracts):
        message = f"No node or kind is named {tree.graph.answer}."
        problems.append(Problem("unknown_answer", "answer", message, "Check the spelling."))
    errors, warnings = _errors(problems), [each for each in problems if each.severity == "warning"]
    name = tree.graph.name or (given.stem if isinstance(given, Path) else "graph")
    workflow = Workflow(name, tree, contracts) if contracts and not errors else None
    return workflow, Lint(not errors, errors, warnings, list(tree.leaves))


def load_workflow(
    source: GraphSource, params: Mapping[str, str], folder: Path
) -> tuple[Workflow, list[str]]:
    """With its warnings."""
    workflow, lint = linted(source, params, folder)
    if workflow is None:
        listed = "".join(f"\n  {each}" for each in lint.errors[:_SHOWN])
        raise UserError(f"The graph does not pass lint, so nothing was run:{listed}")
    return workflow, [f"Warning: {each}" for each in lint.warnings]


def _has_its_answer(tree: Tree, contracts: Contracts) -> bool:
    names = {node.partition("/")[0] for node in tree.leaves} | {*tree.leaves, Graph.answer}
    kinds = {kind for promise in contracts.promises.values() for kind in promise.kinds}
    return tree.graph.answer in names | kinds | {Path(kind).stem for kind in kinds}


def _errors(problems: list[Problem]) -> list[Problem]:
    return [each for each in problems if each.severity == "error"]
