"""The commands for work graphs."""

from pathlib import Path
from typing import Any

from cyclopts import App

import skillratchet as sr
from skillratchet.cli.app import (
    CHECK_FAILED,
    DONE,
    NO_FLAGS,
    STOPPED,
    Json,
    Outcome,
    app,
    workspace_setting,
)
from skillratchet.cli.flags import Flags, Params, Switch

graph = app.command(App(name="graph", help="Check and run work graphs.", sort_key=11))
_CODES = {"blocked": CHECK_FAILED, "stopped": STOPPED}


@graph.command(sort_key=0)
def lint(file: str, /, *, params: Params = None, json: Json = False) -> Outcome:
    """Check a graph's shape and contracts, without running or loading any of its code.

    Args:
        file: YAML or JSON, or a template: planner, executor, executor-fanout or validator.
        params: NAME=VALUE. Repeat it for more.
    """
    from skillratchet.report.graph import lint_lines

    found = sr.lint_graph(file, Flags(params=params).given().get("params"))
    return Outcome(found, lambda: lint_lines(found), DONE if found.ok else CHECK_FAILED)


@graph.command(sort_key=1)
def run(
    file: str | None = None,
    /,
    *,
    input: str = "",
    input_file: Path | None = None,
    workdir: Path | None = None,
    again: Switch = False,
    run: int | None = None,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Run a graph, or go on with its run. --agent is that of the nodes that name none.

    Args:
        file: YAML or JSON, or a template. With none, the last run goes on.
        input: The goal, which every node is given.
        input_file: Read the goal from this file.
        workdir: The folder that the nodes share (this one).
        again: Start a new run though the same one has completed or blocked.
        run: Go on with this run.
    """
    from skillratchet.api.config import graph_settings
    from skillratchet.core.files import read_text

    settings = graph_settings(flags.config, flags.given(), file)
    goal = "\n\n".join(filter(None, [input, read_text(input_file) if input_file else ""]))
    result = sr.run_graph(file, goal, workdir=workdir, again=again, run=run, **settings)
    return _shown(result, _CODES.get(result.status, DONE))


@graph.command(sort_key=2)
def status(
    run: int | None = None,
    /,
    *,
    workspace: Path | None = None,
    config: Path | None = None,
    json: Json = False,
) -> Outcome:
    """Show where a graph's run stands.

    Args:
        run: Its number. By default the last in which something happened.
        workspace: The workspace's folder (.skillratchet).
        config: The settings file, if not ./skillratchet.toml.
    """
    return _shown(sr.graph_status(run, **workspace_setting(workspace, config)))


@graph.command(sort_key=3)
def retry(
    node: str,
    /,
    *,
    note: str = "",
    steps: int | None = None,
    run: int | None = None,
    workspace: Path | None = None,
    config: Path | None = None,
    json: Json = False,
) -> Outcome:
    """Make a blocked node ready. `graph run` then goes on.

    Args:
        node: Its id.
        note: What it is to mend.
        steps: Further steps back to grant (3).
        run: The run's number, if not the last.
        workspace: The workspace's folder (.skillratchet).
        config: The settings file, if not ./skillratchet.toml.
    """
    more = workspace_setting(workspace, config)
    more.update({} if steps is None else {"steps": steps})
    return _shown(sr.retry_node(node, note, run=run, **more))


@graph.command(sort_key=4)
def template(name: str, /, *, json: Json = False) -> Outcome:
    """Print a template, to make a graph of your own from it.

    Args:
        name: planner, executor, executor-fanout or validator.
    """
    from skillratchet.graphs.reading import template_named

    found = template_named(name)
    return Outcome(found, found.text.splitlines)


def _shown(result: Any, code: int = DONE) -> Outcome:
    from skillratchet.report.graph import graph_lines

    return Outcome(result, lambda: graph_lines(result), code)
