"""The commands that run a project's agent and keep its versions."""

from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import skillratchet as sr
from skillratchet.cli.app import NO_FLAGS, Json, Outcome, app, exit_code, job, workspace_setting
from skillratchet.cli.flags import Flags, Switch
from skillratchet.core.errors import UserError

_DEMO_CAVEAT = (
    "\nThis shows the loop and the proof on a real model. It does not show a good classifier: so "
    "small a model\nlearns only from examples, and cannot write or follow rules as a large one can."
)


@app.command(sort_key=0)
def demo(*, folder: Path | None = None, json: Json = False) -> Outcome:
    """Watch a small local model learn a task, with no key.

    Args:
        folder: Keep the demo's project in this empty folder, to try other commands on.
    """
    from tempfile import TemporaryDirectory

    from skillratchet.api.demo import demo as run_demo
    from skillratchet.report.verdicts import learn_lines

    with TemporaryDirectory(prefix="skillratchet-demo-") as scratch:
        result = run_demo(folder or Path(scratch))
    lines = list(learn_lines(result))
    if result.version and folder is None:
        lines[-1] = "`skillratchet demo --folder DIR` keeps the project, to try `log` and `apply`."
    return Outcome(result, lambda: [*lines, _DEMO_CAVEAT], exit_code(result.verdict))


@app.command(sort_key=2)
def run(
    version: str | None = None,
    /,
    *,
    again: Switch = False,
    held_out: Switch = False,
    dry_run: Switch = False,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Score the skill on the tasks, leaving out the test pool.

    Args:
        version: Score this stored version, such as v2, instead of the skill's file.
        again: Start a new run though the same one has finished.
        held_out: Also give the outputs and traces of validation tasks, and record that.
        dry_run: Show calls and cost, and spend nothing.
    """
    from skillratchet.report.scoring import run_lines

    return job(sr.run, run_lines, flags, dry_run, version=version, again=again, held_out=held_out)


@app.command(sort_key=4)
def learn(
    *,
    again: Switch = False,
    candidate: Path | None = None,
    trust_opened: Switch = False,
    settle: Switch = False,
    dry_run: Switch = False,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Learn a better skill from the agent's failures, and prove it or say that it is unproven.

    Args:
        again: Start a new run, from the current version, though the same one has finished.
        candidate: Validate this file or folder, with no search.
        trust_opened: The candidate was not written from validation traces that were shown.
        settle: Validate the last unproven candidate on the whole pool, with no search.
        dry_run: Show pools, calls and cost, and spend nothing.
    """
    from skillratchet.report.verdicts import learn_lines

    options = {"candidate": candidate, "trust_opened": trust_opened, "settle": settle}
    return job(sr.learn, learn_lines, flags, dry_run, again=again, **options)


@app.command(sort_key=6)
def audit(
    file: Path | None = None,
    /,
    *,
    static: Switch = False,
    prune: Switch = False,
    by: Literal["block", "section"] | None = None,
    again: Switch = False,
    dry_run: Switch = False,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Measure each block of the skill: helpful, harmful, idle or unknown.

    Args:
        file: The skill, such as CLAUDE.md. The same as --skill.
        static: Only read it: sizes, near-duplicates, and what it names that is gone.
        by: By default blocks, if the budget and the tasks can resolve them.
        prune: Also propose a shorter skill, and validate that it is no worse than --margin.
        again: Start a new run though the same one has finished.
        dry_run: Show pools, calls and cost, and spend nothing.
    """
    flags = replace(flags, skill=file) if file else flags
    if static:
        if prune:
            raise UserError("--static only reads, and --prune needs measures. Choose one.")
        return _static(flags.settings())
    from skillratchet.report.audit import audit_lines

    return job(sr.audit, audit_lines, flags, dry_run, again=again, prune=prune, by=by)


def _static(settings: dict[str, Any]) -> Outcome:
    from skillratchet.report.static_audit import static_lines

    here = (each for each in map(Path, ("CLAUDE.md", "AGENTS.md")) if each.is_file())
    if not isinstance(skill := settings.pop("skill", None) or next(here, None), Path):
        raise UserError("Name the file to read: skillratchet audit --static FILE")
    result = sr.audit_static(skill, **settings)
    return Outcome(result, lambda: static_lines(result))


@app.command(sort_key=5)
def test(
    version: str | None = None,
    /,
    *,
    candidate: Switch = False,
    again: Switch = False,
    dry_run: Switch = False,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Open the sealed test pool: the current version against the skill that you started from.

    Args:
        version: Test this version instead.
        candidate: Test the last candidate, though it is unproven.
        again: Take another look though the same one has finished.
        dry_run: Show calls and cost, and spend nothing.
    """
    from skillratchet.report.verdicts import test_lines

    return job(
        sr.test, test_lines, flags, dry_run, again=again, candidate=candidate, version=version
    )


@app.command(sort_key=8)
def apply(
    version: str | None = None,
    /,
    *,
    candidate: Switch = False,
    to: Path | None = None,
    workspace: Path | None = None,
    config: Path | None = None,
    json: Json = False,
) -> Outcome:
    """Write the current version to the skill's file.

    Args:
        version: Write this version instead. An older one rolls back.
        candidate: Write the last candidate, though it is unproven.
        to: Write here instead.
        workspace: The workspace's folder (.skillratchet).
        config: The settings file, if not ./skillratchet.toml.
    """
    done = sr.apply(version, candidate=candidate, to=to, **workspace_setting(workspace, config))
    what = done.version or f"the unproven candidate of run {done.run}"
    line = f"Wrote {what} to {done.path}." if done.changed else f"{done.path} has {what} already."
    return Outcome(done, lambda: [line])


@app.command(sort_key=9)
def log(
    *, workspace: Path | None = None, config: Path | None = None, json: Json = False
) -> Outcome:
    """Show the versions with their evidence, and the runs.

    Args:
        workspace: The workspace's folder (.skillratchet).
        config: The settings file, if not ./skillratchet.toml.
    """
    from skillratchet.report.history import log_lines

    result = sr.log(**workspace_setting(workspace, config))
    return Outcome(result, lambda: log_lines(result))
