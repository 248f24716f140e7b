"""The commands that make tasks."""

from dataclasses import dataclass, replace
from pathlib import Path

from cyclopts import App, Parameter

import skillratchet as sr
from skillratchet.cli.app import CHECK_FAILED, Json, Outcome, app, job
from skillratchet.cli.flags import Flags, Repeated, SandboxFlags, Switch

tasks = app.command(App(name="tasks", help="Make tasks.", sort_key=10))


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class MiningFlags(SandboxFlags):
    config: Path | None = None
    """The settings file, if not ./skillratchet.toml."""
    workspace: Path | None = None
    """The workspace's folder (.skillratchet)."""
    timeout: float | None = None
    """Seconds for one command (1800)."""
    keep_going: Switch = False
    """Go on when the newest commits all fail their own tests."""


_NONE, _HERE = MiningFlags(), Path()


@tasks.command
def from_git(
    repo: Path = _HERE,
    /,
    *,
    test: str,
    setup: str = "",
    out: Path | None = None,
    revisions: str | None = None,
    commits: int | None = None,
    test_files: Repeated = None,
    max_lines: int | None = None,
    max_regression: int | None = None,
    writer: str | None = None,
    again: Switch = False,
    dry_run: Switch = False,
    json: Json = False,
    flags: MiningFlags = _NONE,
) -> Outcome:
    """Make coding tasks from the commits that change both code and tests.

    Args:
        repo: A git repository, or a folder of one (this one).
        test: The test command. With {{files}} or {{folders}} it runs only the tests that count.
        setup: A command for each fresh copy, with the network.
        out: The task file to write (tasks.jsonl in the workspace).
        revisions: A branch or a range, such as v1.0..main (HEAD).
        commits: How many to read, newest first (500).
        test_files: A pattern for the files that are tests, if not the usual. Repeat it for more.
        max_lines: The most lines of code that a commit may change (500).
        max_regression: The most test files to keep as regression tests (100).
        writer: A model that words each request, instead of the commit's message.
        again: Try the commits anew that were dropped before.
        dry_run: Count the commits to try, and run nothing.
    """
    from skillratchet.report.mined_tasks import mined_lines

    given: dict[str, object] = {
        "revisions": revisions,
        "commits": commits,
        "test_files": test_files,
        "max_lines": max_lines,
        "max_regression": max_regression,
    }
    options = {name: value for name, value in given.items() if value is not None}
    options |= {"repo": repo, "test": test, "setup": setup, "out": out, "writer": writer}
    done = job(
        sr.tasks_from_git, mined_lines, Flags(**vars(flags)), dry_run, again=again, **options
    )
    found_none = not (dry_run or done.code or done.result.kept)
    return replace(done, code=CHECK_FAILED) if found_none else done
