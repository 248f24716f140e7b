"""Starting a search from a baseline run's failures, rather than paying to find them again."""

from collections import defaultdict
from collections.abc import Callable

from skillratchet.core.values import Rollout
from skillratchet.learning.lab import Lab, Result
from skillratchet.learning.survey import FAILURES_SHARE, FEWEST_FAILURES, LARGEST_SHARE
from skillratchet.results.values import ResultRow, Results
from skillratchet.runner.alarm import Seen

_TO_LEARN_THE_PRICE = 8
_WHEN_FREE = 2  # times as many failures as a survey would pay for


async def use_baseline(lab: Lab, baseline: Results, calls_left: Callable[[], int]) -> bool:
    """Whether it gave all the failures that the budget can work on."""
    runner, rows = lab.runner, defaultdict[int, list[ResultRow]](list)
    position = {task.id: index for index, task in enumerate(lab.tasks)}
    for row in (each for each in baseline.rows if each.score is not None and each.id in position):
        if row.mark in ("", (given := lab.tasks[position[row.id]]).mark):
            rows[position[row.id]].append(row)
            runner.alarm.see(None, Seen("", given, _rollout(row), lab.base.fingerprint))
    order, budget = lab.rng.permutation(sorted(rows)).tolist(), runner.rig.budget
    if runner.decide("price", lambda: bool(budget.usd or budget.minutes)):
        await lab.run([(task, ()) for task in order[: min(_TO_LEARN_THE_PRICE, calls_left() // 4)]])
    calls = calls_left()
    wanted = min(max(FAILURES_SHARE * calls, FEWEST_FAILURES), LARGEST_SHARE * calls)
    chosen, again, spent = [], [], 0.0
    for task in order:  # whole tasks in random order, so that successes keep their share
        if spent >= wanted:
            break
        chosen.append(task)
        if failures := [row for row in rows[task] if row.score != 1]:
            traced = any(_is_traced(row, baseline) for row in failures)
            again += [] if traced or lab.history[task] else [task]
            spent += 1 / _WHEN_FREE if traced else 1
    await lab.run([(task, ()) for task in again])
    for task in chosen:
        for row in rows[task]:
            lab.record(Result(task, (), row.score or 0.0))
            if _is_traced(row, baseline) or (row.score == 1 and row.output):
                lab.keep(task, _rollout(row))
    return spent >= wanted / _WHEN_FREE


def _is_traced(row: ResultRow, baseline: Results) -> bool:
    """A run of our own has all that a teacher would get from running it again."""
    return bool(row.trace or baseline.setup)


def _rollout(row: ResultRow) -> Rollout:
    return Rollout(row.id, row.score or 0.0, row.output or "", row.feedback, row.trace, row.failure)
