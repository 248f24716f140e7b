"""The lab for an audit, where `on` names the blocks that are left out."""

from skillratchet.core.values import Skill
from skillratchet.learning.lab import Lab, On
from skillratchet.runner.runner import Runner
from skillratchet.skills.blocks import Block
from skillratchet.skills.edits import is_removable, skill_blocks, without
from skillratchet.workspace.pools import Groups

WHOLE: On = ()


def audited_blocks(skill: Skill) -> list[Block]:
    """Headings and rules are layout. Frozen blocks may keep the agent safe, and never go out."""
    blocks = [block for block in skill_blocks(skill) if block.kind not in ("heading", "hr")]
    return [block for block in blocks if is_removable(skill, block)]


def block_alpha(blocks: int) -> float:
    """The level of each end of an interval, so that all of them hold 95 times in 100."""
    return 0.025 / blocks


class Bench(Lab):
    def __init__(self, runner: Runner, groups: Groups, skill: Skill, seed: int) -> None:
        super().__init__(runner, groups, skill, limit=0, seed=seed)
        self.blocks = audited_blocks(skill)

    def _skill(self, on: On) -> Skill:
        return without(self.base, {self.blocks[index] for index in on})
