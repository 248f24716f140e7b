"""Choosing the shorter skill, on the diagnosis pool."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import accumulate

import numpy as np

from skillratchet.core.errors import BudgetSpent
from skillratchet.core.values import Skill
from skillratchet.evidence.signflip import Floats
from skillratchet.learning.audit.bench import Bench
from skillratchet.learning.audit.measures import BlockEffect
from skillratchet.learning.culprit import first_to_break
from skillratchet.learning.lab import On
from skillratchet.learning.pins import pin_breaker
from skillratchet.skills.blocks import Block, heading_depth, read_blocks
from skillratchet.skills.edits import is_removable, without

_MOST_CHECKED, _WITNESSES = 300, 8


class PruningBench(Bench):
    """A section that is emptied loses its heading too."""

    def _skill(self, on: On) -> Skill:
        gone = self._gone(on)
        return without(self.base, gone | _emptied_headings(self.base, gone))


async def shorter_skill(
    bench: PruningBench,
    effects: list[BlockEffect],
    steady: bool,
    margin: float,
    left: Callable[[], int],
) -> Skill:
    """Harmful blocks go, and so do the others that neither help nor save, while little is lost."""
    harmful = [index for index, each in enumerate(effects) if each.verdict == "harmful"]
    spare = [index for index, each in enumerate(effects) if each.verdict in ("idle", "unknown")]
    spare = [index for index in spare if not effects[index].saves]
    spare.sort(key=lambda index: effects[index].delta / _price(effects[index]))
    losses = accumulate(max(effects[index].delta, 0) for index in spare)
    spare = [index for index, loss in zip(spare, losses, strict=True) if loss <= margin / 2]
    with suppress(BudgetSpent):
        if len(harmful) > 1:
            harmful.sort(key=lambda index: effects[index].delta)
            harmful = await _those_that_add_up(bench, harmful, steady, left() // 2)
        while (needed := await pin_breaker(bench, [*harmful, *spare], steady)) is not None:
            (harmful if needed in harmful else spare).remove(needed)
        if spare:
            await _put_back_what_is_missed(bench, harmful, spare, steady, margin, left())
    return bench.skill(bench.fitting([*harmful, *spare]))


def _price(block: BlockEffect) -> float:
    """In tokens: its own, or more if it is shown to make the agent use more."""
    return max(block.tokens, block.costs["tokens"].low if "tokens" in block.costs else 0)


async def _those_that_add_up(
    bench: Bench, harmful: list[int], steady: bool, calls: int
) -> list[int]:
    """Of two blocks that contradict each other, each harms, and one must stay."""
    tasks = bench.rng.permutation(len(bench.tasks))[: min(calls // len(harmful), _MOST_CHECKED)]
    if not len(tasks):
        return harmful
    gone, best = harmful[:1], await _scores(bench, tasks, harmful[:1])
    for block in harmful[1:]:
        found = await _scores(bench, tasks, [*gone, block])
        if (best - found).mean() <= _chance(best - found, steady):
            gone, best = [*gone, block], found
    return gone


async def _scores(bench: Bench, tasks: np.ndarray, out: list[int]) -> Floats:
    return np.array(await bench.run([(task, bench.fitting(out)) for task in tasks.tolist()]))


def _chance(loss: Floats, steady: bool) -> float:
    return 0.0 if steady else float(1.5 * loss.std() / len(loss) ** 0.5)


async def _put_back_what_is_missed(
    bench: Bench, harmful: list[int], spare: list[int], steady: bool, margin: float, calls: int
) -> None:
    """Of two blocks that say the same, each is idle, and one must stay."""

    async def scores(tasks: np.ndarray, out: list[int]) -> Floats:
        return await _scores(bench, tasks, [*harmful, *out])

    async def holds(tasks: np.ndarray, least: float, out: list[int]) -> bool:
        return bool((await scores(tasks, out)).mean() > least)

    tasks = bench.rng.permutation(len(bench.tasks))[: min(calls // 3, _MOST_CHECKED)]
    if not len(tasks):
        return
    before = await scores(tasks, [])
    loss = before - await scores(tasks, spare)
    chance = _chance(loss, steady)
    while spare and loss.mean() > max(margin / 4, chance):
        hurt = np.flatnonzero(loss > 0)
        few = hurt[: 1 if steady else _WITNESSES]
        halfway = float((before[few] - loss[few] / 2).mean())
        spare.remove(await first_to_break(spare, partial(holds, tasks[few], halfway)))
        loss[hurt] = before[hurt] - await scores(tasks[hurt], spare)


def _emptied_headings(skill: Skill, gone: set[Block]) -> set[Block]:
    emptied = set()
    for name, text in skill.files.items():
        blocks = read_blocks(name, text)
        for start, heading in enumerate(blocks, 1):
            if heading.kind == "heading" and is_removable(skill, heading):
                ends = (
                    n for n in range(start, len(blocks)) if _depth(blocks[n]) <= _depth(heading)
                )
                section = [b for b in blocks[start : next(ends, None)] if b.kind != "heading"]
                emptied |= {heading} if section and gone.issuperset(section) else set()
    return emptied


def _depth(block: Block) -> float:
    return heading_depth(block) if block.kind == "heading" else np.inf
