"""A comparison, for a terminal or as Markdown for a pull request."""

import re
from collections.abc import Callable, Iterator

from skillratchet.core.markdown import code, table
from skillratchet.core.text import count, dollars, excerpt, points
from skillratchet.report.figures import cost_lines, interval_of, rows_read, tasks_in_groups
from skillratchet.report.terminal import Line, table_lines
from skillratchet.results.comparison import Comparison, Side

Quote = Callable[[str], str]
_STYLES = {"better": "green", "worse": "red", "unclear": "yellow", "incomplete": "red"}
_PLAIN = re.compile(r"(?:[A-Za-z0-9 ,:]|\.(?= |$))*")  # a note that quotes nobody
_FLIPS_SHOWN, _FLIPS_LISTED, _IDS_SHOWN = 5, 50, 3


def summary_lines(result: Comparison) -> Iterator[Line]:
    yield _headline(result), f"bold {_STYLES[result.verdict]}"
    yield from _body(result, str)


def comparison_lines(result: Comparison) -> Iterator[Line]:
    yield from summary_lines(result)
    if result.categories:
        yield ""
        yield from table_lines(_category_rows(result, str))
        yield correction(result)
    for title, rows in _flips(result, _FLIPS_SHOWN).items():
        shown = ", ".join(f"{excerpt(task, 60)} ({a} to {b})" for task, _, a, b in rows)
        yield f"{title}: {shown}"
    if result.require:
        yield _gate(result), "bold green" if result.passed else "bold red"


def comparison_markdown(result: Comparison) -> str:
    parts = [f"### {_headline(result)}", "\n".join(f"- {line}" for line in _body(result, code))]
    if result.categories:
        parts += [table(_category_rows(result, code)), correction(result)]
    for title, rows in _flips(result, _FLIPS_LISTED).items():
        named = bool(result.categories)
        cells = [[code(task), *[code(kind)] * named, a, b] for task, kind, a, b in rows]
        listed = table([["Task", *["Category"] * named, "A", "B"], *cells])
        parts.append(f"<details><summary>{title}</summary>\n\n{listed}\n\n</details>")
    return "\n\n".join([*parts, *([f"**{_gate(result)}**"] if result.require else [])])


def _headline(r: Comparison) -> str:
    return (
        f"{r.verdict.capitalize()}: B is {points(r.delta)} points from A (95% interval "
        f"{interval_of(r)}, p = {r.p:.2g}) on {tasks_in_groups(r.tasks, r.groups)}."
    )


def _body(r: Comparison, quote: Quote) -> Iterator[str]:
    for letter, side in {"A": r.a, "B": r.b}.items():
        yield f"{letter}: {quote(side.name)} scores {side.score:.1%}{_cost(side)}."
    yield f"B is better on {count(r.wins, 'task')}, and worse on {r.losses:,}."
    yield from cost_lines(r.costs)
    if "seconds" in r.costs:
        yield "Unless the two ran side by side, their times also differ by the load of the day."
    for letter, side, only in (("A", r.a, r.only_a), ("B", r.b, r.only_b)):
        if read := rows_read(side.retries, side.unanswered, side.faults):
            yield f"In {letter}: {read}."
        if only:
            ids = ", ".join(quote(excerpt(task, 60)) for task in only[:_IDS_SHOWN])
            more = ", ..." * (len(only) > _IDS_SHOWN)
            yield f"Only {letter} has a score for {count(len(only), 'task')}: {ids}{more}"
    if r.verdict == "incomplete":
        yield "The missing results could change the verdict. Run those tasks, or take them out."
    elif r.verdict == "unclear" and r.tasks_to_settle:
        yield f"If the difference is real, about {r.tasks_to_settle:,} more tasks would show it."
    elif r.verdict == "unclear":
        yield "No difference shows, so more tasks would only narrow the interval."
    yield from (note if _PLAIN.fullmatch(note) else quote(note) for note in r.notes)


def _gate(r: Comparison) -> str:
    margin = "" if r.margin is None else f" within {100 * r.margin:g} points"
    line = f"Required {r.require}{margin}: {'passed' if r.passed else 'FAILED'}."
    if r.passed and r.low < 0 and r.margin is None:
        line += (
            f" A loss of up to {-100 * r.low:.1f} points is not ruled out; --margin sets a limit."
        )
    return line


def _cost(side: Side) -> str:
    costs = [dollars(side.usd)] if side.usd is not None else []
    costs += [count(side.tokens, "token")] if side.tokens else []
    return f". Its whole run took {' and '.join(costs)}" if costs else ""


def _category_rows(result: Comparison, quote: Quote) -> list[list[str]]:
    header = ["Category", "Tasks", "Wins", "Losses", "Change", "Interval", "p", "Verdict"]
    return [header] + [
        [
            quote(excerpt(c.category, 40)),
            *(f"{number:,}" for number in (c.tasks, c.wins, c.losses)),
            *(points(c.delta), interval_of(c), f"{c.p:.2g}", c.verdict),
        ]
        for c in result.categories
    ]


def correction(result: Comparison) -> str:
    return f"Each interval and p allows for there being {len(result.categories)} categories."


def _flips(result: Comparison, most: int) -> dict[str, list[tuple[str, str, str, str]]]:
    """The largest changes come first."""
    found = {}
    for word, flips in {
        "Worse": result.flipped[: result.losses],
        "Better": result.flipped[result.losses :][::-1],
    }.items():
        title = f"{word} in B" + f", {most} of {len(flips):,}" * (len(flips) > most)
        found[title] = [(f.id, f.category or "", f"{f.a:.3g}", f"{f.b:.3g}") for f in flips[:most]]
    return {title: rows for title, rows in found.items() if rows}
