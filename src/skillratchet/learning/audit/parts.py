"""What an audit leaves out as one: a block, or a section of them."""

import re
from dataclasses import dataclass
from itertools import pairwise

from skillratchet.core.text import count_tokens
from skillratchet.core.values import Skill
from skillratchet.skills.blocks import Block, heading_depth
from skillratchet.skills.edits import is_removable, skill_blocks

_TAG_LINE = re.compile(r"^\s*<(/?)([\w-]+)[^<>\n]*(?<!/)>\s*$", re.MULTILINE)
_NEW_FILE, _NO_HEADING = 0, 7  # as depths of a heading


@dataclass(frozen=True)
class Part:
    """`depth` is that of the highest heading since the part before it."""

    blocks: tuple[Block, ...]
    section: str
    depth: int

    @property
    def text(self) -> str:
        return "\n\n".join(block.text for block in self.blocks)


def single_blocks(skill: Skill) -> list[Part]:
    """Headings and rules are layout. Frozen blocks may keep the agent safe, and never go out."""
    parts, file, section, depth = [], None, "", _NEW_FILE
    for block in skill_blocks(skill):
        if block.file != file:
            file, section, depth = block.file, "", _NEW_FILE
        if block.kind == "heading":
            section = block.text.splitlines()[0].strip("# \t")
            depth = min(depth, heading_depth(block))
        elif block.kind != "hr" and is_removable(skill, block) and _is_balanced(block):
            parts.append(Part((block,), section, depth))
            depth = _NO_HEADING
    return parts


def sections(skill: Skill, most: int) -> list[Part]:
    """Small neighbours join, the deepest first. Text with no headings is cut evenly."""
    parts = single_blocks(skill)
    most = min(most, found) if (found := sum(p.depth < _NO_HEADING for p in parts)) > 1 else most
    sizes = [count_tokens(part.text) for part in parts]
    while len(parts) > most:
        ranks = [
            (-part.depth, sum(pair)) for part, pair in zip(parts[1:], pairwise(sizes), strict=True)
        ]
        first, second = parts[(at := ranks.index(min(ranks))) : at + 2]
        parts[at : at + 2] = [Part(first.blocks + second.blocks, first.section, first.depth)]
        sizes[at : at + 2] = [sizes[at] + sizes[at + 1]]
    return parts


def audited_parts(skill: Skill, most_sections: int | None) -> list[Part]:
    return single_blocks(skill) if most_sections is None else sections(skill, most_sections)


def _is_balanced(block: Block) -> bool:
    """False for one that has only one end of a section such as <rules>."""
    marks = _TAG_LINE.findall(block.text) if block.kind != "fence" else []
    return all(marks.count(("/", name)) == marks.count(("", name)) for _, name in marks)
