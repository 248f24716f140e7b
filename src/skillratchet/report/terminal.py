"""Each result as lines of text. A line is plain, or has one style."""

import time
from collections.abc import Iterable, Iterator
from typing import Any

from skillratchet.core.bill import cost
from skillratchet.core.text import count, dollars, excerpt, printable
from skillratchet.learning.history import Log, LoggedRun
from skillratchet.learning.results import Judged, LearnResult
from skillratchet.report.figures import (
    cost_lines,
    failures,
    gain,
    regression,
    score,
    tasks_by_pool,
    tasks_in_groups,
)
from skillratchet.runner.scoring_run import Run
from skillratchet.workspace.held_out import Opening

Line = str | tuple[str, str]
_STYLES = {"proven": "bold green", "unproven": "bold yellow", "incomplete": "bold red"}
_DIFF_STYLES = {"+": "green", "-": "red", "@": "dim"}
RESUME = "Nothing is lost: the same command goes on from here."
_SHOWN = 5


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


def score_lines(run: Run) -> Iterator[Line]:
    """These quote no rollout."""
    if run.score is None or run.low is None or run.high is None:
        yield f"Incomplete: {len(run.missing):,} of {run.tasks:,} tasks have no result.", "bold red"
        yield from (run.reason, RESUME)
    else:
        tasks = tasks_in_groups(run.tasks, run.groups) + f" ({run.pool})" * (run.pool != "all")
        yield f"Score: {score(run.score, run.low, run.high)} on {tasks}.", "bold"
    if run.selected:
        yield "The skill was selected on some of these tasks, which flatters this score."
    if run.failures:
        yield f"The agent's own failures, scored 0: {failures(run.failures)}."


def run_lines(run: Run) -> Iterator[Line]:
    yield from score_lines(run)
    shown = [each for each in run.rollouts if each.output or each.feedback]
    if failed := next((each for each in shown if each.failure), None):
        yield f"  {failed.task_id}: {excerpt(failed.feedback, 200)}"
    elif run.score == 0 and shown:
        yield f"No task passed. One output was {excerpt(shown[0].output)!r}."
        yield f"  {shown[0].task_id}: {excerpt(shown[0].feedback, 200)}"
    yield f"Cost: {cost(run.spend)}. This is run {run.id}."


def diff_lines(diff: str) -> Iterator[Line]:
    yield from ((line, _DIFF_STYLES.get(line[:1], "")) for line in diff.splitlines())
    if diff:
        yield ""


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


def log_lines(log: Log) -> Iterator[Line]:
    for version in log.versions:
        origin = f"from {version.parent}, run {version.run}" if version.parent else "your own text"
        current = " (current)" if version.name == log.current else ""
        size = count(version.tokens, "token")
        yield f"{version.name}{current}  {when(version.at)}  {origin}, about {size}", "bold"
        for evidence in version.evidence:
            yield f"    {evidence.verdict}: {gain(evidence)}"
            yield from (f"    {regression(each)}" for each in evidence.regressions)
    for lesson in log.lessons:
        rule = excerpt(lesson.edit.text or f"Leave out: {lesson.edit.target}", 60)
        yield f"lesson {lesson.id}, {lesson.status}: {rule}" + f" ({lesson.reason})" * bool(
            lesson.reason
        )
    if log.versions:
        yield ""
    events = [(run.at, _run_event(run)) for run in log.runs]
    for each in log.applies:
        what = each.version or f"the unproven candidate of run {each.run}"
        events.append((each.at, f"apply: wrote {what} to {each.file}"))
    events += [(each.at, opening_line(each)) for each in log.openings]
    yield from (f"{when(at)}  {event}" for at, event in sorted(events))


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


def opening_line(opening: Opening) -> str:
    tasks = tasks_by_pool({pool: len(ids) for pool, ids in opening.tasks.items()})
    return f"opened: the traces of {tasks}, from {opening.page}"


def _run_event(run: LoggedRun) -> str:
    return f"run {run.id}, {run.command} with {run.agent}: {run_outcome(run)}; {cost(run.spend)}"


def run_outcome(run: LoggedRun) -> str:
    outcome = run.status
    if run.evidence:
        outcome += f", {gain(run.evidence)}"
    elif run.look:
        outcome += f", look {run.look} begun"
    elif run.score is not None and run.low is not None and run.high is not None:
        outcome = f"{score(run.score, run.low, run.high)} on {count(run.tasks or 0, 'task')}"
    return outcome


def when(at: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(at))
