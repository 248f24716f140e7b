"""A verdict as Markdown, and the wording that the terminal shares."""

from collections import Counter
from collections.abc import Callable, Iterator

from skillratchet.core.bill import cost
from skillratchet.core.markdown import code, table
from skillratchet.core.text import count, dollars, excerpt, points
from skillratchet.experiments.hypotheses import Effect, Hypothesis
from skillratchet.experiments.records import Earlier
from skillratchet.experiments.verdict import Verdict


def headline(result: Verdict) -> str:
    return f"Verdict{' of a calibration' * result.calibration}: {result.verdict}"


def standing(hypothesis: Hypothesis, result: Verdict) -> str:
    if hypothesis.effect is None:
        return f"{hypothesis.name}: no pairs"
    so_far = " so far" * bool(result.missing)
    return f"{hypothesis.name}: {'holds' if hypothesis.holds else 'does not hold'}{so_far}"


def effects(hypothesis: Hypothesis) -> list[str]:
    found = {
        "All": hypothesis.effect,
        **(hypothesis.families if len(hypothesis.families) > 1 else {}),
    }
    return [f"{name}: {_effect(each)}" for name, each in found.items() if each]


def earlier_line(each: Earlier, shown: Callable[[str], str] = str) -> str:
    gain = "" if each.delta is None else f", {points(each.delta)} points"
    return (
        f"{shown(each.output)}: {shown(each.verdict)}"
        + f", {count(each.pairs, 'pair')}{gain}" * bool(each.pairs)
    )


def caveats(result: Verdict, shown: Callable[[str], str] = str) -> Iterator[str]:
    for arm, causes in result.agent_failures.items():
        if causes:
            failed, first = (
                count(sum(causes.values()), "pair"),
                shown(excerpt(next(iter(causes)), 200)),
            )
            yield f"The {arm} did not finish in {failed}, scored 0. Most often: {first}"
    if written := sum(each.name == "rule_unwritten" and not each.passed for each in result.oracles):
        yield f"In {count(written, 'pair')} A wrote the rule where the control can read it."


def verdict_markdown(result: Verdict) -> str:
    targets = ", ".join(
        f"{code(family)} is {code(agent)}" for family, agent in result.targets.items()
    )
    versions = sorted(
        {arm.version for p in result.pairs for arm in (p.control, p.treatment)} - {""}
    )
    facts = [
        f"Design {result.design}, {count(result.repeats, 'repeat')}; {targets}",
        *[f"Programs: {', '.join(map(code, versions))}"] * bool(versions),
        f"Freeze: {code(result.freeze)}",
        f"Cost: {cost(result.spend)}",
        *caveats(result, code),
    ]
    opening = [f"# {headline(result)}", code(result.reason), result.scope, _list(facts)]
    return "\n\n".join([*opening, *_hypotheses(result), *_evidence(result)]) + "\n"


def _hypotheses(result: Verdict) -> Iterator[str]:
    for each in result.hypotheses:
        yield f"## {standing(each, result)}"
        if each.effect:
            rows = [[c.wanted, c.found, "yes" if c.holds else "no"] for c in each.conditions]
            yield from (_list(effects(each)), table([["Threshold", "Found", "Holds"], *rows]))


def _evidence(result: Verdict) -> Iterator[str]:
    tally = Counter((each.name, each.tag, each.passed) for each in result.oracles)
    sections: dict[tuple[str, ...], list[list[object]]] = {
        ("Passes", "Family", "Fixture", "Role", "Pairs", "Control", "Treatment", "Input read"): [
            [code(c.family), code(c.fixture), c.role, c.pairs, c.control, c.treatment, c.read]
            for c in result.cells
        ],
        ("Oracles", "Oracle", "Passed", "Failed"): [
            [f"{name} {tag}", tally[name, tag, True], tally[name, tag, False]]
            for name, tag in sorted({key[:2] for key in tally})
        ],
        ("Deterministic failures", "Pair", "Part", "Oracle", "Evidence"): [
            [code(each.pair), each.part, each.name, code(each.evidence)] for each in result.failures
        ],
        ("Operational errors", "Pair", "Part", "Error", "Cost", "Resolved"): [
            [
                code(e.pair),
                code(e.part),
                code(e.error),
                dollars(e.usd) + " (soft)" * e.soft,
                "yes" if e.resolved else "no",
            ]
            for e in result.errors
        ],
        ("Opinions, which change no verdict", "Pair", "Lesson's grade", "Reason"): [
            [code(e.pair), f"{e.grade:.1f} {e.tag}", code(e.reason)] for e in result.opinions
        ],
    }
    for (title, *header), rows in sections.items():
        if rows:
            yield from (f"## {title}", table([header, *(list(map(str, row)) for row in rows)]))
    if result.earlier:
        yield from (
            "## Earlier freezes and calibrations",
            _list([earlier_line(e, code) for e in result.earlier]),
        )
    yield "Each oracle's evidence is in verdict.json."


def _effect(e: Effect) -> str:
    return (
        f"{points(e.delta)} points (95% interval {points(e.low)} to {points(e.high)}), one-sided "
        f"p {e.p:.2g}, on {count(e.pairs, 'pair')}: {e.wins} won, {e.losses} lost"
    )


def _list(items: list[str]) -> str:
    return "\n".join(f"- {each}" for each in items)
