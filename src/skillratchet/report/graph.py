"""A graph's lint and its run, as lines of text."""

from collections.abc import Iterator

from skillratchet.core.bill import cost
from skillratchet.core.text import count, excerpt
from skillratchet.graphs.problems import Lint
from skillratchet.graphs.status import GraphRun
from skillratchet.report.terminal import Line

_STYLES = {"completed": "green", "blocked": "red", "failed": "red", "pending": "dim"}
_ALL_SHOWN, _LAST_SHOWN = 40, 10


def lint_lines(lint: Lint) -> Iterator[Line]:
    yield from ((f"Error: {each}", "red") for each in lint.errors)
    yield from ((f"Warning: {each}", "yellow") for each in lint.warnings)
    verdict = "passes" if lint.ok else f"has {count(len(lint.errors), 'error')}"
    yield f"The graph of {count(len(lint.nodes), 'node')} {verdict}.", "bold"


def graph_lines(run: GraphRun) -> Iterator[Line]:
    few = len(run.nodes) <= _ALL_SHOWN
    nodes = [n for n in run.nodes.values() if few or n.status not in ("completed", "pending")]
    names = [
        "  " * each.id.count("/") + each.id.rpartition("/")[2] if few else each.id for each in nodes
    ]
    for name, node in zip(names, nodes[:_ALL_SHOWN], strict=False):
        why = "" if node.status in ("completed", "pending") else f"  {excerpt(node.reason, 70)}"
        row = f"{name:<{max(map(len, names))}}  {node.status:<9}  {count(node.attempts, 'attempt')}"
        yield row + why, _STYLES.get(node.status, "yellow")
    for loop in run.loops[-_LAST_SHOWN:]:
        refused = " (force_terminated)" * (loop.outcome == "force_terminated")
        yield f"Step back {loop.total}{refused}, {loop.edge}: {excerpt(loop.reason, 100)}"
    for retry in run.retries[-_LAST_SHOWN:]:
        yield f"Retry of {retry.node}, with {count(retry.steps_granted, 'further step')} back."
    steps = f"{run.steps_back} of {count(run.max_steps_back, 'step')} back used"
    style = f"bold {_STYLES.get(run.status, 'yellow')}"
    yield f"\nRun {run.id} of {run.graph} is {run.status}, with {steps}.", style
    if run.reused:
        yield "Nothing ran: this is its stored result. --again runs it anew.", "yellow"
    if run.status != "completed":
        yield from filter(None, [run.reason])
    live = [each for each in run.artifacts if each.kind and not each.superseded_by]
    yield from (f"{each.kind}: {run.folder}/{each.path}" for each in live[-_LAST_SHOWN:])
    yield f"Cost: {cost(run.spend)}."
    if run.status == "blocked":
        yield "Mend the cause, then: `skillratchet graph retry NODE --note TEXT`, and `graph run`."
    elif run.status == "stopped":
        yield "`skillratchet graph run` goes on from here."
