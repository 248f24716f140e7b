"""`graph lint`, `graph status` and `graph retry`, which run no node."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skillratchet.api.resume import spent_on
from skillratchet.api.settings import DEFAULT_WORKSPACE
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath, read_bytes
from skillratchet.core.secrets import Redactor
from skillratchet.graphs import job, stepping
from skillratchet.graphs.problems import Lint
from skillratchet.graphs.reading import GraphSource
from skillratchet.graphs.status import GraphRun
from skillratchet.graphs.workflow import linted
from skillratchet.workspace.journal import Journal, reading, writer_of, writing
from skillratchet.workspace.runs import RunRecord, all_runs

COMMAND = "graph run"


class LinkOutsideError(UserError):
    pass


def lint_graph(graph: GraphSource, params: Mapping[str, Any] | None = None) -> Lint:
    """Check a graph's shape and contracts. None of its code is loaded."""
    return linted(graph, {name: str(value) for name, value in (params or {}).items()}, Path())[1]


def graph_status(run: int | None = None, *, workspace: StrPath = DEFAULT_WORKSPACE) -> GraphRun:
    """Where the last graph run stands, or that `run`. It can be read while the run goes on."""
    with reading(Path(workspace)) as journal:
        return graph_run(journal, latest_run(journal, run))


def retry_node(
    node: str,
    note: str = "",
    *,
    steps: int = stepping.STEPS_A_RETRY,
    run: int | None = None,
    workspace: StrPath = DEFAULT_WORKSPACE,
) -> GraphRun:
    """Make a blocked node ready, and grant further `steps` back. `run_graph` then goes on."""
    if type(steps) is not int or steps < 0:
        raise UserError(f"steps is a whole number from 0 up, not {steps!r}.")
    with reading(Path(workspace)) as journal:
        number = latest_run(journal, run).number
    with writing(Path(workspace), "graph retry") as journal:
        state, root = job.stored_state(journal, number), job.run_folder(journal, number)
        events = stepping.retry(state, node, Redactor()(note), steps, root)
        job.record(journal, number, state, events)
        return graph_run(journal, latest_run(journal, number))


def artifact_text(run: GraphRun, number: int, most_bytes: int) -> str:
    path = Path(run.folder, run.artifacts[number].path)
    if not path.resolve().is_relative_to(Path(run.folder).resolve()):
        raise LinkOutsideError("It is a link to a file outside the run's folder.")
    return str(Redactor()(read_bytes(path, most_bytes).decode(errors="replace")))


def save_call(journal: Journal, run: int, call: dict[str, Any] | None) -> None:
    journal.append("call", {"call": call}, run=run, key=f"call:{run}")


def stored_call(journal: Journal, run: int) -> dict[str, Any] | None:
    """What it takes to go on with no arguments, if that could be stored."""
    record = journal.last(f"call:{run}")
    return record.body["call"] if record else None


def graph_runs(journal: Journal) -> list[RunRecord]:
    return [run for run in all_runs(journal) if run.command == COMMAND]


def latest_run(journal: Journal, number: int | None) -> RunRecord:
    """With no number, the one in which something last happened."""
    runs = {run.number: run for run in graph_runs(journal)}
    if run := runs.get(number or job.last_active(journal) or max(runs, default=0)):
        return run
    have = f"It has: {', '.join(map(str, runs))}." if runs else "`graph run FILE` starts one."
    raise UserError(f"{journal.folder} has no graph run {number or 'yet'}. {have}")


def graph_run(journal: Journal, run: RunRecord) -> GraphRun:
    live = writer_of(journal.folder) == COMMAND and job.last_active(journal) == run.number
    state = job.stored_state(journal, run.number)
    return job.report(journal, run, state, spent_on(journal, run), live)
