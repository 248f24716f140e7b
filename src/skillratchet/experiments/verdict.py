"""The verdict, from the journal alone."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import product

from pydantic import TypeAdapter

from skillratchet.core.budget import Budget, Spend
from skillratchet.core.text import count
from skillratchet.experiments.hypotheses import Hypothesis, gain_hypothesis, guard_hypothesis
from skillratchet.experiments.records import (
    ARMS,
    Earlier,
    Opinion,
    Oracle,
    Pair,
    Registered,
    stored,
)
from skillratchet.runner.account import Account
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.runs import RunRecord

NAME_LENGTH, CALIBRATION = 12, "-calibration"  # of an output folder
UNDERPOWERED = "[underpowered]"
SCOPE = "A claim covers these fixtures only, with these programs and models."


@dataclass(frozen=True)
class Cell:
    """`control`, `treatment` and `read` count its pairs in which that arm passed, or read."""

    family: str
    fixture: str
    role: str
    pairs: int
    control: int
    treatment: int
    read: int


@dataclass(frozen=True)
class Attempt:
    """One that met an operational error, or was cut short."""

    pair: str
    part: str
    error: str
    usd: float
    soft: bool
    resolved: bool


@dataclass(frozen=True)
class Verdict:
    """`missing` counts the pairs that are not in. `stopped` is why this call ended early."""

    verdict: str
    reason: str
    design: str
    calibration: bool
    scope: str
    freeze: str
    output: str
    repeats: int
    targets: dict[str, str]
    missing: int
    hypotheses: list[Hypothesis]
    cells: list[Cell]
    failures: list[Oracle]
    errors: list[Attempt]
    earlier: list[Earlier]
    opinions: list[Opinion]
    spend: Spend
    pairs: list[Pair] = field(repr=False)
    oracles: list[Oracle] = field(repr=False)
    agent_failures: dict[str, dict[str, int]] = field(default_factory=dict)  # by arm and cause
    stopped: str = ""
    reused: bool = False

    def as_earlier(self) -> Earlier:
        effect = self.hypotheses[0].effect
        label = f"{self.verdict} (calibration)" if self.calibration else self.verdict
        return Earlier(
            self.freeze[:NAME_LENGTH] + CALIBRATION * self.output.endswith(CALIBRATION),
            label,
            len(self.pairs),
            effect.delta if effect else None,
        )


def verdict_of(journal: Journal, run: RunRecord) -> Verdict:
    about = TypeAdapter(Registered).validate_python(run.about)
    pairs = sorted(stored(journal, run.number, Pair), key=lambda each: each.id)
    oracles = sorted(stored(journal, run.number, Oracle), key=lambda each: each.pair)
    failures = [each for each in oracles if each.decides and not each.passed]
    hypotheses = list(_hypotheses(about, pairs, len(failures)))
    errors = list(_attempts(journal, run.number, {each.id for each in pairs}))
    missing = about.repeats * len(about.targets) * len(about.fixtures) - len(pairs)
    verdict, reason = _decide(about, failures, missing, errors, hypotheses)
    return Verdict(
        verdict=verdict,
        reason=reason,
        design=about.design,
        calibration=about.calibration,
        scope=SCOPE,
        freeze=about.freeze,
        output=str(journal.folder if journal.folder.name.strip(".") else journal.folder.resolve()),
        repeats=about.repeats,
        targets=about.targets,
        missing=missing,
        hypotheses=hypotheses,
        cells=_cells(about, pairs),
        failures=failures,
        errors=errors,
        earlier=list({e.output: e for e in stored(journal, run.number, Earlier)}.values()),
        opinions=stored(journal, run.number, Opinion),
        spend=Account(journal, run.number, Budget()).spend,
        pairs=pairs,
        oracles=oracles,
        agent_failures={arm: _agent_failures(pairs, arm) for arm in ARMS},
    )


def _decide(
    about: Registered,
    failures: Sequence[Oracle],
    missing: int,
    errors: Sequence[Attempt],
    hypotheses: Sequence[Hypothesis],
) -> tuple[str, str]:
    if failures:
        first, more = failures[0], f", and {len(failures) - 1} more" * (len(failures) > 1)
        failed_in = f"The oracle {first.name} failed in {first.pair}{more}."
        return "invalid", f"{failed_in} That is final for this freeze."
    if missing:  # only a complete pair resolves an error, so an unresolved one is among these
        unresolved = sum(not each.resolved for each in errors)
        more = f", with {count(unresolved, 'unresolved error')}" * bool(unresolved)
        return UNDERPOWERED, f"It lacks {count(missing, 'pair')}{more}."
    if about.calibration:
        return UNDERPOWERED, "A calibration can never be evidence."
    if failed := [each.name for each in hypotheses if not each.holds]:
        return "rejected", f"This does not hold: {', '.join(failed)}."
    return "accepted", "Every hypothesis holds."


def _hypotheses(about: Registered, pairs: Sequence[Pair], failed: int) -> Iterator[Hypothesis]:
    def of(role: str) -> list[Pair]:
        return [each for each in pairs if about.fixtures[each.fixture] == role]

    given, name = about.hypotheses, "helps" if about.design == "ab" else "transfer"
    yield gain_hypothesis(name, given.gain, of("positive"), list(about.targets), failed)
    if given.no_harm:
        yield guard_hypothesis("no_harm", given.no_harm, of("unrelated"))
    if given.retirement:
        yield guard_hypothesis("retirement", given.retirement, of("stale"))


def _agent_failures(pairs: Sequence[Pair], arm: str) -> dict[str, int]:
    return dict(Counter(filter(None, (getattr(each, arm).failure for each in pairs))).most_common())


def _cells(about: Registered, pairs: Sequence[Pair]) -> list[Cell]:
    own: dict[tuple[str, str], list[Pair]] = {k: [] for k in product(about.targets, about.fixtures)}
    for each in pairs:
        own[each.family, each.fixture].append(each)
    return [
        Cell(
            family,
            fixture,
            about.fixtures[fixture],
            pairs=len(its),
            control=sum(each.control.passed for each in its),
            treatment=sum(each.treatment.passed for each in its),
            read=sum(each.treatment.read for each in its),
        )
        for (family, fixture), its in own.items()
    ]


def _attempts(journal: Journal, run: int, complete: set[str]) -> Iterator[Attempt]:
    finishes = {
        body["id"]: {name: body[name] for name in body.keys() - {"value"}}
        for record in journal.records("finish", run=run)
        if (body := record.body)
    }
    for start in (record.body for record in journal.records("start", run=run)):
        end = finishes.get(start["id"], {"usd": start["reserved"], "soft": True, "stopped": True})
        is_call = start["role"] == "rollout"
        if (is_call and "stopped" in end) or (
            "fault" in end and start["role"] in ("rollout", "score")
        ):
            pair, _, part = start["call"].partition(":")[2].rpartition("/")
            error = end.get("fault", "It was interrupted, or is still running.")
            resolved = pair in complete if pair else journal.last(start["call"]) is not None
            yield Attempt(pair, part, error, end["usd"], end.get("soft", False), resolved)
