"""A graph's run in the workspace: on the runner, and in the journal."""

import asyncio
import time
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from skillratchet.core.budget import Spend
from skillratchet.core.errors import Stopped, UserError
from skillratchet.core.identity import media_digest
from skillratchet.core.protocols import Meter
from skillratchet.graphs.actions import Action
from skillratchet.graphs.engine import Ending, Engine, Setting, Work
from skillratchet.graphs.state import Event, State
from skillratchet.graphs.status import GraphRun, ending, node_statuses
from skillratchet.graphs.stepping import after_changes
from skillratchet.graphs.workflow import Workflow
from skillratchet.runner.calls import Outcome
from skillratchet.runner.runner import Runner
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.runs import RunRecord

FOLDER = "graphs"


def run_folder(journal: Journal, run: int) -> Path:
    return (journal.folder / FOLDER / str(run)).absolute()


def stored_state(journal: Journal, run: int) -> State:
    outline = journal.last(f"outline:{run}")
    assert outline
    state = State(outline.body)
    for each in journal.records("step", "finish", run=run):
        for event in each.body.get("events", ()):
            state.apply(event, each.at)
    return state


def record(journal: Journal, run: int, state: State, events: Iterable[Event]) -> None:
    applied = []
    try:
        for event in events:
            state.apply(event, time.time())
            applied.append(event)
    finally:
        if applied:
            journal.append("step", {"events": applied}, run=run)


def last_active(journal: Journal) -> int | None:
    return journal.last_run_with("step")


def save_outline(journal: Journal, run: int, outline: dict[str, Any]) -> None:
    last = journal.last(key := f"outline:{run}")
    if last is None or last.body != outline:
        journal.append("outline", outline, run=run, key=key)


def report(
    journal: Journal, run: RunRecord, state: State, spend: Spend, live: bool = False
) -> GraphRun:
    status, reason = ending(state)
    live = live and status == "stopped"
    return GraphRun(
        id=run.number,
        graph=state.outline["name"],
        status="running" if live else status,
        reason="" if live else reason,
        input=run.about["input"],
        nodes=node_statuses(state, live),
        steps_back=state.steps_back,
        max_steps_back=state.allowed,
        loops=state.loops,
        retries=state.retries,
        attempts=state.attempts,
        artifacts=state.artifacts,
        folder=str(run_folder(journal, run.number)),
        spend=spend,
    )


class _OnRunner:
    def __init__(self, runner: Runner, state: State) -> None:
        self._runner, self._state = runner, state
        self._dearest: dict[Action, float] = {}
        self._first_attempt = asyncio.Lock()

    def record(self, events: Iterable[Event]) -> None:
        record(self._runner.journal, self._runner.run, self._state, events)

    async def attempt(self, key: str, action: Action, work: Work, ending: Ending) -> None:
        """Under the user's own cap, attempts whose cost nothing tells go one at a time."""
        runner, dearest = self._runner, self._dearest

        async def judged(meter: Meter) -> Outcome:
            said = (outcome := await work(meter)).value
            said |= {name: runner.calls.redact(said[name]) for name in ("note", "output")}
            return Outcome(said, outcome.usd, stored=False, extra={"events": [ending(said)]})

        if runner.rig.own_cap and action.usd is None and action not in dearest:
            async with self._first_attempt:
                outcome = await runner.call_anew(key, max(dearest.values(), default=0), judged)
        else:
            outcome = await runner.call_anew(key, dearest.get(action, action.usd or 0.0), judged)
        assert outcome.extra
        self._state.apply(outcome.extra["events"][0], time.time())
        is_unpriced = outcome.usd is None and action.usd is None and not outcome.value["code"]
        if runner.rig.own_cap and is_unpriced:
            raise UserError(
                f"The node {key.partition(':')[0]} reports no cost, so a dollar cap cannot hold. "
                "Report it, give the node a `usd`, or cap calls."
            )
        dearest[action] = max(dearest.get(action, action.usd or 0), outcome.usd or 0)


def script_digests(actions: Mapping[str, Action], workdir: Path) -> dict[str, str]:
    """Of each script that a command names. Empty for one that is not there."""
    words = {
        word for action in actions.values() for each in action.commands for word in each.scripts
    }
    paths = {word: str(workdir / word) for word in sorted(words)}
    return {word: media_digest(path).removeprefix(path) for word, path in paths.items()}


async def run_graph(
    runner: Runner,
    workflow: Workflow,
    actions: Mapping[str, Action],
    setting: Setting,
    state: State,
) -> None:
    host, nodes = _OnRunner(runner, state), state.nodes

    def stage() -> str:
        running = [node for node, each in nodes.items() if each.state == "running"]
        done = sum(each.state == "completed" for each in nodes.values())
        return f"{done} of {len(nodes)} nodes, {state.steps_back} back: {', '.join(running[:4])}"

    runner.stage = stage
    scripts, rest = script_digests(actions, setting.workdir), dict[str, Any]()
    edited = {
        word
        for word in scripts.keys() - state.made
        if state.scripts.get(word, scripts[word]) != scripts[word]
    }
    changed = {
        n for n, a in actions.items() if any(edited & {*each.scripts} for each in a.commands)
    }
    host.record(after_changes(state, setting.definitions, changed))
    host.record([{"made": [word for word, found in scripts.items() if not found]}])
    try:
        await Engine(workflow, actions, setting, state, host).run()
    except Stopped as stop:
        rest["stop"] = str(stop)
    left = script_digests(actions, setting.workdir)
    host.record([rest | {"scripts": left, "made": [w for w in left if left[w] != scripts[w]]}])
