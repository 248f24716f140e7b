"""Reading Markdown as blocks: paragraphs, list items, code fences, headings and tables."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate

from markdown_it import MarkdownIt

from skillratchet.core.errors import UserError

FROZEN_MARK = re.compile(r"<!--\s*(/?)\s*(?:skillratchet:\s*)?frozen\s*-->", re.IGNORECASE)
_FRONT_MATTER = re.compile(
    r"\ufeff?(---|\+\+\+)[ \t]*(?:\r\n|\r|\n)(?:.*?[\r\n])??\1[ \t]*(?=[\r\n]|\Z)", re.DOTALL
)
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_LISTS = ("bullet_list_open", "ordered_list_open")
# Prompts wrap prose in tags such as <rules>, which must not turn it into one HTML block.
_PARSER = MarkdownIt("commonmark").enable("table").disable(["html_block", "inline"])


@dataclass(frozen=True)
class Block:
    """`text` is the file's characters from `start` to `end`, without the last line ending."""

    file: str
    start: int
    end: int
    text: str
    kind: str
    frozen: bool


def front_matter(text: str) -> str:
    """With its two fences."""
    found = _FRONT_MATTER.match(text)
    return found[0] if found else ""


def heading_depth(heading: Block) -> int:
    text = heading.text.strip()
    return len(text) - len(text.lstrip("#")) or (1 if text.endswith("=") else 2)


@lru_cache(maxsize=1024)
def read_blocks(file: str, text: str) -> tuple[Block, ...]:
    front = _FRONT_MATTER.match(text)
    offset = front.end() if front else int(text.startswith("\ufeff"))
    blocks = [Block(file, 0, offset, text[:offset], "front_matter", True)] if front else []
    starts = list(accumulate(map(len, _LINE.findall(text, offset)), initial=offset))
    spans = []
    for token in _PARSER.parse(text[offset:]):
        item = token.type == "list_item_open" and token.level == 1
        if token.map and (item or (token.level == 0 and token.type not in _LISTS)):
            start = starts[token.map[0]]
            end = start + len(text[start : starts[min(token.map[1], len(starts) - 1)]].rstrip())
            spans.append((start, end, token.type.removesuffix("_open")))
    frozen = _frozen_spans(file, text, [span[:2] for span in spans if span[2] == "fence"])
    for start, end, kind in spans:
        held = any(start < last and first < end for first, last in frozen)
        blocks.append(Block(file, start, end, text[start:end], kind, held))
    return tuple(blocks)


def _frozen_spans(file: str, text: str, fences: list[tuple[int, int]]) -> list[tuple[int, int]]:
    spans, opened = [], None
    for mark in FROZEN_MARK.finditer(text):
        quoted = text[mark.start() - 1 : mark.start()] == "`" == text[mark.end() : mark.end() + 1]
        if quoted or any(start <= mark.start() < end for start, end in fences):
            continue
        if bool(mark[1]) == (opened is None):
            raise _unpaired(file, text, mark)
        if opened is not None:
            spans.append((opened.start(), mark.end()))
        opened = None if opened else mark
    if opened is not None:
        raise _unpaired(file, text, opened)
    return spans


def _unpaired(file: str, text: str, mark: re.Match[str]) -> UserError:
    line = text.count("\n", 0, mark.start()) + 1
    return UserError(
        f"{file}, line {line}: {mark[0]} has no partner. "
        "A frozen section runs from <!-- frozen --> to <!-- /frozen -->."
    )
