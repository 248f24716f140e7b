"""An audited skill in reading order, each stretch beside its effect."""

from collections import Counter
from dataclasses import dataclass

from skillratchet.core.text import count
from skillratchet.core.values import Skill
from skillratchet.learning.audit.job import AuditResult
from skillratchet.learning.audit.measures import BlockEffect
from skillratchet.learning.audit.parts import single_blocks
from skillratchet.skills.edits import line_of, skill_blocks


@dataclass(frozen=True)
class Stretch:
    """With no `effect` it was never left out. Only a section's first has the `figures`."""

    file: str
    line: int
    text: str
    kind: str
    frozen: bool
    effect: BlockEffect | None
    figures: bool


def stretches(skill: Skill, result: AuditResult) -> list[Stretch]:
    audited = {part.blocks[0] for part in single_blocks(skill)}
    starts = {(each.file, each.line): each for each in result.blocks}
    found, effect = [], None
    for block in skill_blocks(skill):
        line = line_of(skill, block)
        effect = (own := starts.get((block.file, line))) or effect
        its = effect if own or block in audited else None
        found.append(
            Stretch(block.file, line, block.text, block.kind, block.frozen, its, own is not None)
        )
    return found


def audit_headline(result: AuditResult) -> str:
    tally = Counter[str](each.verdict for each in result.blocks)
    kinds = [f"{tally[v]:,} {v}" for v in ("helpful", "harmful", "idle", "unknown") if tally[v]]
    return f"{result.base} has {count(len(result.blocks), result.by)}: {', '.join(kinds)}."
