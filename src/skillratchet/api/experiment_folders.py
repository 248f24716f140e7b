"""`experiment new`, `check`, `plan` and `freeze`: all that comes before the first result."""

from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from skillratchet import experiments
from skillratchet.agents.coding.coder import Coder
from skillratchet.agents.coding.room import try_out
from skillratchet.agents.coding.trees import LITTER
from skillratchet.api.experiment_setup import Setup
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath, write_whole
from skillratchet.experiments.checking import ExperimentCheck, FixtureCheck, Probe
from skillratchet.experiments.config import CALIBRATION_REPEATS, Target
from skillratchet.experiments.freezing import FILE, write_freeze
from skillratchet.experiments.job import check_fixtures, probe_targets
from skillratchet.experiments.planning import ExperimentPlan, Price, plan_of
from skillratchet.experiments.records import Earlier, last_run
from skillratchet.experiments.study import RESULTS
from skillratchet.workspace.journal import FILE as JOURNAL
from skillratchet.workspace.journal import reading, writing
from skillratchet.workspace.runs import begin_run

SHIPPED = Path(experiments.__file__).parent / "shipped"
_CALLS_TO_TELL = 4


@dataclass(frozen=True)
class Created:
    folder: str
    files: int


@dataclass(frozen=True)
class Frozen:
    """With an invalid fixture, `sha256` is None and nothing was written."""

    ok: bool
    sha256: str | None
    file: str
    output: str | None
    earlier: list[Earlier]
    fixtures: list[FixtureCheck]


def new_experiment(folder: StrPath, source: str = "ab") -> Created:
    """Copy a shipped experiment, `ab` or `lesson-transfer`, into a new or empty folder."""
    names, path = sorted(each.name for each in SHIPPED.iterdir()), Path(folder)
    if source not in names:
        raise UserError(f"There is no experiment {source!r}. Use {' or '.join(names)}.")
    if path.exists() and (not path.is_dir() or any(each.name != ".git" for each in path.iterdir())):
        raise UserError(f"{path} exists, and is not an empty folder.")
    files = [
        each
        for each in (SHIPPED / source).rglob("*")
        if each.is_file() and each.parent.name not in LITTER
    ]
    for file in files:
        write_whole(path / file.relative_to(SHIPPED / source), file.read_bytes())
    return Created(str(path), len(files))


def check_experiment(
    folder: StrPath = ".", *, probe: bool = False, **settings: Any
) -> ExperimentCheck:
    """Run each fixture's solutions against its tests. `probe` also pays for one call a target."""
    setup = Setup(Path(folder), settings | {"cluster": None})  # it checks this machine
    if probe:
        setup.rigging.prepare()
    fixtures = _check(setup)
    valid = not any(each.flaws for each in fixtures)
    probes = _probe(setup) if probe and valid else []
    ok = valid and all(each.ok for each in probes)
    return ExperimentCheck(ok, fixtures, probes, setup.rigging.spend.usd)


def plan_experiment(
    folder: StrPath = ".", *, calibrate: bool = False, **settings: Any
) -> ExperimentPlan:
    """Count calls and cost, and the chance of detecting a gain. It needs no key or sandbox."""
    setup = Setup(Path(folder), settings)
    prices = {
        t.family: _price(Path(folder), t, setup.coders[t.family]) for t in setup.config.targets
    }
    repeats = CALIBRATION_REPEATS if calibrate else setup.config.repeats
    return plan_of(setup.study, repeats, prices, setup.rigging.usd)


def freeze_experiment(folder: StrPath = ".", **settings: Any) -> Frozen:
    """Check the fixtures, and write freeze.json."""
    setup = Setup(path := Path(folder), settings)
    files, fixtures = setup.hashes, _check(setup)
    if any(each.flaws for each in fixtures):
        return Frozen(False, None, str(path / FILE), None, [], fixtures)
    frozen = write_freeze(path, files, setup.workshop.sources.commits)
    return Frozen(
        True, frozen.sha256, str(path / FILE), str(frozen.output(path)), frozen.earlier, fixtures
    )


def _check(setup: Setup) -> list[FixtureCheck]:
    try_out(setup.workshop.sandbox)
    return setup.rigging.execute_aside(
        lambda runner: check_fixtures(runner, setup.study, setup.workshop)
    )


def _probe(setup: Setup) -> list[Probe]:
    with writing(setup.study.folder / RESULTS / "probe", "experiment check") as journal:
        run = begin_run(journal, "probe", "", {})
        return setup.execute(journal, run, lambda runner: probe_targets(runner, setup.coders))


def _price(folder: Path, target: Target, coder: Coder) -> Price:
    """From this folder's earlier calls of the same agent, such as a calibration's."""
    program, family, paid = coder.program, target.family, list[float]()
    for path in folder.glob(f"{RESULTS}/*/{JOURNAL}"):
        with reading(path.parent) as journal:
            if (run := last_run(journal)) and run.about["targets"].get(family) == target.agent:
                ends = [
                    each
                    for each in journal.records("finish")
                    if "tree" in each.body.get("value", ())
                ]
                paid += [
                    e.body["usd"] for e in ends if f"{e.key}".startswith(f"{run.number}:{family}/")
                ]
    most = program.usd or 0.0
    if len(paid) >= _CALLS_TO_TELL:
        return Price(fmean(paid), most, f"the mean of {len(paid)} earlier calls")
    if program.typical_usd in (None, most):
        return Price(most, most, "its limit")
    return Price(program.typical_usd or 0.0, most, "assumed tokens at list prices")
