"""The lab for an audit, where `on` names the blocks that are left out."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from skillratchet.core.values import Skill
from skillratchet.learning.lab import Lab, On, Result
from skillratchet.runner.runner import Runner
from skillratchet.skills.blocks import Block
from skillratchet.skills.edits import is_removable, skill_blocks, without
from skillratchet.workspace.pools import Groups

WHOLE: On = ()
_TAG_LINE = re.compile(r"^\s*<(/?)([\w-]+)[^<>\n]*(?<!/)>\s*$", re.MULTILINE)


def audited_blocks(skill: Skill) -> list[Block]:
    """Headings and rules are layout. Frozen blocks may keep the agent safe, and never go out."""
    blocks = [block for block in skill_blocks(skill) if block.kind not in ("heading", "hr")]
    return [block for block in blocks if is_removable(skill, block) and _is_balanced(block)]


def _is_balanced(block: Block) -> bool:
    """False for one that has only one end of a section such as <rules>."""
    marks = _TAG_LINE.findall(block.text) if block.kind != "fence" else []
    return all(marks.count(("/", name)) == marks.count(("", name)) for _, name in marks)


def block_alpha(blocks: int) -> float:
    """The level of each end of an interval, so that all of them hold 95 times in 100."""
    return 0.025 / blocks


class Bench(Lab):
    def __init__(self, runner: Runner, groups: Groups, skill: Skill, seed: int) -> None:
        super().__init__(runner, groups, skill, limit=0, seed=seed)
        self.blocks = audited_blocks(skill)

    def fitting(self, strongest_first: Iterable[int]) -> On:
        return tuple(sorted(strongest_first))

    def left_out(self, results: Sequence[Result]) -> NDArray[np.bool_]:
        """A row for each result, and a column for each block."""
        out = np.zeros((len(results), len(self.blocks)), dtype=bool)
        for row, result in enumerate(results):
            out[row, list(result.on)] = True
        return out

    def _skill(self, on: On) -> Skill:
        return without(self.base, {self.blocks[index] for index in on})
