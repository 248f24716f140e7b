"""A figure always comes with its interval, its count and its pool."""

from skillratchet.core.text import count, points
from skillratchet.learning.look import Evidence, Regression


def tasks_in_groups(tasks: int, groups: int, pool: str = "") -> str:
    in_groups = f" in {count(groups, 'group')}" if groups != tasks else ""
    return count(tasks, f"{pool} task".strip()) + in_groups


def rows_read(retries: int, unanswered: int, faults: int) -> str:
    found = {
        f"{count(retries, 'repeated row')} dropped, since a task's first counts": retries,
        f"{count(unanswered, 'kept row')} with no answer, scored 0": unanswered,
        f"{count(faults, 'result')} missing after a fault": faults,
    }
    return "; ".join(text for text, number in found.items() if number)


def gain(evidence: Evidence) -> str:
    e = evidence
    tasks = tasks_in_groups(e.tasks, e.groups, "tilted " * e.tilted + e.pool)
    passes = f", {e.passes} passes" if e.passes > 1 else ""
    margin = f", against a margin of {points(-e.margin)}" if e.margin else ""
    return (
        f"{points(e.delta)} points ({100 * (1 - 2 * e.alpha):.3g}% interval {points(e.low)} to "
        f"{points(e.high)}) on {tasks}{passes}, look {e.look}"
        f"{margin}"
    )


def regression(fall: Regression) -> str:
    doubt = "" if fall.high < 0 else ", which may be chance"
    return (
        f"The category {fall.category!r} fell{doubt}: {points(fall.delta)} points (95% interval "
        f"{points(fall.low)} to {points(fall.high)}) on {count(fall.tasks, 'task')}."
    )


def score(mean: float, low: float, high: float) -> str:
    return f"{mean:.1%} (95% interval {low:.1%} to {high:.1%})"


def failures(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {kind.replace('_', ' ')}" for kind, number in counts.items())
