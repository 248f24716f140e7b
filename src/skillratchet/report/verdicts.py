"""The verdicts of `learn` and `test`, as lines."""

from collections.abc import Iterator

from skillratchet.core.bill import cost
from skillratchet.core.text import count, excerpt
from skillratchet.learning.results import Judged, LearnResult
from skillratchet.report.figures import (
    cost_lines,
    failures,
    gain,
    regression,
)
from skillratchet.report.terminal import RESUME, Line, diff_lines

_STYLES = {"proven": "bold green", "unproven": "bold yellow", "incomplete": "bold red"}
_SHOWN = 5


def apply_line(version: str, reused: bool) -> str:
    if reused:  # later runs may have gone further
        return f"The candidate is {version}. `skillratchet apply` writes the current version."
    return f"The candidate is {version}. `skillratchet apply {version}` writes it."


def learn_lines(result: LearnResult) -> Iterator[Line]:
    yield from diff_lines(result.diff)
    yield from verdict_lines(result)
    if result.edits:
        yield f"Edits: {', '.join(f'{n} {words}' for _, words, n in rungs_reached(result))}."
    yield from refusal_lines(result)
    yield f"Cost: {cost(result.spend)}."
    if result.suspect_labels:
        yield f"Labels that look wrong ({len(result.suspect_labels)}; --json lists all):"
        for each in result.suspect_labels[:_SHOWN]:
            yield f"  {each.origin}: {excerpt(each.input, 60)!r} is {each.answer!r}; {each.reason}"
    if result.version:
        yield apply_line(result.version, result.reused)


def rungs_reached(result: LearnResult) -> list[tuple[int, str, int]]:
    """Each rung, in words, with the number of edits that got at least so far."""
    words = "tried", "mended their own case", "a sibling too", "kept"
    return [
        (rung, said, sum(max(edit.rung, 1) >= rung for edit in result.edits))
        for rung, said in enumerate(words, 1)
    ]


def refusal_lines(result: LearnResult) -> Iterator[Line]:
    if result.unusable_replies:
        yield f"Teacher replies with nothing usable: {result.unusable_replies}."
    for reason, number in result.refused_edits.items():
        yield f"Refused {count(number, 'edit')}: {reason}."


def test_lines(result: Judged) -> Iterator[Line]:
    yield from verdict_lines(result)
    yield f"Cost: {cost(result.spend)}."
    if result.evidence:
        yield "The test pool has been opened, and `log` records it."


def verdict_lines(result: Judged) -> Iterator[Line]:
    evidence, verdict = result.evidence, result.verdict.capitalize()
    yield f"{verdict}: {gain(evidence)}." if evidence else f"{verdict}.", _STYLES[result.verdict]
    if evidence:
        yield (
            f"{result.base} scores {evidence.before:.1%} and {result.version or 'the candidate'} "
            f"{evidence.after:.1%}; better on {count(evidence.wins, 'task')}, "
            f"worse on {evidence.losses:,}."
        )
        yield from ((regression(each), "yellow") for each in evidence.regressions)
        if evidence.opened:
            yield (
                f"The traces of {evidence.opened:,} of these tasks had been opened. A skill that "
                "was edited from them is flattered.",
                "yellow",
            )
        if evidence.margin or evidence.costs.keys() & {"usd", "turns"}:
            yield from cost_lines(evidence.costs, 1 - 2 * evidence.alpha)
        before, after = failures(evidence.failures_before), failures(evidence.failures_after)
        if before or after:
            yield f"The agent's own failures: {before or 'none'} before; {after or 'none'} after."
    for task, (was, now) in result.shaky_pins.items():
        yield (
            f"The pinned task {task!r} fell from {was:.0%} to {now:.0%}, maybe by chance.",
            "yellow",
        )
    if result.screen and result.screen != evidence:
        yield f"The screen before it, which proves nothing: {gain(result.screen)}."
    yield from filter(None, [result.reason, RESUME * (result.verdict == "incomplete")])
