"""From an audit's rollouts to each block's effect and verdict."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Literal

import numpy as np

from skillratchet.core.text import count_tokens
from skillratchet.evidence.costs import Costs, in_units, main_cost, measured
from skillratchet.evidence.factorial import with_joint_effects
from skillratchet.evidence.power import for_margins
from skillratchet.evidence.signflip import Estimate, paired
from skillratchet.learning.audit.bench import WHOLE, Bench, block_alpha
from skillratchet.learning.audit.design import Design
from skillratchet.learning.lab import Result
from skillratchet.skills.edits import line_of

# Load and caches sway these, so tasks that ran together count as one, and the first reruns not.
_OF_THE_MOMENT = ("seconds", "usd")
_RULE_OF_THREE = 3  # no change in n tasks bounds the share that would change at 3 / n


@dataclass(frozen=True)
class BlockEffect:
    """`delta` is the score with the block, minus the score without it. So are its `costs`.

    In an audit by section it stands for several `blocks`.
    """

    text: str
    file: str
    line: int
    tokens: int
    delta: float
    low: float
    high: float
    verdict: Literal["helpful", "harmful", "idle", "unknown"]
    costs: Costs = field(default_factory=dict)
    section: str = ""
    blocks: int = 1

    @property
    def saves(self) -> bool:
        return bool((cost := main_cost(self.costs)) and cost.high < 0)


@dataclass(frozen=True)
class Measures:
    method: Literal["leave-one-out", "factorial"]
    steady: bool
    tasks: int
    groups: int
    blocks: list[BlockEffect]

    def for_margin(self, margin: float) -> Measures:
        """The same measures, with what is idle judged anew."""

        def judged(block: BlockEffect) -> BlockEffect:
            if block.verdict in ("helpful", "harmful") or (block.verdict, block.delta) == (
                "idle",
                0,
            ):
                return block
            return replace(
                block, verdict="idle" if max(-block.low, block.high) < margin else "unknown"
            )

        return replace(self, blocks=list(map(judged, self.blocks)))


def measures(bench: Bench, design: Design, margin: float) -> Measures:
    tasks = {result.task for result in bench.results if result.on}
    sizes = list(Counter(bench.group[task] for task in tasks).values())
    estimates, costs = _estimates(bench, design, bench.results), _costs(bench, design)
    exact = design.one_out and bench.steady and len(tasks) >= round(_RULE_OF_THREE / margin)
    differences = _differences(bench, bench.results) if exact else []
    blocks = []
    for index, (part, found) in enumerate(zip(bench.blocks, estimates, strict=True)):
        safe = found and for_margins(found, sizes)
        delta, low, high = (safe.mean, max(safe.low, -1), min(safe.high, 1)) if safe else (0, -1, 1)
        idle = max(-low, high) < margin or (exact and not any(differences[index].values()))
        verdict = "helpful" if low > 0 else "harmful" if high < 0 else "idle" if idle else "unknown"
        first, more = part.blocks[0], (costs[index], part.section, len(part.blocks))
        place = part.text, first.file, line_of(bench.base, first), count_tokens(part.text)
        blocks.append(BlockEffect(*place, delta, low, high, verdict, *more))  # type: ignore[arg-type]
    method: Literal["leave-one-out", "factorial"] = (
        "leave-one-out" if design.one_out else "factorial"
    )
    return Measures(method, bench.steady, len(tasks), len(sizes), blocks)


def _estimates(
    bench: Bench, design: Design, results: list[Result], cost: str = ""
) -> list[Estimate | None]:
    alpha, bounded = block_alpha(len(bench.blocks)), not cost
    units: Sequence[object] = design.unit if cost in _OF_THE_MOMENT else bench.group
    if not design.one_out:
        return _factorial(bench, design, results, alpha, bounded)
    return [
        paired([*each.values()], [str(units[t]) for t in each], alpha, 1, bounded) if each else None
        for each in _differences(bench, results)
    ]


def _costs(bench: Bench, design: Design) -> list[Costs]:
    """Each cost is fitted as the score is, as a share of its mean."""
    costs: list[Costs] = [{} for _ in bench.blocks]
    for name, values in measured(bench.usages).items():
        first = design.reruns * (name in _OF_THE_MOMENT)
        base, values = float(np.nanmean(values)), values[first:]
        pairs = zip(bench.results[first:], values.tolist(), strict=True)
        known = [replace(r, score=value / base) for r, value in pairs if not np.isnan(value)]
        estimates = _estimates(bench, design, known, name) if known else []
        for its, found in zip(costs, estimates, strict=False):
            if effect := in_units(found, base, len(values) - len(known)):
                its[name] = effect
    return costs


def _differences(bench: Bench, results: list[Result]) -> list[dict[int, float]]:
    """For each block, by task."""
    arms = defaultdict(list)
    for result in results:
        arms[result.on].append(result)
    whole = _means(arms[WHOLE])
    cuts = (_means(arms[block,]) for block in range(len(bench.blocks)))
    return [{task: whole[task] - cut[task] for task in cut if task in whole} for cut in cuts]


def _factorial(
    bench: Bench, design: Design, results: list[Result], alpha: float, bounded: bool
) -> list[Estimate | None]:
    rest = [result for result in results if not set(result.on) & set(design.essential)]
    task = np.array([result.task for result in rest])
    present = (~bench.left_out(rest)).astype(float)
    scores = np.array([result.score for result in rest])
    fit = with_joint_effects(task, np.array(design.unit)[task], present, scores)
    estimates = [fit.effect(block, alpha, bounded) for block in range(len(bench.blocks))]
    whole = dict(zip(fit.tasks.tolist(), fit.whole_scores().tolist(), strict=True))
    for block in design.essential:
        others = set(design.essential) - {block}
        cut = [each for each in results if block in each.on and not others & set(each.on)]
        estimates[block] = _essential(design, whole, _means(cut), alpha, bounded)
    return estimates


def _essential(
    design: Design,
    with_it: dict[int, float],
    without: dict[int, float],
    alpha: float,
    bounded: bool,
) -> Estimate | None:
    """Few tasks ran without it. They are weighted up to stand for all, which ran with it."""
    sampled = with_it.keys() & without.keys()
    if not sampled:
        return None
    usual, weight = fmean(without[task] for task in sampled), len(with_it) / len(sampled)
    differences = [
        score - usual - weight * (without.get(task, usual) - usual)
        for task, score in with_it.items()
    ]
    return paired(differences, [str(design.unit[task]) for task in with_it], alpha, 1, bounded)


def _means(results: list[Result]) -> dict[int, float]:
    scores: dict[int, list[float]] = {}
    for result in results:
        scores.setdefault(result.task, []).append(result.score)
    return {task: fmean(each) for task, each in scores.items()}
