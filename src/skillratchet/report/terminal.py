"""Lines for the terminal. A line is plain, or has one style."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

from skillratchet.core.text import count, dollars, printable

Line = str | tuple[str, str]
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
RESUME = "Nothing is lost: the same command goes on from here."


def show(lines: Iterable[Line]) -> None:
    from rich.console import Console

    console = Console(highlight=False, markup=False, emoji=False, soft_wrap=True)
    for line in lines:
        text, style = (line, None) if isinstance(line, str) else line
        console.print(printable(text), style=style)


def incomplete_lines(reason: str) -> Iterator[Line]:
    yield from (("Incomplete.", "bold red"), reason, RESUME)


def table_lines(rows: list[list[str]]) -> Iterator[Line]:
    """The first row is the header, and the first column the names."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for number, (name, *cells) in enumerate(rows):
        right = [cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True)]
        yield "  ".join([name.ljust(widths[0]), *right]), "" if number else "bold"


def plan_lines(plan: Any) -> Iterator[Line]:
    yield from plan.notes
    usd = "a cost that is not known" if plan.usd is None else f"about {dollars(plan.usd)}"
    cap = f" The cap is {dollars(plan.usd_cap)}." if plan.usd_cap else ""
    yield f"`{plan.command}` would make up to {count(plan.calls, 'call')}, for {usd}.{cap}", "bold"


def diff_lines(diff: str) -> Iterator[Line]:
    yield from ((line, _DIFF_STYLES.get(line[:1], "")) for line in diff.splitlines())
    if diff:
        yield ""


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))
