"""The commands for experiments."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

import skillratchet as sr
from skillratchet.cli.app import CHECK_FAILED, DONE, STOPPED, Json, Outcome, app
from skillratchet.cli.flags import Flags, SandboxFlags, Switch

experiment = app.command(
    App(name="experiment", help="Pre-registered experiments on coding agents.", sort_key=12)
)
Folder = Annotated[Path, Parameter(help="The experiment's folder (this one).")]
Calibrate = Annotated[Switch, Parameter(help="Two repeats, which are never evidence.")]


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class Overrides(SandboxFlags):
    calls: int | None = None
    """Cap on agent calls."""
    minutes: float | None = None
    """Cap on running time."""
    cluster: str | None = None
    """A Dask scheduler's address, to make the calls on its workers, or none."""

    def given(self) -> dict[str, Any]:
        return Flags(**vars(self)).given()


_NONE, _HERE = Overrides(), Path()


@experiment.command(sort_key=0)
def new(
    folder: Path, /, *, source: Annotated[str, Parameter(name="--from")] = "ab", json: Json = False
) -> Outcome:
    """Make a working experiment to start from.

    Args:
        folder: A new or empty folder.
        source: ab (the default) or lesson-transfer.
    """
    made = sr.new_experiment(folder, source)
    then = "Set its targets in experiment.toml. Then: experiment check, plan, freeze and run."
    return Outcome(made, lambda: [f"Wrote {made.files} files to {made.folder}.", then])


@experiment.command(sort_key=1)
def check(
    folder: Folder = _HERE,
    /,
    *,
    probe: Switch = False,
    json: Json = False,
    flags: Overrides = _NONE,
) -> Outcome:
    """Check that each fixture's solution passes, and that its naive one fails only hidden tests.

    Args:
        probe: Also pay for one small call of each target.
    """
    from skillratchet.report.experiment import check_lines

    found = sr.check_experiment(folder, probe=probe, **flags.given())
    return Outcome(found, lambda: check_lines(found), DONE if found.ok else CHECK_FAILED)


@experiment.command(sort_key=2)
def plan(
    folder: Folder = _HERE,
    /,
    *,
    calibrate: Calibrate = False,
    json: Json = False,
    flags: Overrides = _NONE,
) -> Outcome:
    """Count the calls and their cost, and the chance of detecting the effect."""
    from skillratchet.report.experiment import experiment_plan_lines

    found = sr.plan_experiment(folder, calibrate=calibrate, **flags.given())
    return Outcome(found, lambda: experiment_plan_lines(found))


@experiment.command(sort_key=3)
def freeze(folder: Folder = _HERE, /, *, json: Json = False, flags: Overrides = _NONE) -> Outcome:
    """Check the fixtures, and write every file's hash to freeze.json."""
    from skillratchet.report.experiment import freeze_lines

    found = sr.freeze_experiment(folder, **flags.given())
    return Outcome(found, lambda: freeze_lines(found), DONE if found.ok else CHECK_FAILED)


@experiment.command(sort_key=4)
def run(
    folder: Folder = _HERE,
    /,
    *,
    calibrate: Calibrate = False,
    fresh: Switch = False,
    keep_going: Switch = False,
    json: Json = False,
    flags: Overrides = _NONE,
) -> Outcome:
    """Run a frozen and committed experiment, or go on with it.

    Args:
        fresh: Start anew. It works only while no agent has been called.
        keep_going: Run the other pairs though a failed oracle has made it invalid.
    """
    given = flags.given() | {"keep_going": keep_going}
    result = sr.run_experiment(folder, calibrate=calibrate, fresh=fresh, **given)
    return _shown(result, STOPPED if result.missing else DONE)


@experiment.command(sort_key=5)
def verdict(
    folder: Folder = _HERE, /, *, calibrate: Calibrate = False, json: Json = False
) -> Outcome:
    """Write verdict.md and verdict.json from the journal. It also takes an output folder."""
    return _shown(sr.experiment_verdict(folder, calibrate=calibrate), DONE)


def _shown(result: Any, code: int) -> Outcome:
    from skillratchet.report.experiment import verdict_lines

    return Outcome(result, lambda: verdict_lines(result), CHECK_FAILED if result.failures else code)
