"""What `graph run` and `graph status` return."""

from dataclasses import dataclass, field, replace
from typing import Literal

from skillratchet.core.budget import Spend
from skillratchet.graphs.state import Artifact, Attempt, Loop, NodeState, Retry, State

_FIRST_TO_SHOW = ("blocked", "running", "failed", "ready", "pending", "completed")


@dataclass(frozen=True)
class NodeStatus:
    """A sub-graph stands for its nodes. `after` and `back` are where its edges lead."""

    id: str
    action: str
    parent: str | None
    status: NodeState
    attempts: int
    code: str
    reason: str
    own_verdict: str | None = None
    verdict: str | None = None
    after: list[str] = field(default_factory=list)
    back: str | None = None


@dataclass(frozen=True, kw_only=True)
class GraphRun:
    """`folder` holds the attempts' folders."""

    id: int
    graph: str
    status: Literal["completed", "blocked", "stopped", "running"]
    reason: str
    input: str
    nodes: dict[str, NodeStatus] = field(repr=False)
    steps_back: int
    max_steps_back: int
    loops: list[Loop] = field(repr=False)
    retries: list[Retry] = field(repr=False)
    attempts: list[Attempt] = field(repr=False)
    artifacts: list[Artifact] = field(repr=False)
    folder: str
    spend: Spend
    reused: bool = False


def ending(state: State) -> tuple[Literal["completed", "blocked", "stopped"], str]:
    """How it stands if nothing is running, and why."""
    nodes = state.nodes
    if all(each.state == "completed" for each in nodes.values()):
        return "completed", "Every node passed."
    held = {
        later
        for node, about in state.outline["nodes"].items()
        if nodes[node].state != "completed"
        for later in about["after"]
    }
    can_go = [
        n
        for n, each in nodes.items()
        if n not in held and each.state not in ("completed", "blocked")
    ]
    if can_go:
        return "stopped", state.stop or f"{can_go[0]} is next."
    blocked = [
        f"{node} is blocked: {each.reason}"
        for node, each in nodes.items()
        if each.state == "blocked"
    ]
    return "blocked", " ".join(blocked)


def node_statuses(state: State, live: bool) -> dict[str, NodeStatus]:
    """In the order of the run tree, each sub-graph before its nodes."""
    found: dict[str, NodeStatus] = {}
    for node, about in state.outline["nodes"].items():
        each, parts = state.nodes[node], node.split("/")
        last = each.attempts[-1] if each.attempts else Attempt(node, 0, 0)
        cut_off = each.state == "running" and not live
        own = NodeStatus(
            id=node,
            action=about["action"],
            parent=node.rpartition("/")[0] or None,
            status="ready" if cut_off else each.state,
            attempts=len(each.attempts),
            code=each.code,
            reason=state.stop or "It was cut off." if cut_off else each.reason,
            own_verdict=last.own_verdict,
            verdict=last.verdict,
            after=about["after"],
            back=about["back"],
        )
        for depth in range(1, len(parts)):
            name, parent = "/".join(parts[:depth]), "/".join(parts[: depth - 1]) or None
            whole = NodeStatus(
                name, "graph", parent, own.status, own.attempts, own.code, f"{node}: {own.reason}"
            )
            if (first := found.setdefault(name, whole)) is not whole:
                shown = min(whole, first, key=lambda s: _FIRST_TO_SHOW.index(s.status))
                found[name] = replace(shown, attempts=first.attempts)
        found[node] = own
    return found
