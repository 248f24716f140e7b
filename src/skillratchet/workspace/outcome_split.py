"""Choosing validation's groups by their outcomes in a baseline run."""

import math
from collections import Counter, defaultdict, deque
from collections.abc import Collection
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.text import count
from skillratchet.workspace.split import Groups

Mode = Literal["global", "per_category"]
_REST = None  # the categories that have no pools of their own


@dataclass(frozen=True)
class Outcomes:
    """With `defects`, the instructive failures stay in diagnosis. So do all `held` groups."""

    groups: Groups
    failed: Collection[str]
    defects: Collection[str] | None
    held: Collection[str]


@dataclass(frozen=True)
class Choice:
    validation: set[str]
    pooled: list[str]  # categories
    raised: bool


def choose_validation(
    outcomes: Outcomes, ratio: float, least: int, seed: int, mode: Mode
) -> Choice:
    tasks = [task for members in outcomes.groups.values() for task in members]
    every = {task.category or "" for task in tasks} if mode == "per_category" else set()
    failures = Counter(task.category or "" for task in tasks if task.id in outcomes.failed)
    own = {category for category in every if failures[category] > least}
    while True:
        deal = _Deal(outcomes, own, ratio, seed)
        if not (short := [each for each in sorted(own) if not deal.reach(each, least)]):
            short = [each for each in sorted(own) if not deal.left[each]]
        if not short:
            break
        own.remove(min(short, key=failures.__getitem__))
    if own and own != every:
        rest = deepcopy(deal)  # their minimum must not cost another category its failures
        if rest.reach(_REST, least) and all(rest.left[each] for each in own):
            deal = rest
    elif not own and not deal.reach(_REST, least):
        raise _cannot(outcomes, deal, least)
    return Choice(deal.validation, sorted(every - own), deal.raised)


class _Deal:
    """A group counts under its commonest category, and its failures each under their own."""

    def __init__(self, outcomes: Outcomes, own: set[str], ratio: float, seed: int) -> None:
        self.validation: set[str] = set()
        self.taken: Counter[str | None] = Counter()  # failures in validation
        self.left: Counter[str | None] = Counter()  # and in diagnosis
        self.raised, self.most_with_any_left = False, 0
        self._failures: dict[str, Counter[str | None]] = {}
        strata = defaultdict(list)
        for name, members in outcomes.groups.items():
            kinds = [c if (c := task.category or "") in own else _REST for task in members]
            failing = (k for k, t in zip(kinds, members, strict=True) if t.id in outcomes.failed)
            self._failures[name] = Counter(failing)
            self.left.update(self._failures[name])
            sizes = Counter(kinds)
            strata[min(sizes, key=lambda kind: (-sizes[kind], digest(seed, name, kind)))].append(
                name
            )
        self._waiting: dict[str | None, deque[str]] = {}
        self._sizes = {kind: len(names) for kind, names in strata.items()}
        for kind in sorted(strata, key=repr):
            share = max(math.floor(ratio * len(strata[kind]) + 0.5 + 1e-9), 1)
            free = [name for name in strata[kind] if name not in outcomes.held]
            line = self._line(free, outcomes, seed)
            for name in line[:share]:
                self._take(name)
            # Where instructive failures are kept, a shortfall is repaired with wrong groups only.
            alike = outcomes.defects is None
            self._waiting[kind] = deque(n for n in line[share:] if alike or self._failures[n])

    def reach(self, kind: str | None, least: int) -> bool:
        """Whether validation can have so many failures of this kind, and diagnosis any."""
        ahead = {
            stratum: sum(self._failures[name][kind] for name in line)
            for stratum, line in self._waiting.items()
        }
        while self.taken[kind] < least and (strata := [each for each in ahead if ahead[each]]):
            stratum = max(strata, key=lambda each: len(self._waiting[each]) / self._sizes[each])
            self._take(name := self._waiting[stratum].popleft())
            ahead[stratum] -= self._failures[name][kind]
            self.raised = True
        return self.taken[kind] >= least and self.left[kind] > 0

    def _take(self, name: str) -> None:
        self.validation.add(name)
        self.taken.update(self._failures[name])
        self.left.subtract(self._failures[name])
        if self.left[_REST]:
            self.most_with_any_left = self.taken[_REST]

    def _line(self, names: list[str], outcomes: Outcomes, seed: int) -> list[str]:
        """Its first n have floor(right groups * n / all groups) right ones."""

        def instruction(name: str) -> tuple[int, str, str]:
            members = outcomes.groups[name]
            defects = sum(task.id in (outcomes.defects or ()) for task in members)
            return defects, min(task.group or task.id for task in members), name

        shuffled = sorted(names, key=lambda name: digest(seed, "validation", name))
        right = deque(name for name in shuffled if not self._failures[name])
        wrong = [name for name in shuffled if self._failures[name]]
        wrong = wrong if outcomes.defects is None else sorted(wrong, key=instruction)
        owed, wrongs = (
            [len(right) * n // max(len(names), 1) for n in range(len(names) + 1)],
            iter(wrong),
        )
        return [right.popleft() if b > a else next(wrongs) for a, b in pairwise(owed)]


def _cannot(outcomes: Outcomes, deal: _Deal, least: int) -> UserError:
    failed, groups = deal.taken[_REST] + deal.left[_REST], outcomes.groups
    wrong = [name for name, tasks in groups.items() if any(t.id in outcomes.failed for t in tasks)]
    numbers = (
        f"Outside the test pool, the baseline failed {failed:,} of "
        f"{count(sum(map(len, groups.values())), 'task')}, in {len(wrong):,} of "
        f"{count(len(groups), 'group')}."
    )
    if held := sum(name in outcomes.held for name in wrong):
        numbers += f" Of those groups, {held:,} must stay in diagnosis: pinned, or learned from."
    if not failed:
        return UserError(f"{numbers} There is nothing to learn from: add harder tasks.")
    most = deal.most_with_any_left
    if deal.raised or deal.left[_REST]:
        problem = f"Validation cannot have {least:,} of them and leave diagnosis any"
        advice = f"Lower --val-wrong-min to {most:,} or less, or add tasks"
    else:
        problem, advice = "Diagnosis would have none of them", "Lower --val-ratio, or add tasks"
    return UserError(f"{numbers} {problem}. {advice}.")
