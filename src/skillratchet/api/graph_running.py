"""`graph run`: decide which run this call is, then start it, go on with it or return its result."""

import os
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from skillratchet.api.flow import Start, carry_out
from skillratchet.api.graph_runs import (
    COMMAND,
    graph_run,
    graph_runs,
    latest_run,
    save_call,
    stored_call,
)
from skillratchet.api.parts import is_graph
from skillratchet.api.plan import Plan
from skillratchet.api.resume import resume_notes
from skillratchet.api.rigging import Rigging
from skillratchet.api.settings import check_settings, portable
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath
from skillratchet.core.identity import digest
from skillratchet.core.secrets import Redactor
from skillratchet.core.values import Task
from skillratchet.graphs import job
from skillratchet.graphs.as_agent import GraphAgent
from skillratchet.graphs.engine import Setting, definitions
from skillratchet.graphs.reading import TEMPLATES, GraphSource
from skillratchet.graphs.status import GraphRun, ending
from skillratchet.tasks.scorers.matching import ByTask
from skillratchet.workspace.journal import Journal, reading
from skillratchet.workspace.runs import RunRecord, begin_run, end_run


def run_graph(
    graph: GraphSource | None = None,
    input: str = "",
    *,
    workdir: StrPath | None = None,
    again: bool = False,
    run: int | None = None,
    **settings: Any,
) -> GraphRun:
    """Run a graph on the goal `input`. With no `graph`, go on with the last run, or with `run`.

    `agent` is that of the nodes that name none. Other keywords are settings, such as `params`.
    """
    if graph is None:
        if input or workdir or again:
            raise UserError("Name the graph: a file, or one of " + ", ".join(TEMPLATES) + ".")
        return _go_on(run, settings)
    if not isinstance(input, str):
        raise UserError(f"The input must be text, not {type(input).__name__}.")
    if not (folder := Path(workdir or ".").resolve()).is_dir():
        raise UserError(f"{workdir}: no such working folder.")
    call = _Call(graph, input, folder, again, run, settings)
    result = carry_out(call.rigging, call.start, call.go, dry_run=False)
    assert isinstance(result, GraphRun)
    return result


def _go_on(number: int | None, given: dict[str, Any]) -> GraphRun:
    """With the run's last settings, and the given ones laid over them."""
    with reading(workspace := check_settings(given).workspace) as journal:
        run = latest_run(journal, number)
        if (call := stored_call(journal, run.number)) is None:
            if run.result is not None:
                return replace(graph_run(journal, run), reused=True)
            raise UserError(f"Run {run.number} cannot be made from the journal. Repeat its call.")
    paths = {name: workspace.resolve() / path for name, path in call["paths"].items()}
    settings = call["settings"] | {name: paths[name] for name in paths.keys() & ("skill", "folder")}
    caps = {name: cap for name, cap in vars(check_settings(given).budget).items() if cap}
    merged = {"budget": settings.get("budget", {}) | caps}
    merged["params"] = settings.get("params", {}) | given.get("params", {})
    merged |= {"node_agent": given["agent"]} if given.get("agent") else {}
    graph, goal = paths.get("graph", call["template"]), run.about["input"]
    return run_graph(
        graph, goal, workdir=paths["workdir"], run=run.number, **settings | given | merged
    )


@dataclass
class _Call:
    graph: GraphSource
    goal: str
    workdir: Path
    again: bool
    number: int | None
    given: dict[str, Any]

    def __post_init__(self) -> None:
        given, graph = dict(self.given), self.graph
        if not is_graph(given.get("agent")):
            given["node_agent"] = given.get("node_agent") or given.get("agent")
        self._file = None
        if isinstance(graph, str | os.PathLike):
            is_template = graph in TEMPLATES and not Path(graph).is_file()
            self._file = None if is_template else Path(graph).resolve()
            graph = f"graph:{self._file or graph}"
        self.rigging = rigging = Rigging(given | {"agent": graph, "tools": []})
        agent = rigging.parts.agent((), rigging.skill, rigging.skill_path)
        assert isinstance(agent, GraphAgent)
        rigging.wire(agent, ByTask(), None)
        self._agent, self._skills = agent, agent.skills.by_node(rigging.skill)
        self._definitions = definitions(agent.workflow, agent.actions, self._skills)

    def start(self, journal: Journal) -> Start:
        """A run keeps its identity when nodes change: those, and what follows them, run again."""
        workflow = self._agent.workflow
        edges = {node: about["after"] for node, about in workflow.outline["nodes"].items()}
        place = _relative(self.workdir, journal), self._file and _relative(self._file, journal)
        self._graph = digest(workflow.name, sorted(edges.items()), place)
        identity, every = digest(COMMAND, self._graph, self.goal), graph_runs(journal)
        runs = [r for r in every if r.identity == identity and self.number in (None, r.number)]
        if self.number and not runs:
            raise UserError(
                f"Run {self.number} had other nodes or edges. Name the graph, to run anew."
            )
        unfinished = [r for r in every if r.about["graph"] == self._graph and r.result is None]
        if unfinished and not (runs or self.goal or self.again):
            raise UserError(
                f"Run {unfinished[-1].number} of this graph has a goal, and is not finished. "
                "`graph run` with no file goes on with it; --again starts a run with no goal."
            )
        run = runs[-1] if runs and self._goes_on(journal, runs[-1]) else None
        notes = [*self.rigging.notes, *resume_notes(journal, run)]
        if runs and not (run or self.again):
            notes.append(
                f"A node or script has changed since run {runs[-1].number}, so all run anew."
            )
        return Start(identity=identity, run=run, plan=Plan(COMMAND, 0, None, None, notes=notes))

    def go(self, journal: Journal, start: Start) -> GraphRun:
        rigging, agent, run, redact = self.rigging, self._agent, start.run, Redactor()
        if run and run.result is not None:
            return replace(graph_run(journal, run), reused=True)
        about = redact({"agent": agent.name, "input": self.goal, "graph": self._graph})
        run = run or begin_run(journal, COMMAND, start.identity, about)
        call = self._as_stored(journal)
        save_call(
            journal, run.number, call if redact([call, self.goal]) == [call, self.goal] else None
        )
        job.save_outline(journal, run.number, agent.workflow.outline)
        state, root = job.stored_state(journal, run.number), job.run_folder(journal, run.number)
        goal, at_once = Task("", self.goal), rigging.settings.concurrency
        setting = Setting(goal, self._skills, root, self.workdir, at_once, self._definitions)
        rigging.execute(
            journal,
            run,
            rigging.budget,
            lambda runner: job.run_graph(runner, agent.workflow, agent.actions, setting, state),
        )
        result = job.report(journal, run, state, rigging.spend)
        if result.status == "completed":
            ended = {"status": "completed", "spend": asdict(result.spend)}
            end_run(journal, run.number, ended | {"made_by": self._made_by()})
        return result

    def _goes_on(self, journal: Journal, run: RunRecord) -> bool:
        if run.result is not None:
            return not self.again and run.result["made_by"] == self._made_by()
        return not self.again or ending(job.stored_state(journal, run.number))[0] == "stopped"

    def _made_by(self) -> str:
        scripts = job.script_digests(self._agent.actions, self.workdir)
        return digest(self._definitions, scripts, self.rigging.values)

    def _as_stored(self, journal: Journal) -> dict[str, Any] | None:
        """What it takes to go on with no arguments. Python's own objects cannot be stored."""
        rigging, settings = self.rigging, self.rigging.settings
        own_skill = settings.skill != ""
        if (
            not isinstance(settings.agent, str)
            or callable(settings.node_agent)
            or (own_skill and not rigging.skill_path)
        ):
            return None
        paths = {"graph": self._file, "workdir": self.workdir, "folder": settings.folder}
        paths["skill"] = rigging.skill_path if own_skill else None
        return {
            "template": None if self._file else self.graph,
            "paths": {name: _relative(path, journal) for name, path in paths.items() if path},
            "settings": portable(settings),
        }


def _relative(path: Path, journal: Journal) -> str:
    return os.path.relpath(path.resolve(), journal.folder.resolve())
