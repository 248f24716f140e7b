"""The events that make nodes run again: a step back, a retry, a changed definition."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.text import count
from skillratchet.graphs.contracts import Input
from skillratchet.graphs.gates import gather_inputs
from skillratchet.graphs.state import Event, State

STEPS_A_RETRY = 3
_OWN_FAULTS = ("missing_required_output", "no_verdict", "cannot_run")


def downstream(state: State, starts: Iterable[str]) -> dict[str, None]:
    """These nodes, and all that come after any of them."""
    queue = list(found := dict.fromkeys(starts))
    for node in queue:
        queue += (
            new := [each for each in state.outline["nodes"][node]["after"] if each not in found]
        )
        found |= dict.fromkeys(new)
    return found


def run_again(state: State, target: str, cause: str, reason: str) -> Iterator[Event]:
    """A later node that is blocked by a fault of its own stays so: running it would only cost."""
    for node in downstream(state, [target]):
        each = state.nodes[node]
        stays = node != target and each.state == "blocked" and each.code in _OWN_FAULTS
        if each.state != "pending" and not stays:
            why = reason if node == target else f"It runs again, since {target} does."
            yield {"node": node, "state": "pending", "reason": why, "superseded_by": cause}


def after_changes(
    state: State, definitions: Mapping[str, str], with_new_script: Collection[str]
) -> Iterator[Event]:
    """What the user has mended since the run came to rest."""
    for node, each in state.nodes.items():
        changes = {
            "definition": each.definition not in ("", definitions[node]),
            "script": node in with_new_script,
        }
        if each.state != "pending" and (what := next(filter(changes.get, changes), None)):
            why = f"It runs again, since its {what} has changed."
            yield from run_again(state, node, f"a change to {node}", why)
        elif each.code == "force_terminated" and state.steps_back < state.allowed:
            yield {"node": node, "state": "failed", "reason": each.attempts[-1].reason}


def steps_back(state: State, failed: list[str]) -> Iterator[Event]:
    """Apply each event before the next is made. Failures that one step covers share it."""
    back = {node: state.outline["nodes"][node]["back"] for node in failed}
    reach = {target: downstream(state, [target]) for target in back.values()}
    covered: dict[str, None] = {}
    for node in sorted(failed, key=lambda each: -len(reach[back[each]])):
        target, total = back[node], state.steps_back + 1
        edge, times = f"{node} -> {target}", state.steps_from[node] + 1
        loop = {"edge": edge, "source": node, "target": target, "count": times, "total": total}
        if target in covered:
            why = f"Step back {state.steps_back}: {node} failed too."
            yield {"node": target, "state": "pending", "reason": why, "after_failure_of": node}
        elif total > state.allowed:
            why = (
                f"force_terminated: {edge} would be step back {total}, and the run may take "
                f"{state.allowed}. The last reason: {state.nodes[node].reason}"
            )
            blocked = {"node": node, "state": "blocked", "code": "force_terminated", "reason": why}
            yield blocked | {"loop": loop | {"outcome": "force_terminated"}}
        else:
            covered |= reach[target]
            first, *rest = run_again(
                state, target, f"step back {total}", f"Step back {total}, {edge}."
            )
            yield first | {"loop": loop | {"outcome": "stepped_back"}, "after_failure_of": node}
            # The fault may lie with any node on the way, so each that had passed is told too.
            for event in rest:
                had_passed = state.nodes[event["node"]].state == "completed"
                yield event | {"after_failure_of": node} if had_passed else event


def retry(state: State, name: str, note: str, steps: int, root: Path) -> Iterator[Event]:
    node = _blocked_node(state, name)
    inputs = [Input(*each) for each in state.outline["nodes"][node]["inputs"]]
    lost = gather_inputs(inputs, state, root)[1]
    progress, reason = state.nodes[node], f"Retried, with {count(steps, 'further step')} back."
    event = {"node": node, "state": "ready", "reason": reason}
    notes = [progress.reason] * (progress.code in ("missing_required_output", "no_verdict"))
    mend = "\n\n".join(filter(None, [*notes, note]))
    yield (
        event | {"retry": {"note": note, "steps_granted": steps}} | ({"mend": mend} if mend else {})
    )
    for each in lost:
        why = f"It runs again, since {node} lacks its {each.kind}."
        yield from run_again(state, each.producer, f"the retry of {node}", why)


def _blocked_node(state: State, name: str) -> str:
    """By its path, or by the part of it that tells it from the other blocked nodes."""
    blocked = [node for node, each in state.nodes.items() if each.state == "blocked"]
    if name in state.nodes and name not in blocked:
        raise UserError(f"{name} is {state.nodes[name].state}, and only a blocked node is retried.")
    fitting = [node for node in blocked if f"/{name}/" in f"/{node}/"]
    if name not in blocked and len(fitting) != 1:
        have = f"Blocked: {', '.join(blocked)}." if blocked else "No node is blocked."
        raise UserError(f"{name!r} does not name one blocked node. {have}")
    return name if name in blocked else fitting[0]
