"""The plain job: every task once, with one skill."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from skillratchet.core.budget import Spend
from skillratchet.core.values import Rollout, Skill, Task
from skillratchet.evidence.signflip import mean_score
from skillratchet.runner.runner import Runner
from skillratchet.tasks.groups import group_names, shared_groups


@dataclass(frozen=True)
class Run:
    """`score` and its 95% interval are None while any task is `missing`."""

    id: int
    status: str  # "done" or "incomplete"
    score: float | None
    low: float | None
    high: float | None
    tasks: int
    groups: int
    pool: str
    failures: dict[str, int]
    missing: list[str]
    reason: str
    spend: Spend
    rollouts: list[Rollout] = field(repr=False)
    selected: bool = False  # the skill was learned on some of these tasks
    left_out: dict[str, list[str]] = field(default_factory=dict, repr=False)  # by `compare`
    reused: bool = False
    withheld: int = 0  # held-out tasks whose rollouts come without their texts
    workspace: str = field(default="", compare=False, repr=False)  # which knows their pools


async def score_tasks(runner: Runner, tasks: Sequence[Task], skill: Skill, pool: str) -> Run:
    results, stop = await runner.shuffled_rollouts([(task, skill) for task in tasks])
    done = {rollout.task_id: rollout for rollout in results}
    groups, shown = group_names(tasks), shared_groups(tasks)
    rollouts = [
        done[task.id].changed(group=shown[task.id], category=task.category, mark=task.mark)
        for task in tasks
        if task.id in done
    ]
    scores = [rollout.score for rollout in rollouts]
    score, low, high = (None,) * 3 if stop else mean_score(scores, list(groups.values()))
    return Run(
        id=runner.run,
        status="incomplete" if stop else "done",
        score=score,
        low=low,
        high=high,
        tasks=len(tasks),
        groups=len(set(groups.values())),
        pool=pool,
        failures=count_failures(rollouts),
        missing=[task.id for task in tasks if task.id not in done],
        reason=str(stop or ""),
        spend=replace(runner.account.spend),
        rollouts=rollouts,
    )


def count_failures(rollouts: Sequence[Rollout]) -> dict[str, int]:
    return dict(Counter(str(rollout.failure) for rollout in rollouts if rollout.failure))
