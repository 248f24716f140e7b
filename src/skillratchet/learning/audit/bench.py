"""The lab for an audit, where `on` names the blocks that are left out.

In an audit by section, each section is one such block.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

from skillratchet.core.values import Rollout, Skill
from skillratchet.evidence.costs import Usage
from skillratchet.learning.audit.parts import Part
from skillratchet.learning.lab import Lab, On, Result
from skillratchet.runner.runner import Runner
from skillratchet.skills.blocks import Block
from skillratchet.skills.edits import without
from skillratchet.workspace.pools import Groups

WHOLE: On = ()


def block_alpha(blocks: int) -> float:
    """The level of each end of an interval, so that all of them hold 95 times in 100."""
    return 0.025 / blocks


class Bench(Lab):
    """`usages` has one for each result."""

    def __init__(
        self, runner: Runner, groups: Groups, skill: Skill, parts: list[Part], seed: int
    ) -> None:
        super().__init__(runner, groups, skill, limit=0, seed=seed)
        self.blocks, self.usages = parts, list[Usage]()

    def fitting(self, strongest_first: Iterable[int]) -> On:
        return tuple(sorted(strongest_first))

    def keep(self, task: int, rollout: Rollout) -> None:
        self.usages.append(rollout.usage)

    def left_out(self, results: Sequence[Result]) -> NDArray[np.bool_]:
        """A row for each result, and a column for each block."""
        out = np.zeros((len(results), len(self.blocks)), dtype=bool)
        for row, result in enumerate(results):
            out[row, list(result.on)] = True
        return out

    def _gone(self, on: On) -> set[Block]:
        return {block for index in on for block in self.blocks[index].blocks}

    def _skill(self, on: On) -> Skill:
        return without(self.base, self._gone(on))
