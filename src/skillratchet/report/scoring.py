"""The result of `run`, as lines."""

from collections.abc import Iterator

from skillratchet.core.bill import cost
from skillratchet.core.text import excerpt
from skillratchet.report.figures import (
    failures,
    score,
    tasks_in_groups,
)
from skillratchet.report.terminal import RESUME, Line
from skillratchet.runner.scoring_run import Run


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
