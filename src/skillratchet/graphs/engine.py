"""Running a workflow until it completes, blocks or is stopped."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Protocol

from skillratchet.core.errors import Stopped
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter
from skillratchet.core.values import Handed, Skill, Step, Task
from skillratchet.graphs import stepping
from skillratchet.graphs.actions import Action, perform
from skillratchet.graphs.gates import files_in, gather_inputs, judge, missing_input
from skillratchet.graphs.kinds import resolve
from skillratchet.graphs.state import Artifact, Event, State
from skillratchet.graphs.workflow import Workflow
from skillratchet.runner.calls import Outcome

Start = tuple[str, list[Artifact]]  # a node, and its inputs
Work = Callable[[Meter], Awaitable[Outcome]]
Ending = Callable[[dict[str, Any]], Event]  # from what the node said


class Host(Protocol):
    """What a run is recorded in, and paid for through."""

    def record(self, events: Iterable[Event]) -> None:
        """Apply each to the run's state before the next is made, and keep them as one."""

    async def attempt(self, key: str, action: Action, work: Work, ending: Ending) -> None:
        """Do the work, and record the event that it ends in."""


@dataclass(frozen=True)
class Setting:
    """`root` gets the attempts' folders, and the nodes share `workdir`."""

    goal: Task
    skills: Mapping[str, Skill]
    root: Path
    workdir: Path
    concurrency: int
    definitions: Mapping[str, str] = field(default_factory=dict)


def definitions(
    workflow: Workflow, actions: Mapping[str, Action], skills: Mapping[str, Skill]
) -> dict[str, str]:
    """A node's result holds only while this stays the same."""
    promises, inputs = workflow.contracts.promises, workflow.contracts.inputs
    return {
        node: digest(
            action.identity,
            dict(skills[node].files) if node in skills else None,
            vars(promises[node]),
            list(map(vars, inputs[node])),
        )[:12]
        for node, action in actions.items()
    }


class Engine:
    def __init__(
        self,
        workflow: Workflow,
        actions: Mapping[str, Action],
        setting: Setting,
        state: State,
        host: Host,
    ) -> None:
        self._leaves, self._back = workflow.tree.leaves, workflow.tree.back
        self._contracts, self._actions = workflow.contracts, actions
        self._setting, self._state, self._host = setting, state, host
        self._workers: set[asyncio.Task[None]] = set()
        self._running: set[str] = set()
        self._waits_for: dict[str, int] = {}
        self._due: dict[str, None] = {}
        self._failed: list[str] = []
        self._doomed: dict[str, None] = {}  # what the steps back that are due will run again
        self._error: BaseException | None = None
        self._idle = asyncio.Event()
        self._definitions = setting.definitions

    async def run(self) -> None:
        """Raises Stopped once the attempts in flight have ended."""
        nodes = self._state.nodes
        self._take_stock(nodes)
        for node in [node for node, each in nodes.items() if each.state == "failed"]:
            self._note_failure(node)
        self._spawn(self._advance())
        try:
            await self._idle.wait()
        except asyncio.CancelledError as error:
            self._error = error
            for task in self._workers:
                task.cancel()
            await asyncio.gather(*self._workers, return_exceptions=True)
        if self._error:
            raise self._error

    def _spawn(self, starts: list[Start]) -> None:
        for start in starts:
            self._workers.add(task := asyncio.create_task(self._work_on(start)))
            task.add_done_callback(self._workers.discard)

    async def _work_on(self, start: Start) -> None:
        """A worker goes straight on, so one node's end and the next one's start share a sync."""
        starts = [start]
        while starts:
            self._spawn(starts[1:])
            try:
                await self._attempt(*starts[0])
            except BaseException as error:
                if self._error is None or isinstance(self._error, Stopped):
                    self._error = error
            starts = self._advance()

    def _advance(self) -> list[Start]:
        starts: list[Start] = []
        try:
            self._host.record(self._next_events(starts))
        except Exception as error:  # such as a full disk
            self._error = error
        if not self._running:
            if self._failed and not self._error:
                return self._advance()
            self._idle.set()
        return starts

    def _next_events(self, starts: list[Start]) -> Iterator[Event]:
        """A step back waits for the nodes that it would redo, since they share the folder."""
        nodes = self._state.nodes
        if self._failed and not self._error and self._doomed.keys().isdisjoint(self._running):
            failed, doomed, self._failed, self._doomed = self._failed, self._doomed, [], {}
            yield from stepping.steps_back(self._state, failed)
            self._take_stock(doomed)
        while self._due and len(self._running) < self._setting.concurrency and not self._error:
            del self._due[node := next(iter(self._due))]
            if node not in self._doomed and nodes[node].state != "blocked":
                yield self._start(node, starts)

    def _take_stock(self, names: Iterable[str]) -> None:
        nodes = self._state.nodes
        for node in names:
            self._waits_for[node] = sum(
                nodes[n].state != "completed" for n in self._leaves[node].before
            )
            self._due.pop(node, None)
            if not self._waits_for[node] and nodes[node].state in ("pending", "ready", "running"):
                self._due[node] = None

    def _start(self, node: str, starts: list[Start]) -> Event:
        wanted = self._contracts.inputs.get(node, ())
        inputs, missing = gather_inputs(wanted, self._state, self._setting.root)
        if missing:
            code, reason = "missing_required_input", missing_input(missing)
            return {"node": node, "state": "blocked", "code": code, "reason": reason}
        self._running.add(node)
        starts.append((node, inputs))
        started = {"node": node, "state": "running", "reason": "Its inputs are there."}
        return started | {"definition": self._definitions.get(node, "")}

    async def _attempt(self, node: str, inputs: list[Artifact]) -> None:
        progress, action = self._state.nodes[node], self._actions[node]
        key = f"{node}:{len(progress.attempts)}:{progress.definition}"
        promise = self._contracts.promises[node]

        def ending(said: dict[str, Any]) -> Event:
            return {"node": node} | judge(said, promise, progress, action.is_agent)

        try:
            await self._host.attempt(key, action, partial(self._work, node, inputs), ending)
        finally:
            self._running.remove(node)
        self._follow(node)

    def _follow(self, node: str) -> None:
        progress = self._state.nodes[node]
        if progress.state == "ready":
            self._due[node] = None
        elif progress.state == "failed":
            self._note_failure(node)
        elif progress.state == "completed":
            for later in self._leaves[node].after:
                self._waits_for[later] -= 1
                if not self._waits_for[later]:
                    self._due[later] = None

    def _note_failure(self, node: str) -> None:
        if node in self._back:
            self._failed.append(node)
            self._doomed |= stepping.downstream(self._state, [self._back[node]])
        else:
            reason = f"entry_failed: {self._state.nodes[node].reason}"
            self._host.record(
                [{"node": node, "state": "blocked", "code": "entry_failed", "reason": reason}]
            )

    async def _work(self, node: str, inputs: list[Artifact], meter: Meter) -> Outcome:
        setting, progress = self._setting, self._state.nodes[node]
        root, promise, number = setting.root, self._contracts.promises[node], len(progress.attempts)
        # A process that a crash left behind may still write to the folder of its own try.
        folders = (f"{node}/{number}" + f".{n}" * (n > 1) for n in count(1))
        folder = next(each for each in folders if not os.path.exists(f"{root}/{each}"))  # noqa: PTH110
        required = {(i.kind, i.producer) for i in self._contracts.inputs[node] if i.required}
        earlier = [*progress.artifacts, *progress.shown] if progress.notes else []

        def handed(artifacts: list[Artifact]) -> list[Handed]:
            return [
                Handed(a.kind, a.producer, a.name, root / a.path, (a.kind, a.producer) in required)
                for a in artifacts
            ]

        step = Step(
            node,
            setting.goal.input,
            media=setting.goal.media,
            goal=setting.goal.input,
            note="\n\n".join(progress.notes),
            attempt=number,
            inputs=handed(inputs),
            earlier=handed(earlier),
            outputs={promise.file_name(kind): required for kind, required in promise.kinds.items()},
            skill=setting.skills.get(node),
            workdir=setting.workdir,
            folder=f"{root}/{folder}",
        )
        said, usd = await perform(self._actions[node], step, meter)
        files = files_in(Path(step.folder)) if os.path.exists(step.folder) else {}  # noqa: PTH110
        if progress.mending:  # what it had right the first time, it need not give again
            given = {None, *resolve(files, promise).values()}
            for kept in (
                a for a in progress.artifacts if a.kind not in given and a.name not in files
            ):
                (copy := step.out / kept.name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(root / kept.path, copy)
                files[kept.name] = kept.hash
        return Outcome(said | {"folder": folder, "files": files}, usd)
