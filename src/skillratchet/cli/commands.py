"""The commands. Each imports its job when called, which keeps `--help` quick."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import skillratchet as sr
from skillratchet.cli.flags import Flags, Switch

DONE, CHECK_FAILED, MISTAKE, STOPPED = range(4)
NO_FLAGS = Flags()
Json = Annotated[bool, Parameter(name="--json", negative=(), help="Print one JSON document.")]
_DEMO_CAVEAT = (
    "\nThis shows the loop and the proof on a real model. It does not show a good classifier: so "
    "small a model\nlearns only from examples, and cannot write or follow rules as a large one can."
)

app = App(
    name="skillratchet",
    help="Teach an agent from its failures, and keep only what provably helps.",
    help_format="plaintext",
    result_action="return_value",
    default_parameter=Parameter(show_default=False),
)


@dataclass(frozen=True)
class Outcome:
    result: Any
    lines: Callable[[], Iterable[Any]]
    code: int = DONE


@app.command(sort_key=0)
def demo(*, folder: Path | None = None, json: Json = False) -> Outcome:
    """Watch a small local model learn a task, with no key.

    Args:
        folder: Keep the demo's project in this empty folder, to try other commands on.
    """
    from tempfile import TemporaryDirectory

    from skillratchet.api.demo import demo as run_demo
    from skillratchet.report.terminal import learn_lines

    with TemporaryDirectory(prefix="skillratchet-demo-") as scratch:
        result = run_demo(folder or Path(scratch))
    lines = list(learn_lines(result))
    if result.version and folder is None:
        lines[-1] = "`skillratchet demo --folder DIR` keeps the project, to try `log` and `apply`."
    return Outcome(result, lambda: [*lines, _DEMO_CAVEAT], _code(result.verdict))


@app.command(sort_key=1)
def init(*, flags: Flags = NO_FLAGS, json: Json = False) -> Outcome:
    """Write skillratchet.toml for the tasks and the skill in this folder."""
    from skillratchet.api.starting import init as start

    started = start(flags.given())
    wrote = f"Wrote {' and '.join(started.created)}, for {started.tasks:,} tasks."
    return Outcome(started, lambda: [started.config, wrote, "Next: skillratchet learn --dry-run"])


@app.command(sort_key=2)
def run(
    version: str | None = None,
    /,
    *,
    again: Switch = False,
    dry_run: Switch = False,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Score the skill on the tasks, leaving out the test pool.

    Args:
        version: Score this stored version, such as v2, instead of the skill's file.
        again: Start a new run though the same one has finished.
        dry_run: Show calls and cost, and spend nothing.
    """
    from skillratchet.report.terminal import run_lines

    return _job(sr.run, run_lines, flags, dry_run, version=version, again=again)


@app.command(sort_key=3)
def learn(
    *,
    again: Switch = False,
    candidate: Path | None = None,
    settle: Switch = False,
    dry_run: Switch = False,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Learn a better skill from the agent's failures, and prove it or say that it is unproven.

    Args:
        again: Start a new run, from the current version, though the same one has finished.
        candidate: Validate this file or folder, with no search.
        settle: Validate the last unproven candidate on the whole pool, with no search.
        dry_run: Show pools, calls and cost, and spend nothing.
    """
    from skillratchet.report.terminal import learn_lines

    return _job(
        sr.learn, learn_lines, flags, dry_run, again=again, candidate=candidate, settle=settle
    )


@app.command(sort_key=4)
def audit(
    *,
    prune: Switch = False,
    again: Switch = False,
    dry_run: Switch = False,
    json: Json = False,
    flags: Flags = NO_FLAGS,
) -> Outcome:
    """Measure each block of the skill: helpful, harmful, idle or unknown.

    Args:
        prune: Also propose a shorter skill, and validate that it is no worse than --margin.
        again: Start a new run though the same one has finished.
        dry_run: Show pools, calls and cost, and spend nothing.
    """
    from skillratchet.report.audit import audit_lines

    return _job(sr.audit, audit_lines, flags, dry_run, again=again, prune=prune)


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
    from skillratchet.report.terminal import test_lines

    return _job(
        sr.test, test_lines, flags, dry_run, again=again, candidate=candidate, version=version
    )


@app.command(sort_key=6)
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
    done = sr.apply(version, candidate=candidate, to=to, **_workspace(workspace, config))
    what = done.version or f"the unproven candidate of run {done.run}"
    line = f"Wrote {what} to {done.path}." if done.changed else f"{done.path} has {what} already."
    return Outcome(done, lambda: [line])


@app.command(sort_key=7)
def log(
    *, workspace: Path | None = None, config: Path | None = None, json: Json = False
) -> Outcome:
    """Show the versions with their evidence, and the runs.

    Args:
        workspace: The workspace's folder (.skillratchet).
        config: The settings file, if not ./skillratchet.toml.
    """
    from skillratchet.report.terminal import log_lines

    result = sr.log(**_workspace(workspace, config))
    return Outcome(result, lambda: log_lines(result))


@app.command(sort_key=8)
def doctor(*, flags: Flags = NO_FLAGS, json: Json = False) -> Outcome:
    """Check the install, settings, tasks, keys and workspace, without making a call."""
    from skillratchet.api.doctor import doctor as examine

    result = examine(flags.config, flags.given())
    lines = [
        (f"{'ok  ' if each.ok else 'FAIL'} {each.name}: {each.detail}", "" if each.ok else "red")
        for each in result.checks
    ]
    return Outcome(result, lambda: lines, DONE if result.ok else CHECK_FAILED)


def _code(status: str) -> int:
    return STOPPED if status == "incomplete" else DONE


def _job(
    call: Callable[..., Any],
    lines: Callable[[Any], Iterable[Any]],
    flags: Flags,
    dry_run: bool,
    **options: Any,
) -> Outcome:
    from skillratchet.report.terminal import plan_lines

    result = call(**flags.settings(), **options, dry_run=dry_run)
    if dry_run:
        return Outcome(result, lambda: plan_lines(result))
    status = result.verdict if hasattr(result, "verdict") else result.status
    return Outcome(result, lambda: lines(result), _code(status))


def _workspace(workspace: Path | None, config: Path | None) -> dict[str, Any]:
    settings = Flags(workspace=workspace, config=config).settings()
    return {name: value for name, value in settings.items() if name == "workspace"}
