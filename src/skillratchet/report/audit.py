"""An audit as lines of text."""

from collections.abc import Iterator

from skillratchet.core.bill import cost
from skillratchet.core.text import count, excerpt
from skillratchet.evidence.costs import Costs
from skillratchet.learning.audit.job import AuditResult, Pruned
from skillratchet.report.figures import (
    COST_TITLES,
    cost_base,
    cost_change,
    interval_of,
    tasks_in_groups,
)
from skillratchet.report.terminal import Line, diff_lines, incomplete_lines, table_lines
from skillratchet.report.verdicts import apply_line, verdict_lines

_STYLES = {"helpful": "green", "harmful": "red", "idle": "dim", "unknown": ""}


def audit_lines(result: AuditResult) -> Iterator[Line]:
    if result.blocks:
        yield from _block_lines(result)
    yield from retired_lines(result)
    if result.pruned:
        yield ""
        yield from diff_lines(result.pruned.diff)
        yield from pruning_lines(result.pruned)
    elif result.status == "incomplete":
        yield from incomplete_lines(result.reason)
    elif any(block.verdict != "helpful" for block in result.blocks):
        yield "`skillratchet audit --prune` proposes a shorter skill from these results."
    yield f"Cost: {cost(result.spend)}."
    if result.pruned and result.pruned.version:
        yield apply_line(result.pruned.version, result.reused)


def retired_lines(result: AuditResult) -> Iterator[Line]:
    if result.retired:
        yield f"Lessons retired as harmful: {', '.join(map(str, result.retired))}."


def _block_lines(result: AuditResult) -> Iterator[Line]:
    noun = result.by
    yield f"{'':8}{'Effect':>7}  {'Interval':<17}{'Tokens':>6}  {noun.capitalize()}", "bold"
    for each in result.blocks:
        effect = f"{100 * each.delta:+.1f}" if each.delta else "0"
        interval = interval_of(each)
        what = each.text
        if each.blocks > 1:
            what = f"{count(each.blocks, 'block')} from: {each.section or each.text}"
        block = f"{each.file}:{each.line}  {excerpt(what, 48)}"
        row = f"{each.verdict:<8}{effect:>7}  {interval:<17}{each.tokens:>6,}  {block}"
        yield row, _STYLES[each.verdict]
    yield ""
    yield from scope_lines(result)
    if rows := cost_rows(result):
        yield f"\n{cost_title(result)}"
        yield from table_lines(rows)
        yield from unknown_cost_lines(result)


def scope_lines(result: AuditResult) -> Iterator[Line]:
    noun = result.by
    tasks = tasks_in_groups(result.tasks, result.groups, "diagnosis")
    yield (
        f"Effects are in points, for {result.base} on {tasks} "
        f"({result.method}). The intervals hold together, 95 times in 100."
    )
    if any(each.verdict == "unknown" for each in result.blocks):
        yield (
            f"A {noun} is unknown while its interval has both zero and {100 * result.margin:g} "
            "points of help or harm. More tasks or calls narrow it."
        )
    if result.selected:
        yield "The skill was selected on these tasks, which flatters its blocks."


def _known_costs(result: AuditResult) -> Costs:
    return {name: effect for each in result.blocks for name, effect in each.costs.items()}


def cost_rows(result: AuditResult) -> list[list[str]]:
    if not (known := _known_costs(result)):
        return []
    rows = [["", *(COST_TITLES[name] for name in known)]]
    rows.append(["A mean rollout", *(cost_base(*each) for each in known.items())])
    for each in result.blocks:
        changes = [cost_change(each.costs[name]) if name in each.costs else "" for name in known]
        rows.append([f"{each.file}:{each.line}", *changes])
    return rows


def cost_title(result: AuditResult) -> str:
    return f"What each {result.by} adds to a rollout's cost. A column's intervals hold together."


def unknown_cost_lines(result: AuditResult) -> Iterator[Line]:
    if unknown := max(each.unknown for each in _known_costs(result).values()):
        yield f"Up to {count(unknown, 'rollout')} reported no cost, and are left out."


def pruning_lines(pruned: Pruned) -> Iterator[Line]:
    yield from verdict_lines(pruned)
    if pruned.verdict == "proven":
        shown = "and cheaper" if pruned.cheaper else "though not shown to be cheaper"
        if pruned.evidence and pruned.evidence.costs:
            yield f"It is no worse, {shown}.", "bold"
    if pruned.diff:
        yield (
            f"The skill shrinks from about {pruned.tokens_before:,} tokens to "
            f"{pruned.tokens_after:,}. A block that no task tests looks idle: freeze any "
            "that must stay."
        )
