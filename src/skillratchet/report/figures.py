"""A figure always comes with its interval, its count and its pool."""

from typing import Protocol

from skillratchet.core.text import count, dollars, points
from skillratchet.evidence.costs import CostEffect, Costs
from skillratchet.learning.look import Evidence, Regression

COST_TITLES = {"usd": "Dollars", "tokens": "Tokens", "turns": "Turns", "seconds": "Seconds"}


class _Bounded(Protocol):
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def interval_of(effect: _Bounded) -> str:
    return f"{points(effect.low)} to {points(effect.high)}"


def tasks_in_groups(tasks: int, groups: int, pool: str = "") -> str:
    in_groups = f" in {count(groups, 'group')}" if groups != tasks else ""
    return count(tasks, f"{pool} task".strip()) + in_groups


def tasks_by_pool(counts: dict[str, int]) -> str:
    return " and ".join(count(number, f"{pool} task") for pool, number in sorted(counts.items()))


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


def cost_change(effect: CostEffect) -> str:
    """With its interval, as a share of what a rollout took before."""
    delta, low, high = (
        _share(each, effect.base) for each in (effect.delta, effect.low, effect.high)
    )
    return f"{delta} ({low} to {high})"


def cost_lines(costs: Costs, level: float = 0.95) -> list[str]:
    return [
        f"{COST_TITLES[name]} a rollout: {cost_change(each)} from {cost_base(name, each)}, "
        f"{100 * level:.3g}% interval on {count(each.tasks, 'task')}"
        + f"; without {count(each.unknown, 'rollout')} that reported none" * bool(each.unknown)
        + "."
        for name, each in costs.items()
    ]


def cost_base(name: str, effect: CostEffect) -> str:
    base = effect.base
    return dollars(base) if name == "usd" else f"{base:,.0f}" if base >= 100 else f"{base:.3g}"


def _share(change: float, base: float) -> str:
    if not base:
        return f"{change:+.3g}"
    shown = points(change / base)
    return f"{shown}%" if shown[0] in "+-" else "±0%"


def score(mean: float, low: float, high: float) -> str:
    return f"{mean:.1%} (95% interval {low:.1%} to {high:.1%})"


def failures(counts: dict[str, int]) -> str:
    return ", ".join(f"{number:,} {kind.replace('_', ' ')}" for kind, number in counts.items())
