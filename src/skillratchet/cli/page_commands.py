"""The commands that show pages."""

from pathlib import Path

import skillratchet as sr
from skillratchet.cli.app import Json, Outcome, app
from skillratchet.cli.flags import Flags, Switch


@app.command(sort_key=9)
def report(
    a: str | None = None,
    b: str | None = None,
    /,
    *,
    to: Path = Path("report.html"),
    held_out: Switch = False,
    limit: int = 100,
    same_ids: Switch = False,
    tasks: Path | None = None,
    workspace: Path | None = None,
    config: Path | None = None,
    json: Json = False,
) -> Outcome:
    """Write the latest runs as one HTML file that works offline.

    Args:
        a: Only this run, version or experiment's folder.
        b: Compare A with this, as `compare` does.
        to: The file to write (report.html).
        held_out: Also show the traces of validation and test tasks. The journal records it.
        limit: The most tasks in a list (100).
        same_ids: Pair tasks by id, though the two sides word them differently.
        tasks: The task file, to show inputs and answers.
        workspace: The workspace's folder (.skillratchet).
        config: The settings file, if not ./skillratchet.toml.
    """
    from skillratchet.report.figures import tasks_by_pool

    settings = Flags(tasks=tasks, workspace=workspace, config=config).settings()
    done = sr.report(a, b, to=to, held_out=held_out, limit=limit, same_ids=same_ids, **settings)
    lines = [f"Wrote {done.path}, with: {', '.join(done.pages)}."]
    if done.opened:
        lines.append(f"It has the traces of {tasks_by_pool(done.opened)}, and `log` records that.")
    return Outcome(done, lambda: lines)


@app.command(sort_key=11)
def serve(
    a: str | None = None,
    b: str | None = None,
    /,
    *,
    port: int = 0,
    same_ids: Switch = False,
    tasks: Path | None = None,
    workspace: Path | None = None,
    config: Path | None = None,
    json: Json = False,
) -> Outcome:
    """Show the report's pages while runs go on, on loopback and with a token.

    Args:
        a: Open on this run, version or experiment's folder, instead of the latest run.
        b: Compare A with this, as `compare` does.
        port: By default, any that is free.
        same_ids: Pair tasks by id, though the two sides word them differently.
        tasks: The task file, to show inputs and answers.
        workspace: The workspace's folder (.skillratchet).
        config: The settings file, if not ./skillratchet.toml.
    """
    from skillratchet.api.pages.source import Pages
    from skillratchet.server.listening import listen

    settings = Flags(tasks=tasks, workspace=workspace, config=config).settings()
    address, go = listen(Pages([a, b], settings, same_ids=same_ids), port)
    return Outcome(address, lambda: [address.url, "Ctrl-C stops the server."], then=go)
