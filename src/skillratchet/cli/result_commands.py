"""The commands for results, pools and snapshots."""

from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, Parameter

import skillratchet as sr
from skillratchet.cli.app import (
    CHECK_FAILED,
    DONE,
    NO_FLAGS,
    Json,
    Outcome,
    app,
    exit_code,
    job,
    workspace_setting,
)
from skillratchet.cli.flags import Flags, Repeated, Switch

snapshot = app.command(
    App(name="snapshot", help="Save and list starting points for workspaces.", sort_key=11)
)


@app.command(sort_key=3)
def split(
    *,
    baseline: str | None = None,
    mode: str = "global",
    keep_instructive: Switch = False,
    test_groups: Path | None = None,
    force: Switch = False,
    refreeze: Switch = False,
    dry_run: Switch = False,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Make and freeze the pools, from a baseline's outcomes or blind.

    Args:
        baseline: A run's number, last, or a file of results.
        mode: global, or per_category to give each category its own pools and minimum.
        keep_instructive: Keep defects in diagnosis. Validation then only screens, and test proves.
        test_groups: A file that names the test pool's groups.
        force: Keep the frozen files as backups, and split anew.
        refreeze: Move no task, accept changed ones, and write both files again.
        dry_run: Show the pools, and write nothing.
    """
    from skillratchet.report.pools import split_lines

    options = {"baseline": baseline, "mode": mode, "keep_instructive": keep_instructive}
    options |= {"force": force, "refreeze": refreeze}
    return job(sr.split, split_lines, flags, dry_run, test_groups=test_groups, **options)


@app.command(sort_key=7)
def compare(
    a: str,
    b: str,
    /,
    *,
    require: Literal["better", "no-worse"] | None = None,
    margin: float | None = None,
    markdown: Switch = False,
    same_ids: Switch = False,
    tasks: Path | None = None,
    columns: Repeated = None,
    scorer: str | None = None,
    workspace: Path | None = None,
    config: Path | None = None,
    json: Json = False,
) -> Outcome:
    """Say whether B is really better than A.

    Args:
        a: A run's number, a version such as v1, or a file: FILE, or FILE#column=value for a part.
        b: The same, for the side that may be better.
        require: Exit with 1 unless the verdict is this. Unclear passes no-worse.
        margin: With no-worse, also rule out a loss of this fraction.
        markdown: Print Markdown, for a pull request.
        same_ids: Pair tasks by id, though the two sides word them differently.
        tasks: The task file, for groups, categories and scoring bare predictions.
        columns: FIELD=COLUMN, for the task file.
        scorer: What scores bare predictions.
        workspace: The workspace's folder (.skillratchet).
        config: The settings file, if not ./skillratchet.toml.
    """
    from skillratchet.report.comparison import comparison_lines, comparison_markdown

    flags = Flags(tasks=tasks, columns=columns, scorer=scorer, workspace=workspace, config=config)
    settings = flags.settings() | {"margin": margin}  # the file's margin is for `audit`
    result = sr.compare(a, b, require=require, same_ids=same_ids, **settings)
    return Outcome(
        result,
        lambda: [comparison_markdown(result)] if markdown else comparison_lines(result),
        CHECK_FAILED if result.passed is False else DONE,
    )


@app.command(name="import", sort_key=10)
def import_run(
    file: str,
    /,
    *,
    run_id: str | None = None,
    table: str | None = None,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Make a file of results or predictions a run of this workspace.

    Args:
        file: CSV, JSONL, SQLite, or a log of Inspect AI, lm-eval, promptfoo or Video-MME.
        run_id: Take the rows with this run_id.
        table: The SQLite table, if several could hold the results.
    """
    from skillratchet.report.pools import import_lines
    from skillratchet.results.selection import Selection

    part: dict[str, Any] = {"run_id": run_id, "table": table}
    source = Selection.of(file).with_also(**{k: v for k, v in part.items() if v is not None})
    done = sr.import_run(source, **flags.settings())
    return Outcome(done, lambda: import_lines(done), exit_code(done.status))


@app.command(sort_key=10)
def export(
    source: str | None = None,
    /,
    *,
    to: Path,
    format: Literal["skill", "csv", "jsonl", "parquet", "video-mme"] | None = None,
    candidate: Switch = False,
    description: str | None = None,
    held_out: Switch = False,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Write a version as an Agent Skills folder, or a run's results as a file.

    Args:
        source: A version, or for results also a run's number (the current version; the last run).
        to: A new folder, whose name is the skill's, or a new .csv, .jsonl or .parquet file.
        format: By default from the ending of --to. With none, skill.
        candidate: Write the last candidate, though it is unproven.
        description: When an agent should load the skill, if it has no front matter that says so.
        held_out: Also write the texts of validation and test tasks. This is recorded.
    """
    done = sr.export(
        source,
        to=to,
        format=format,
        candidate=candidate,
        description=description,
        held_out=held_out,
        **flags.settings(),
    )
    return Outcome(done, lambda: [done.summary, *done.notes])


@snapshot.command
def save(
    name: str | None = None,
    /,
    *,
    description: Annotated[str, Parameter(alias="-m")] = "",
    to: Path | None = None,
    without_tasks: Switch = False,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Save the skill, settings, tasks, baseline and pools as one file, for `init --from`.

    Args:
        name: By default s1, s2 and so on.
        description: What it is for.
        to: Write here, instead of the workspace's snapshots folder.
        without_tasks: Leave the task file out.
    """
    from skillratchet.report.pools import snapshot_lines

    saved = sr.save_snapshot(
        name=name, description=description, to=to, with_tasks=not without_tasks, **flags.settings()
    )
    return Outcome(saved, lambda: snapshot_lines([saved]))


@snapshot.command(name="list")
def list_snapshots(
    *, workspace: Path | None = None, config: Path | None = None, json: Json = False
) -> Outcome:
    """List the workspace's snapshots.

    Args:
        workspace: The workspace's folder (.skillratchet).
        config: The settings file, if not ./skillratchet.toml.
    """
    from skillratchet.report.pools import snapshot_lines

    found = sr.list_snapshots(**workspace_setting(workspace, config))
    return Outcome(found, lambda: snapshot_lines(found.snapshots))
