"""Running an experiment: check the fixtures, then all pairs, a whole repeat at a time."""

import random
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

from skillratchet.agents.coding.coder import Coder, task_prompt
from skillratchet.agents.coding.preflight import preflight, refuse_flawed
from skillratchet.agents.coding.trees import EMPTY
from skillratchet.agents.coding.workshop import Workshop
from skillratchet.core.errors import Stopped
from skillratchet.core.protocols import Meter, Scorer
from skillratchet.core.text import excerpt
from skillratchet.core.values import Task
from skillratchet.experiments.ab import ab_pair
from skillratchet.experiments.checking import FixtureCheck, Probe, fixture_flaws
from skillratchet.experiments.errands import Errands
from skillratchet.experiments.pair import Broken, Steps, note
from skillratchet.experiments.records import Opinion, Oracle, Pair, stored
from skillratchet.experiments.study import Study
from skillratchet.experiments.transfer import transfer_pair
from skillratchet.runner.calls import Outcome
from skillratchet.runner.runner import Runner

_PROBE = "Run a shell command that writes the word ready into a new file, probe.txt."


async def check_fixtures(runner: Runner, study: Study, workshop: Workshop) -> list[FixtureCheck]:
    trials = [
        (f"{runner.run}:{f.name}", partial(fixture_flaws, workshop, f)) for f in study.fixtures
    ]
    found = zip(study.fixtures, await preflight(runner, workshop.sandbox, trials), strict=True)
    return [FixtureCheck(fixture.name, fixture.role, flaws) for fixture, flaws in found]


async def _are_valid(runner: Runner, study: Study, workshop: Workshop) -> bool:
    """Fixtures that once passed and now fail show a fault of this machine, and not of theirs."""
    checks = await check_fixtures(runner, study, workshop)
    if earlier := [o for o in stored(runner.journal, runner.run, Oracle) if o.name == "fixture"]:
        refuse_flawed([each.name for each in checks], [each.flaws for each in checks])
        return all(each.passed for each in earlier)
    for each in checks:
        evidence = "\n".join(each.flaws) or "The solution passes; the naive one fails hidden tests."
        note(runner, each.name, Oracle(each.name, "fixture", "", not each.flaws, evidence))
    return not any(each.flaws for each in checks)


async def probe_targets(runner: Runner, coders: Mapping[str, Coder]) -> list[Probe]:
    async def probe(family: str, coder: Coder) -> Probe:
        async def work(meter: Meter) -> Outcome:
            did = await coder.work(task_prompt(_PROBE, ()), EMPTY, ())
            said = did.transcript.ending or did.transcript.message
            return Outcome(
                {"ok": "probe.txt" in did.changed, "said": str(said)}, did.transcript.usd
            )

        try:
            found = (await runner.call(family, coder.program.usd or 0.0, work)).value
        except Stopped as stop:
            return Probe(family, False, str(stop))
        failed = f"It wrote no file, and said: {excerpt(runner.calls.redact(found['said']), 200)}"
        return Probe(
            family,
            found["ok"],
            f"It wrote a file. {coder.version}".strip() if found["ok"] else failed,
        )

    return [await probe(*each) for each in coders.items()]


async def run_pairs(
    runner: Runner, study: Study, errands: Errands, repeats: int, judge: Scorer | None
) -> str:
    """Why it stopped early, if it did."""
    workshop, coders = errands.workshop, errands.coders
    try:
        if not await _are_valid(runner, study, workshop):
            return ""
    except Stopped as stop:
        return str(stop)
    rng, cells = random.Random(study.config.seed), list(product(coders, study.fixtures))
    every = [
        Steps(runner, study, errands, family, fixture, repeat)
        for repeat in range(1, repeats + 1)
        for family, fixture in rng.sample(cells, len(cells))
    ]
    done = {pair.id for pair in stored(runner.journal, runner.run, Pair)}
    runner.stage = lambda: f"{len(done)} of {len(every)} pairs"

    async def run(steps: Steps) -> None:
        try:
            with suppress(Broken):
                await (ab_pair if study.config.design == "ab" else transfer_pair)(steps)
            done.add(steps.id)
        finally:
            if steps.failed and not runner.rig.keep_going:
                runner.calls.halt(Stopped("No later pair can change the verdict."))

    _, stopped = await runner.in_parallel([partial(run, s) for s in every if s.id not in done])
    if judge and not stopped:
        await _ask_opinions(runner, study, judge)
    return str(stopped or "")


async def _ask_opinions(runner: Runner, study: Study, judge: Scorer) -> None:
    """Last, so that neither its cost nor its faults can keep a pair from running."""
    requests = {each.name: each.a.task.request for each in study.fixtures if each.a}

    async def ask(pair: Pair, meter: Meter) -> list[Any]:
        score = await judge.score(Task(pair.id, requests[pair.fixture]), pair.lesson, meter)
        note(runner, pair.id, Opinion(pair.id, score.value, score.feedback))
        return []

    pairs = stored(runner.journal, runner.run, Pair)
    try:
        await runner.teach([(pair.id, partial(ask, pair)) for pair in pairs])
    except Stopped as stop:
        runner.rig.progress.note(f"The judge's opinions are incomplete. {stop}")
