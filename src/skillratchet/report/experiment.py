"""An experiment's check, plan and verdict, as lines of text."""

from collections.abc import Iterator, Sequence
from typing import Any

from skillratchet.core.bill import cost
from skillratchet.core.text import count, dollars, excerpt, keep_ends, points
from skillratchet.experiments.checking import ExperimentCheck, FixtureCheck
from skillratchet.experiments.markdown import caveats, earlier_line, effects, headline, standing
from skillratchet.experiments.planning import GUARD_PASSES, ExperimentPlan
from skillratchet.experiments.records import Earlier
from skillratchet.experiments.verdict import Verdict
from skillratchet.report.terminal import RESUME, Line, table_lines

_STYLES = {"accepted": "bold green", "invalid": "bold red"}
_SHOWN = 5


def check_lines(check: ExperimentCheck) -> Iterator[Line]:
    yield from _fixture_lines(check.fixtures)
    yield from ((f"{p.family}: {p.detail}", "green" if p.ok else "red") for p in check.probes)
    if check.probes:
        yield f"The probe cost {dollars(check.usd)}."


def freeze_lines(frozen: Any) -> Iterator[Line]:
    yield from _fixture_lines(frozen.fixtures)
    if frozen.ok:
        yield f"Frozen as {frozen.sha256}.", "bold"
        yield from _earlier_lines(frozen.earlier)
        yield f"Commit {frozen.file} with the experiment. Its results will be in {frozen.output}."


def experiment_plan_lines(plan: ExperimentPlan) -> Iterator[Line]:
    stages = ", ".join(
        f"{calls:,} {'task A' if name == 'a' else name}" for name, calls in plan.stages.items()
    )
    hooks = f" and {count(plan.hooks, 'hook')}" * bool(plan.hooks)
    yield (
        f"{count(plan.pairs, 'pair')}: {count(plan.calls, 'agent call')} ({stages}){hooks}.",
        "bold",
    )
    cap = f", against a budget of {dollars(plan.usd_cap)}" if plan.usd_cap else ""
    yield f"About {dollars(plan.usd)}{cap}; {dollars(plan.most_usd)} if every call used its limit."
    for family, each in plan.prices.items():
        yield f"  {family}: {dollars(each.usual)} a call, from {each.basis}"
    guards = f", and both arms {GUARD_PASSES:.0%} on the guards" * (plan.design == "transfer")
    yield f"\nSimulated chances, if the control passes {plan.control_passes:.0%}{guards}:"
    rows = [
        [f"{points(c.gain)} points", *(f"{n:.0%}" for n in (c.holds, c.significant, c.accepted))]
        for c in plan.chances
    ]
    yield from table_lines([["True gain", "Thresholds hold", "p <= 0.025", "Accepted"], *rows])
    yield from ((note, "yellow") for note in plan.notes)


def verdict_lines(result: Verdict) -> Iterator[Line]:
    for each in result.hypotheses:
        yield standing(each, result), "bold"
        yield from (f"  {line}" for line in effects(each))
        for c in each.conditions:
            yield (
                f"  {'yes' if c.holds else 'no ':3}  {c.wanted}: {c.found}",
                "" if c.holds else "yellow",
            )
    for failure in result.failures[:_SHOWN]:
        where = " ".join(filter(None, [failure.pair, failure.part]))
        yield (
            f"{failure.name} failed in {where}: {excerpt(keep_ends(failure.evidence, 100), 500)}",
            "red",
        )
    if result.errors:
        yield errors_line(result)
    yield from ((each, "yellow") for each in caveats(result))
    yield from _earlier_lines(result.earlier)
    yield f"\n{headline(result)}. {result.reason}", _STYLES.get(result.verdict, "bold yellow")
    yield result.scope
    yield f"Cost: {cost(result.spend)}. The results are in {result.output}/verdict.md."
    if result.failures and result.failures[0].name == "fixture":
        yield "No agent was called. If this machine was at fault, mend it and pass --fresh."
    elif result.failures and result.missing:
        yield "No later pair can change the verdict. --keep-going runs the rest all the same."
    elif result.stopped and not result.failures:
        yield from (result.stopped, RESUME)


def errors_line(result: Verdict) -> str:
    unresolved = sum(not each.resolved for each in result.errors)
    errors = count(len(result.errors), "operational error")
    return f"{errors}, {unresolved} unresolved, for {dollars(sum(e.usd for e in result.errors))}."


def _fixture_lines(fixtures: Sequence[FixtureCheck]) -> Iterator[Line]:
    invalid = [each for each in fixtures if each.flaws]
    yield from ((f"{each.name}: {flaw}", "red") for each in invalid for flaw in each.flaws)
    if invalid:
        yield (
            f"{len(invalid)} of {count(len(fixtures), 'fixture')} invalid, so nothing can run.",
            "bold red",
        )
    else:
        yield f"{count(len(fixtures), 'fixture')} checked, and none is invalid."


def _earlier_lines(earlier: Sequence[Earlier]) -> Iterator[Line]:
    yield from (f"Earlier, {earlier_line(each)}" for each in earlier)
