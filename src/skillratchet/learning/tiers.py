"""Sorting a baseline's failures into tiers, before there are pools."""

from collections.abc import Sequence

from skillratchet.core.errors import BudgetSpent, UserError
from skillratchet.core.protocols import Teacher
from skillratchet.core.teaching import Case
from skillratchet.core.values import Skill, Tier
from skillratchet.learning.casebook import BATCH
from skillratchet.learning.teaching import Teaching
from skillratchet.runner.runner import Runner


async def make_tiers(
    runner: Runner, teacher: Teacher, skill: Skill, cases: Sequence[Case]
) -> dict[str, Tier]:
    """By task. Those whose reply was unusable twice have none."""
    teaching, tiers = Teaching(runner, teacher), dict[str, Tier]()
    runner.stage = lambda: f"tiers of {len(cases):,} failures"
    for size in (BATCH, BATCH // 2):
        due = [case for case in cases if case.task.id not in tiers]
        batches = [due[start : start + size] for start in range(0, len(due), size)]
        for batch, found in zip(batches, await teaching.tiers(skill, batches), strict=True):
            tiers |= zip((case.task.id for case in batch), found, strict=False)
        if not teaching.affordable:
            raise BudgetSpent("The budget is spent, and some failures have no tier. Raise it.")
    if not tiers:
        raise UserError(
            f"The teacher gave no tier. {teaching.last_error} Try another, or import tiers."
        )
    return tiers
