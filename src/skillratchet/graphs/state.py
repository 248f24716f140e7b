"""Where a run stands. It changes only by events, which are its record."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any, Literal

Event = dict[str, Any]
NodeState = Literal["pending", "ready", "running", "completed", "failed", "blocked"]


@dataclass
class Artifact:
    """`path` is within the run's folder. A file that no contract claims has no `kind`."""

    kind: str | None
    producer: str
    attempt: int
    name: str
    path: str
    hash: str
    superseded_by: str | None = None


@dataclass
class Attempt:
    """`own_verdict` is the node's, and `verdict` the engine's, which may overrule it."""

    node: str
    number: int
    started: float
    ended: float | None = None
    own_verdict: Literal["pass", "fail"] | None = None
    verdict: Literal["pass", "fail"] | None = None
    code: str = ""
    reason: str = ""
    note: str = ""
    output: str = field(default="", repr=False)


@dataclass(frozen=True)
class Loop:
    """`count` is on this edge, and `total` in the whole run tree."""

    edge: str
    source: str
    target: str
    count: int
    total: int
    reason: str
    outcome: Literal["stepped_back", "force_terminated"]
    at: float


@dataclass(frozen=True)
class Retry:
    node: str
    note: str
    steps_granted: int
    at: float


@dataclass
class Progress:
    """Of one node. `notes` say what to mend, and `shown` are the files that they came with."""

    state: NodeState = "pending"
    code: str = ""
    reason: str = "It waits for the nodes before it."
    definition: str = ""
    attempts: list[Attempt] = field(default_factory=list)
    artifacts: list[Artifact] = field(default_factory=list)  # of the last attempt
    notes: list[str] = field(default_factory=list)
    shown: list[Artifact] = field(default_factory=list)
    mending: bool = False
    retry_note: tuple[int, str] = 0, ""  # it goes back too, if that attempt fails


class State:
    def __init__(self, outline: dict[str, Any]) -> None:
        self.outline = outline
        self.nodes = {node: Progress() for node in outline["nodes"]}
        self.attempts: list[Attempt] = []
        self.artifacts: list[Artifact] = []
        self.loops: list[Loop] = []
        self.retries: list[Retry] = []
        self.steps_back, self.allowed = 0, int(outline["max_steps_back"])
        self.steps_from: Counter[str] = Counter()
        self.stop = ""
        self.scripts: dict[str, str] = {}  # as they were when the run last came to rest
        self.made: set[str] = set()  # the scripts that are its nodes' work, and not the user's

    def apply(self, event: Event, at: float) -> None:
        if "node" in event:
            self._apply_to_node(self.nodes[event["node"]], event, at)
        if "loop" in event:
            reason = self.nodes[event["loop"]["source"]].attempts[-1].reason
            self.loops.append(loop := Loop(**event["loop"], reason=reason, at=at))
            self.steps_back += loop.outcome == "stepped_back"
            self.steps_from[loop.source] += loop.outcome == "stepped_back"
        if "retry" in event:
            self.retries.append(retry := Retry(event["node"], **event["retry"], at=at))
            self.allowed += retry.steps_granted
            self.nodes[retry.node].retry_note = len(self.nodes[retry.node].attempts) + 1, retry.note
        self.stop = event.get("stop", "")
        self.made.update(event.get("made", ()))
        self.scripts = {} if event.get("state") == "running" else event.get("scripts", self.scripts)

    def _apply_to_node(self, node: Progress, event: Event, at: float) -> None:
        name, state = event["node"], event["state"]
        node.state, node.code, node.reason = state, event.get("code", ""), event["reason"]
        if state == "running":
            node.definition = event["definition"]
            if not node.attempts or node.attempts[-1].ended:  # or else it goes on after a stop
                node.attempts.append(Attempt(name, len(node.attempts) + 1, at))
                self.attempts.append(node.attempts[-1])
        elif "attempt" in event:
            self._end_attempt(node, name, event, at)
        elif "superseded_by" in event:
            node.mending = False
            for artifact in node.artifacts:
                artifact.superseded_by = artifact.superseded_by or event["superseded_by"]
        if "mend" in event:
            node.notes.append(event["mend"])
        if failed := event.get("after_failure_of"):
            last, (number, note) = self.nodes[failed].attempts[-1], self.nodes[failed].retry_note
            node.notes.append(f"{failed} failed: {last.reason}")
            node.notes += [note] if note and number == last.number else []
            node.shown += self.nodes[failed].artifacts

    def _end_attempt(self, node: Progress, name: str, event: Event, at: float) -> None:
        attempt = node.attempts[-1]
        said = {"note": node.reason} | event["attempt"]
        vars(attempt).update(said, ended=at, code=node.code, reason=node.reason)
        attempt.output = said["note"] if said["output"] is None else said["output"]
        for artifact in node.artifacts:
            artifact.superseded_by = f"attempt {attempt.number} of {name}"
        node.artifacts = [
            Artifact(kind, name, attempt.number, file, f"{event['folder']}/{file}", digest)
            for file, kind, digest in event.get("files", ())
        ]
        self.artifacts += node.artifacts
        node.mending = node.state == "ready"
        if node.state in ("completed", "failed"):
            node.notes, node.shown = [], []
