"""Placing edits in a skill, and applying any set of them together."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from skillratchet.core.teaching import Edit
from skillratchet.core.text import PLACEHOLDER
from skillratchet.core.values import Skill
from skillratchet.skills.blocks import FROZEN_MARK, Block, read_blocks
from skillratchet.skills.imports import loads
from skillratchet.skills.layout import is_for_all

_TEMPLATE_TAG = re.compile(r"\{\{.*?\}\}|\{%.*?%\}")
# These are ordinary text too, so they count only in a skill that already uses them.
_MAYBE_PLACEHOLDER = re.compile(r"\$?\{[A-Za-z_]\w*\}|\$ARGUMENTS\b")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_NEWLINE = re.compile(r"\r\n|\r|\n")


class EditRefused(Exception):
    """The edit names no block, or would touch what edits may not."""


@dataclass(frozen=True)
class Splice:
    """An edit as characters to swap in one file of the skill that it was placed in."""

    file: str
    start: int
    end: int
    text: str

    def clashes(self, other: Splice) -> bool:
        overlap = self.file == other.file and self.start < other.end and other.start < self.end
        # Two removals side by side may both take the gap between their blocks.
        return (overlap and bool(self.text or other.text)) or self == other


def skill_blocks(skill: Skill) -> list[Block]:
    return [block for name, text in skill.files.items() for block in read_blocks(name, text)]


def same_text(one: str, other: str) -> bool:
    """Teachers quote a block with other spacing, or without its bullet."""
    return _bare(one) == _bare(other)


def place(skill: Skill, edit: Edit) -> Splice:
    """Where an edit goes in this skill. Raises EditRefused."""
    if edit.file is not None and edit.file not in skill.files:
        raise EditRefused("it names a file that the skill does not have")
    block = _target(skill, edit) if edit.target is not None else None
    file = block.file if block else edit.file or next(iter(skill.files))
    whole = skill.files[file]
    newline = found[0] if (found := _NEWLINE.search(whole)) else "\n"
    text = "" if edit.kind == "delete" else _NEWLINE.sub(newline, edit.text.strip())
    _check_text(skill, edit, text, block, file)
    if edit.kind == "add":
        splice = _insertion(file, whole, block, text, newline)
    elif block is None:
        raise EditRefused("it names no block")
    elif edit.kind == "replace":
        bullet = _BULLET.match(block.text) if block.kind == "list_item" else None
        prefix = bullet[0] if bullet and not _BULLET.match(text) else ""
        splice = Splice(file, block.start, block.end, prefix + text)
    else:
        splice = _removal(whole, block, block)
    edited = apply(skill, [splice])
    if _frozen(edited) != _frozen(skill):
        raise EditRefused("it touches front matter or a frozen section")
    if _imports(edited) != _imports(skill):
        raise EditRefused("it adds or drops an import of one of the skill's files")
    return splice


def apply(skill: Skill, splices: Iterable[Splice]) -> Skill:
    """Apply splices that do not clash. Insertions at one place keep their order."""
    files, changed_from = dict(skill.files), dict[str, int]()
    for splice in sorted(splices, key=lambda splice: (splice.start, splice.end))[::-1]:
        whole, end = files[splice.file], min(splice.end, changed_from.get(splice.file, splice.end))
        files[splice.file] = whole[: splice.start] + splice.text + whole[end:]
        changed_from[splice.file] = splice.start
    return Skill.of(files)


def is_removable(skill: Skill, block: Block) -> bool:
    return not block.frozen and not _tags(skill, block.text) and not loads(skill, block)


def without(skill: Skill, blocks: Collection[Block]) -> Skill:
    """The skill with these of its blocks taken out."""
    splices = []
    for name, whole in skill.files.items():
        spans: list[list[Block]] = []
        for block in (each for each in read_blocks(name, whole) if each in blocks):
            if spans and not whole[spans[-1][-1].end : block.start].strip():
                spans[-1].append(block)
            else:
                spans.append([block])
        splices += [_removal(whole, span[0], span[-1]) for span in spans]
    return apply(skill, splices)


def line_of(skill: Skill, block: Block) -> int:
    return len(_NEWLINE.findall(skill.files[block.file], 0, block.start)) + 1


def _bare(text: str) -> list[str]:
    bullet = _BULLET.match(text)
    return text[bullet.end() if bullet else 0 :].split()


def _frozen(skill: Skill) -> list[str]:
    return [block.text for block in skill_blocks(skill) if block.frozen]


def _imports(skill: Skill) -> list[tuple[str, str]]:
    blocks = skill_blocks(skill) if len(skill.files) > 1 else []
    return [(block.file, name) for block in blocks for name in loads(skill, block)]


def _target(skill: Skill, edit: Edit) -> Block:
    matches = [
        block
        for block in skill_blocks(skill)
        if edit.file in (None, block.file) and same_text(block.text, edit.target or "")
    ]
    if len(matches) != 1:
        raise EditRefused(f"it names {'several blocks' if matches else 'no block'}")
    if matches[0].frozen and edit.kind != "add":
        raise EditRefused("it touches front matter or a frozen section")
    return matches[0]


def _check_text(skill: Skill, edit: Edit, text: str, block: Block | None, file: str) -> None:
    if edit.kind != "delete":
        if not text or re.search(r"[\x00\ud800-\udfff]", text):
            raise EditRefused("it is empty or not text")
        if FROZEN_MARK.search(text):
            raise EditRefused("it touches front matter or a frozen section")
        if read_blocks("", f"{text}\n\nend")[-1].text != "end" or read_blocks("", text)[0].frozen:
            raise EditRefused("it leaves a code fence open, or adds front matter")
        read_with_it = (b for b in skill_blocks(skill) if b.file == file or is_for_all(b.file))
        if any(same_text(text, each.text) for each in read_with_it):
            raise EditRefused("the skill says that already")
    if _tags(skill, text) != _tags(skill, block.text if block and edit.kind != "add" else ""):
        raise EditRefused("it touches a placeholder")


def _tags(skill: Skill, part: str) -> Counter[str]:
    maybe = [tag for tag in _MAYBE_PLACEHOLDER.findall(part) if tag in skill.text]
    return Counter(_TEMPLATE_TAG.findall(part) + maybe)


def _insertion(file: str, whole: str, after: Block | None, text: str, newline: str) -> Splice:
    blocks = read_blocks(file, whole)
    after = after or _last_instruction(blocks)
    if after is None:
        at = blocks[0].start if blocks else len(whole)
        return Splice(file, at, at, text + newline * 2)
    in_list = after.kind == "list_item" and _BULLET.match(text)
    gap = newline if in_list else newline * 2
    follows = next((block for block in blocks if block.start > after.end), None)
    # A paragraph directly above the next block would swallow it.
    crowded = follows and not in_list and whole.count(newline, after.end, follows.start) < 2
    return Splice(file, after.end, after.end, gap + text + (newline if crowded else ""))


def _last_instruction(blocks: tuple[Block, ...]) -> Block | None:
    """The last block, or the last before a template's closing part ("Q: {{q}}", then "A:")."""

    def templated(block: Block) -> bool:
        tagged = PLACEHOLDER.search(block.text) or _MAYBE_PLACEHOLDER.search(block.text)
        return bool(tagged) and block.kind == "paragraph" and not block.frozen

    end = len(blocks)
    if end > 1 and templated(blocks[-2]) and len(blocks[-1].text) < 40 and not blocks[-1].frozen:
        end -= 1
    while end and templated(blocks[end - 1]):
        end -= 1
    return blocks[end - 1] if end else None


def _removal(whole: str, first: Block, last: Block) -> Splice:
    """Take the blocks with the smaller of the gaps around them, so their neighbours stay apart."""
    blocks = read_blocks(first.file, whole)
    above, below = blocks.index(first) - 1, blocks.index(last) + 1
    before = whole[blocks[above].end : first.start] if above >= 0 else None
    after = whole[last.end : blocks[below].start] if below < len(blocks) else None
    if before is not None and not before.strip() and (after is None or len(before) <= len(after)):
        return Splice(first.file, first.start - len(before), last.end, "")
    gap = len(after) if after is not None and not after.strip() else 0
    return Splice(first.file, first.start, last.end + gap, "")
