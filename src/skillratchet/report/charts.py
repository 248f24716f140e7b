"""Where things go in a chart. Places are percentages, so it fits any width."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from skillratchet.video.tree import clock
from skillratchet.workspace.activity import Spending

_TICKS = 4
_CLOCK_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200)


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    ticks: list[tuple[float, str]]

    def share(self, value: float) -> float:
        return 100 * (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)

    def at(self, value: float) -> str:
        return f"{self.share(value):.2f}%"

    def down(self, value: float) -> str:
        return f"{100 - self.share(value):.2f}%"

    def width(self, start: float, end: float) -> str:
        """Never too thin to see."""
        return f"{max(self.share(end) - self.share(start), 0.4):.2f}%"


@dataclass(frozen=True)
class Curve:
    """`line` has SVG's points, in a square of 100."""

    title: str
    x: Scale
    y: Scale
    line: str


def scale(values: Iterable[float], label: Callable[[float], str], least: float = 0) -> Scale:
    """From a round number to a round number, with zero in it."""
    low, high = min(ends := [0, *values]), max(ends)
    step = max(_round_step(high - low or 1), least)
    first = math.floor(low / step + 1e-9)
    last = max(math.ceil(high / step - 1e-9), first + 1)
    ticks = [(n * step, label(n * step)) for n in range(first, last + 1)]
    return Scale(first * step, last * step, ticks)


def points_scale(values: Iterable[float]) -> Scale:
    return scale(values, lambda value: f"{100 * value:+.3g}" if value else "0", least=0.01)


def score_scale() -> Scale:
    return Scale(0, 1, [(n / _TICKS, f"{n / _TICKS:.0%}") for n in range(_TICKS + 1)])


def time_scale(seconds: float, as_clock: bool = False) -> Scale:
    high = max(seconds, 0.001)
    step = _round_step(high)
    if as_clock or high > 60:
        step = next((each for each in _CLOCK_STEPS if each * (_TICKS + 1) > high), step)
    label = clock if as_clock or high > 60 else "{:.3g} s".format
    return Scale(0, high, [(n * step, label(n * step)) for n in range(int(high / step) + 1)])


def spend_curves(spending: Spending) -> list[Curve]:
    """Dollars only where there were some."""
    points, last = spending.points, spending.points[-1]
    x = time_scale(last.seconds)

    def curve(title: str, values: Sequence[float], y: Scale) -> Curve:
        pairs = zip(points, values, strict=True)
        line = " ".join(f"{x.share(p.seconds):.2f},{100 - y.share(v):.2f}" for p, v in pairs)
        return Curve(title, x, y, line)

    in_dollars = ("${:,.2f}" if last.usd >= 0.05 else "${:.4f}").format
    usd = curve("Dollars", [p.usd for p in points], scale([last.usd], in_dollars, 0.0001))
    calls = curve("Calls", [p.calls for p in points], scale([last.calls], "{:,.0f}".format, 1))
    return [each for each, total in ((usd, last.usd), (calls, last.calls)) if total]


def _round_step(span: float) -> float:
    unit = float(10 ** math.floor(math.log10(span / _TICKS)))
    return next(n * unit for n in (1, 2, 5, 10) if n * unit * (_TICKS + 1) >= span - 1e-12)
