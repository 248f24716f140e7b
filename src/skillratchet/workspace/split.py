"""Dealing whole groups into pools, blind to outcomes and evenly by category."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache, partial

from skillratchet.core.identity import digest
from skillratchet.core.text import as_text
from skillratchet.core.values import Task

POOLS = ("diagnosis", "validation", "test")
TEST_RATIO, VAL_RATIO = 0.2, 0.4
FEWEST_TASKS_FOR_TEST = 300
_FEW_PINNED = 0.1
Groups = dict[str, list[Task]]


@dataclass(frozen=True)
class Ratios:
    """`test` is a share of all groups, and `validation` of the rest."""

    test: float
    validation: float


def default_ratios(tasks: int, test: float | None, validation: float | None) -> Ratios:
    if test is None:
        test = TEST_RATIO if tasks >= FEWEST_TASKS_FOR_TEST else 0.0
    return Ratios(test, VAL_RATIO if validation is None else validation)


def pinned_to_diagnosis(groups: Mapping[str, list[Task]]) -> set[str]:
    """The search can protect only the pinned tasks that it sees. Many would tilt the pools."""
    pinned = {name for name, members in groups.items() if any(task.pinned for task in members)}
    return pinned if len(pinned) <= _FEW_PINNED * len(groups) else set()


def deal(groups: Mapping[str, list[Task]], ratios: Ratios, seed: int) -> dict[str, str]:
    """Each group's pool. The order comes from hashes, so no machine or row order changes it."""
    tasks = [task for members in groups.values() for task in members]
    # Where answers are labels and there is no category, they keep each label in each pool.
    by_answer = len({as_text(task.answer) for task in tasks}) <= len(tasks) / 4

    stratum_s_place = cache(partial(digest, seed))

    def place_in_line(name: str) -> tuple[str, str]:
        strata = Counter(
            task.category or (as_text(task.answer) if by_answer else "") for task in groups[name]
        )
        return stratum_s_place(min(strata, key=lambda each: (-strata[each], each))), digest(
            seed, name
        )

    pools = dict.fromkeys(pinned_to_diagnosis(groups), "diagnosis")
    line = sorted(groups.keys() - pools.keys(), key=place_in_line)
    # Test goes first and alone, so that it does not depend on validation's share.
    for pool, share in (("test", ratios.test), ("validation", ratios.validation)):
        taken = 0
        for turn, name in enumerate(line, 1):
            if round(turn * share - taken, 9) > 0.5:
                pools[name], taken = pool, taken + 1
        line = [name for name in line if name not in pools]
    return pools | dict.fromkeys(line, "diagnosis")
