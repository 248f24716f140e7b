"""Whether the difference between two sets of results is real."""

import math
from collections import defaultdict
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from skillratchet.core.errors import UserError
from skillratchet.core.text import count, excerpt
from skillratchet.evidence.costs import Costs, paired_costs
from skillratchet.evidence.factorial import Indexes
from skillratchet.evidence.power import fewest_groups, tasks_to_settle
from skillratchet.evidence.signflip import Estimate, Floats, paired
from skillratchet.results.alignment import Aligned, Scores, align
from skillratchet.results.values import Results

Verdict = Literal["better", "worse", "unclear", "incomplete"]
Requirement = Literal["better", "no-worse"]
ALPHA = 0.025
MOST_CATEGORIES = 200
_MOST_PASSES, _FEW_GROUPS, _MUCH_WIDER = 5040, 20, 1.5
_TIE = 1e-9


@dataclass(frozen=True)
class Side:
    """`score` is on the tasks that both sides have. The cost is that of all its rows."""

    name: str
    score: float
    retries: int
    unanswered: int
    faults: int
    usd: float | None
    tokens: int | None


@dataclass(frozen=True, kw_only=True)
class Change:
    """`delta` is B minus A, and `p` is two-sided."""

    verdict: Verdict
    delta: float
    low: float
    high: float
    p: float
    wins: int
    losses: int
    tasks: int
    groups: int


@dataclass(frozen=True, kw_only=True)
class CategoryChange(Change):
    """Its p and interval allow for the number of categories."""

    category: str


@dataclass(frozen=True, slots=True)
class Flip:
    id: str
    category: str | None
    a: float
    b: float


@dataclass(frozen=True, kw_only=True)
class Comparison(Change):
    """`passed` is None unless something is required."""

    a: Side
    b: Side
    costs: Costs = field(repr=False)
    categories: list[CategoryChange] = field(repr=False)
    flipped: list[Flip] = field(repr=False)
    only_a: list[str] = field(repr=False)
    only_b: list[str] = field(repr=False)
    tasks_to_settle: int | None
    limited_by_groups: bool
    notes: list[str]
    require: Requirement | None = None
    margin: float | None = None
    passed: bool | None = None


def compare(
    a: Results, b: Results, require: Requirement | None, margin: float | None, same_ids: bool
) -> Comparison:
    both = align(a, b, same_ids)
    shared = np.flatnonzero(both.a.known & both.b.known)
    if not len(shared):
        first = [f"{side.name} has {excerpt(side.rows[0].id)!r}" for side in (a, b) if side.rows]
        why = " ".join(both.notes) or f"For example, {' and '.join(first)}."
        raise UserError(f"{a.name} and {b.name} have no scored task in common. {why}")
    estimate, change = _change(both, shared, ALPHA, both.a.mean, both.b.mean)
    extremes = [estimate, *_extremes(both)]
    settled = len({_verdict(each) for each in extremes}) == 1
    change = change if settled else replace(change, verdict="incomplete")
    limit = _limit_of_groups(both, shared, estimate)
    differences = both.b.mean - both.a.mean
    moved = shared[np.abs(differences[shared]) > _TIE]
    categories, category_notes = _categories(both, shared)
    allowed = ("better",) if require == "better" else ("better", "unclear")
    within = margin is None or min(each.low for each in extremes) > -margin
    within &= estimate.groups >= fewest_groups(ALPHA) or estimate.mean >= 0  # no loss could show
    return Comparison(
        **vars(change),
        a=_side(a, both.a, shared),
        b=_side(b, both.b, shared),
        costs=paired_costs(both.usages[0], both.usages[1], both.group, ALPHA),
        categories=categories,
        flipped=_flips(both, moved[np.argsort(differences[moved], kind="stable")]),
        only_a=[both.ids[task] for task in np.flatnonzero(both.a.known & ~both.b.known)],
        only_b=[both.ids[task] for task in np.flatnonzero(both.b.known & ~both.a.known)],
        tasks_to_settle=_tasks_to_settle(estimate) if change.verdict == "unclear" else None,
        limited_by_groups=bool(limit),
        notes=list(
            dict.fromkeys(
                [*a.notes, *b.notes, *both.notes, *_of_sides(a, b, both), *limit, *category_notes]
            )
        ),
        require=require,
        margin=margin,
        passed=(change.verdict in allowed and within) if require else None,
    )


def _change(
    both: Aligned, tasks: Indexes, alpha: float, a: Floats, b: Floats
) -> tuple[Estimate, Change]:
    # Counted in trials, differences are whole numbers, for which the test needs no rounding.
    trials = np.union1d(both.a.trials[tasks], both.b.trials[tasks])
    passes = min(math.lcm(*trials[trials > 0].tolist()), _MOST_PASSES)
    differences = b[tasks] - a[tasks]
    found = paired(passes * differences, both.group[tasks], alpha, passes)
    if both.even and a is both.a.mean:
        # A mean of many trials less one of few is skewed, and flipping its sign is then no test.
        even = paired(
            passes * (both.even[1] - both.even[0])[tasks], both.group[tasks], alpha, passes
        )
        found = replace(found, low=min(found.low, even.low), high=max(found.high, even.high))
        found = replace(found, p=max(found.p, even.p), p_loss=max(found.p_loss, even.p_loss))
    return found, Change(
        verdict=_verdict(found),
        delta=found.mean,
        low=found.low,
        high=found.high,
        p=min(1.0, 2 * min(found.p, found.p_loss) * ALPHA / alpha),
        wins=int((differences > _TIE).sum()),
        losses=int((differences < -_TIE).sum()),
        tasks=found.tasks,
        groups=found.groups,
    )


def _of_sides(a: Results, b: Results, both: Aligned) -> list[str]:
    notes = {
        "The two runs differ in their agent or scorer.": a.setup and b.setup and a.setup != b.setup,
        "The sides differ in trials, so the test must also hold on as many of each.": both.even,
    }
    return [note for note, applies in notes.items() if applies]


def _verdict(found: Estimate) -> Verdict:
    return "better" if found.low > 0 else "worse" if found.high < 0 else "unclear"


def _extremes(both: Aligned) -> list[Estimate]:
    """With every missing result against B, and then with every one for it."""
    a, b, every = both.a, both.b, np.arange(len(both.ids))
    if (a.least == a.most).all() and (b.least == b.most).all():
        return []
    ends = (a.most, b.least), (a.least, b.most)
    return [_change(both, every, ALPHA, *each)[0] for each in ends]


def _tasks_to_settle(found: Estimate) -> int | None:
    rising = replace(found, mean=abs(found.mean)) if abs(found.mean) > _TIE else None
    more = tasks_to_settle(rising, ALPHA) if rising else None
    new_groups = fewest_groups(ALPHA) - found.groups
    return more and max(more, math.ceil(new_groups * found.tasks / found.groups))


def _limit_of_groups(both: Aligned, shared: Indexes, found: Estimate) -> list[str]:
    sizes, needed = np.bincount(both.group[shared]), fewest_groups(ALPHA)
    spread = f"{count(found.tasks, 'task')} in {count(found.groups, 'group')}"
    if found.groups < needed:
        return [f"No difference can be shown on {spread}: that takes {needed} groups or more."]
    if found.groups == found.tasks:
        return []
    alone = paired((both.b.mean - both.a.mean)[shared], shared, ALPHA)
    wider = (found.high - found.low) / (alone.high - alone.low)
    if wider < _MUCH_WIDER and found.tasks**2 / (sizes @ sizes) >= _FEW_GROUPS:
        return []
    return [
        f"Groups limit the power: there are {spread}, and the largest has {sizes.max():,}. "
        "Each group is one piece of evidence, so add tasks from new groups. If they are fixed "
        "subtasks and no sample of sources, read each file as FILE#category=group,group="
    ]


def _categories(both: Aligned, shared: Indexes) -> tuple[list[CategoryChange], list[str]]:
    members = defaultdict(list)
    for task in shared.tolist():
        members[both.categories[task] or "(none)"].append(task)
    if len(members) > MOST_CATEGORIES:
        return [], [
            f"The {len(members):,} categories are not shown: the limit is {MOST_CATEGORIES}."
        ]
    found = []
    for name, tasks in members.items() if len(members) > 1 else ():
        change = _change(both, np.array(tasks), ALPHA / len(members), both.a.mean, both.b.mean)[1]
        found.append(CategoryChange(**vars(change), category=name))
    return sorted(found, key=lambda each: (each.delta, each.category)), []


def _flips(both: Aligned, tasks: Indexes) -> list[Flip]:
    scores = zip(
        tasks.tolist(), both.a.mean[tasks].tolist(), both.b.mean[tasks].tolist(), strict=True
    )
    return [Flip(both.ids[task], both.categories[task], a, b) for task, a, b in scores]


def _side(results: Results, scores: Scores, shared: Indexes) -> Side:
    faults, r = sum(row.score is None for row in results.rows), results
    score = float(scores.mean[shared].mean())
    return Side(r.name, score, r.retries, r.unanswered, faults, r.usd, r.tokens)
