"""The log of a workspace, as lines."""

from collections.abc import Iterator

from skillratchet.core.bill import cost
from skillratchet.core.text import count, excerpt
from skillratchet.learning.history import Log, LoggedRun
from skillratchet.report.figures import (
    gain,
    regression,
    score,
    tasks_by_pool,
)
from skillratchet.report.terminal import Line, when
from skillratchet.workspace.held_out import Opening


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


def opening_line(opening: Opening) -> str:
    tasks = tasks_by_pool({pool: len(ids) for pool, ids in opening.tasks.items()})
    return f"opened: the traces of {tasks}, from {opening.page}"


def _run_event(run: LoggedRun) -> str:
    of = f" of {run.skill}" * bool(run.skill)
    return (
        f"run {run.id}, {run.command}{of} with {run.agent}: {run_outcome(run)}; {cost(run.spend)}"
    )


def run_outcome(run: LoggedRun) -> str:
    outcome = run.status
    if run.evidence:
        outcome += f", {gain(run.evidence)}"
    elif run.look:
        outcome += f", look {run.look} begun"
    elif run.score is not None and run.low is not None and run.high is not None:
        outcome = f"{score(run.score, run.low, run.high)} on {count(run.tasks or 0, 'task')}"
    return outcome
