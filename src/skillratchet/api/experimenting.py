"""`experiment run` and `experiment verdict`."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from skillratchet.api.experiment_setup import Setup
from skillratchet.api.resume import resume_notes
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath, write_whole
from skillratchet.core.secrets import Redactor
from skillratchet.experiments.config import CALIBRATION_REPEATS, read_config
from skillratchet.experiments.freezing import (
    Freeze,
    all_results,
    check_frozen,
    others,
    read_freeze,
    refuse_second_try,
)
from skillratchet.experiments.job import run_pairs
from skillratchet.experiments.markdown import verdict_markdown
from skillratchet.experiments.records import (
    COMMAND,
    Earlier,
    Registered,
    has_calls,
    last_run,
    stored,
)
from skillratchet.experiments.study import RESULTS
from skillratchet.experiments.verdict import Verdict, verdict_of
from skillratchet.workspace.journal import FILE, Journal, reading, writing
from skillratchet.workspace.runs import RunRecord, begin_run

_NOT_FOR_GIT = "trees/\nwriter.*\njournal.sqlite*\n"


def run_experiment(
    folder: StrPath = ".", *, calibrate: bool = False, fresh: bool = False, **settings: Any
) -> Verdict:
    """Run a frozen experiment, or go on with it. Other keywords are settings, such as `budget`."""
    read_config(path := Path(folder))
    frozen = read_freeze(path)
    begun = frozen.output(path, calibrate) / FILE
    if begun.exists() and not (trees := path / RESULTS / "trees").is_dir():
        raise UserError(f"{trees} is missing, and has the agents' work so far. Bring it back.")
    setup = Setup(path, settings, frozen)
    write_whole(path / RESULTS / ".gitignore", _NOT_FOR_GIT)
    check_frozen(path, frozen, setup.hashes)
    with writing(output := frozen.output(path, calibrate), "experiment run") as journal:
        if fresh and has_calls(journal):
            raise UserError(
                f"--fresh needs a journal with no calls, and {output} has some. No result is ever "
                "thrown away: go on without --fresh, or change the experiment and freeze it again."
            )
        results = all_results(path, frozen.earlier)
        if not has_calls(journal):
            refuse_second_try(results, output)
        run = None if fresh else last_run(journal)
        is_over = run is not None and _is_over(verdict_of(journal, run), setup)
        if not is_over:
            setup.rigging.prepare()
            setup.rigging.announce([*setup.rigging.notes, *resume_notes(journal, run)])
        run = run or begin_run(
            journal, COMMAND, frozen.sha256, _registered(setup, frozen, calibrate)
        )
        _note_earlier(journal, run, others(results, output))
        repeats, stopped = run.about["repeats"], ""
        if not is_over:
            stopped = setup.execute(
                journal,
                run,
                lambda runner: run_pairs(runner, setup.study, setup.errands, repeats, setup.judge),
            )
    return replace(experiment_verdict(output), stopped=stopped, reused=is_over)


def experiment_verdict(folder: StrPath = ".", *, calibrate: bool = False) -> Verdict:
    """Write verdict.md and verdict.json. `folder` is the experiment's, or an output folder."""
    path = Path(folder)
    output = path if (path / FILE).exists() else read_freeze(path).output(path, calibrate)
    with reading(output) as journal:
        if (run := last_run(journal)) is None:
            written = sorted(map(str, path.glob(f"{RESULTS}/*/verdict.md")))
            hint = f" These were written earlier: {', '.join(written)}" * bool(written)
            raise UserError(f"{output} has no journal of a run to make a verdict from.{hint}")
        verdict = verdict_of(journal, run)
    write_whole(output / "verdict.json", json.dumps(asdict(verdict), indent=2) + "\n")
    write_whole(output / "verdict.md", verdict_markdown(verdict).encode(errors="replace"))
    return verdict


def _is_over(so_far: Verdict, setup: Setup) -> bool:
    if so_far.failures and not setup.rigging.settings.keep_going:
        return True
    return not so_far.missing and not (setup.judge and len(so_far.opinions) < len(so_far.pairs))


def _registered(setup: Setup, frozen: Freeze, calibrate: bool) -> dict[str, Any]:
    config, study = setup.config, setup.study
    repeats = CALIBRATION_REPEATS if calibrate else config.repeats
    about = Registered(
        freeze=frozen.sha256,
        design=config.design,
        calibration=calibrate or (config.design == "transfer" and repeats <= CALIBRATION_REPEATS),
        repeats=repeats,
        targets=Redactor()({each.family: each.agent for each in config.targets}),
        fixtures={each.name: each.role for each in study.fixtures},
        hypotheses=study.hypotheses,
    )
    dumped: dict[str, Any] = TypeAdapter(Registered).dump_python(about, mode="json")
    return dumped


def _note_earlier(journal: Journal, run: RunRecord, found: list[Earlier]) -> None:
    known = {each.output: each for each in stored(journal, run.number, Earlier)}
    for each in found:
        if each != known.get(each.output) and (each.pairs or each.output not in known):
            journal.append("earlier", asdict(each), run=run.number)
