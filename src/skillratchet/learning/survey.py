"""Running tasks to find failures."""

from collections.abc import Callable
from statistics import fmean

from skillratchet.learning.lab import Lab, On
from skillratchet.runner.alarm import WINDOW

# Of the search's calls. The first survey is shorter where failures are easy to find.
FAILURES_SHARE, LARGEST_SHARE = 0.15, 0.4
FEWEST_FAILURES = 50  # or causes are too small to have siblings
_NEW_TASK_WEIGHT = 100.0


async def first_survey(lab: Lab, calls_left: Callable[[], int]) -> None:
    """Its first few calls show what a rollout costs, and so how many the budget pays for."""
    known, wanted = len(lab.results), min(WINDOW, max(calls_left() // 4, 1))
    while wanted > 0:
        new = [task for task in range(len(lab.tasks)) if not lab.history[task]]
        if not await lab.run([(task, ()) for task in lab.rng.permutation(new)[:wanted].tolist()]):
            return
        scores = [result.score for result in lab.results[known:]]
        calls, failing = calls_left() + len(scores), max(1 - fmean(scores), 0.01)
        share = min(max(FAILURES_SHARE, FEWEST_FAILURES / calls) / failing, LARGEST_SHARE)
        missing = int(share * calls) - len(scores)
        wanted = min(missing, 4 * len(scores)) if missing > len(scores) // 10 else 0


async def survey(lab: Lab, on: On, count: int) -> dict[int, float]:
    """Scores of tasks that have not run with this skill, above all of those that never have."""
    unseen = [task for task in range(len(lab.tasks)) if not lab.scores(task, on)]
    weights = [1.0 if lab.history[task] else _NEW_TASK_WEIGHT for task in unseen]
    tasks = lab.draw(unseen, weights, count)
    return dict(zip(tasks, await lab.run([(task, on) for task in tasks]), strict=True))
