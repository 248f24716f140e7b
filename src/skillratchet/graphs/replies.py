"""Reading an agent's verdict, note and files from its reply."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from skillratchet.core.text import as_text, json_objects, without_thinking

Verdict = Literal["pass", "fail"]
_WORDS: dict[str, Verdict] = {
    **dict.fromkeys(("pass", "passed", "success", "true"), "pass"),
    **dict.fromkeys(("fail", "failed", "failure", "false"), "fail"),
}
_OPENING = re.compile(r"""<file\s+name=["']?([^"'<>\n]{1,300})["']?\s*>\n?""")
_CLOSING = "</file>"
_FENCE = re.compile(r"^(`{3,})([^`\n]*)$", re.MULTILINE)
_NAME_ABOVE = re.compile(
    r"^[#*` ]*(?:file: ?[*` ]*)?([\w/-]{1,100}\.\w{1,8})[`*:\s]{0,9}\Z", re.I | re.M
)
_SAFE_NAME = re.compile(r"\w[\w .+-]{0,99}(/\w[\w .+-]{0,99}){0,8}")
# At the start of a line, or in capitals after a sentence: anywhere else it is being quoted.
_VERDICT = re.compile(
    r"(?:^[#*_` -]{0,9}(?i:(?:final )?verdict)|(?<=[.!] )[*_]{0,2}VERDICT)[*_` ]{0,4}"
    r"[:\n][^\w\"']{0,9}"
    r"(?i:(pass|fail|success)(?:ed|ure)?\b(?![*`]* ?(?:or|/) ?fail))[*_`.]*",
    re.MULTILINE,
)
# A small model may close its file only after its two last lines.
_LAST_LINES = re.compile(r"(?<=\n)(VERDICT: \w+\nNOTE: .*)[`\s]*\Z")
_PAIR = re.compile(r'\["?(\w+)"?, (".*")\]', re.DOTALL)  # a function's (verdict, note), as text
_NOTE = re.compile(r"\bnote[*_`]{0,2}:[*_`]{0,2}", re.IGNORECASE)


@dataclass(frozen=True)
class NodeReply:
    """`fenced` holds its code blocks, and `text` what it said before its verdict."""

    verdict: Verdict | None
    note: str
    text: str
    files: dict[str, str]
    fenced: list[Fenced]


class Fenced(NamedTuple):
    name: str | None  # if the line above it has nothing else
    content: str
    start: int
    end: int


def verdict_in(word: str) -> Verdict | None:
    return _WORDS.get(word.strip(" \n.*").lower())


def read_reply(reply: str) -> NodeReply:
    """Verdicts that disagree are none. A file whose name would leave the folder is dropped."""
    if (pair := _PAIR.fullmatch(reply)) and (verdict := verdict_in(pair[1])):
        note = next(json_objects(f'{{"note": {pair[2]}}}'), {}).get("note", "")
        return NodeReply(verdict, note, note, {}, [])
    rest, files = _without_files(reply.replace("\r\n", "\n"))
    fenced, outside = list(_fences(rest)), rest
    for each in fenced:
        outside = outside[: each.start] + " " * (each.end - each.start) + outside[each.end :]
    said = list(_VERDICT.finditer(outside))
    for found in [] if said else reversed(list(json_objects(rest))):
        if verdict := verdict_in(as_text(found.get("verdict", found.get("passed")))):
            if isinstance(given := found.get("files"), dict):
                files |= {name: as_text(content) for name, content in given.items()}
            note = as_text(found.get("note"))
            return NodeReply(verdict, note, as_text(found.get("answer")) or note, _safe(files), [])
    if not said and fenced and _VERDICT.match(fenced[-1].content):
        said = list(_VERDICT.finditer(rest, fenced.pop().start))
    if len({verdict_in(each[1]) for each in said}) != 1:
        return NodeReply(verdict_in(rest), rest.strip(), rest.strip(), _safe(files), fenced)
    text, after = rest[: said[0].start()].strip(), rest[said[0].end() :]
    note = _NOTE.split(after, maxsplit=1)[-1].strip("`\n ") or _NOTE.split(text)[-1].strip()
    return NodeReply(verdict_in(said[0][1]), note, text, _safe(files), fenced)


def fenced_files(reply: NodeReply, unnamed_too: bool) -> dict[str, str]:
    """Small models give a file as a code block, at best with its name above it."""
    blocks = [each for each in reply.fenced if each.name or unnamed_too]
    return _safe({b.name or f"block-{n}.txt": b.content for n, b in enumerate(blocks, 1)})


def _without_files(reply: str) -> tuple[str, dict[str, str]]:
    """A file ends at the last closing tag before the next one opens."""
    if reply.lstrip().startswith("<think") or "</think>" in reply.partition("<file ")[0]:
        thought, closed, said = reply.partition("</think>")
        reply = said if closed else without_thinking(thought)
    rest, *parts = _OPENING.split(reply)
    files = {}
    for name, part in zip(parts[::2], parts[1::2], strict=True):
        content, closed, after = part.rpartition(_CLOSING)
        is_all_it_says = part is parts[-1] and not (rest + after).strip("` \n")
        if is_all_it_says and (late := _LAST_LINES.search(content)):
            content, rest, after = content[: late.start()], "", late[1]
        if closed:
            whole = [
                each
                for each in _fences(content.strip())
                if each.end - each.start == len(content.strip())
            ]
            files[name.strip()] = whole[0].content if whole else content
        rest += after
    return rest, files


def _fences(text: str) -> Iterator[Fenced]:
    """The outermost. Models nest them without adding ticks, so Markdown runs to the last one."""
    marks, opened, depth = list(_FENCE.finditer(text)), None, 0
    for mark in marks:
        if opened is None:
            opened, depth = mark, 1
        elif len(mark[1]) >= len(opened[1]):
            depth += 1 if mark[2].strip() else -1
            is_prose = opened[2].strip() in ("md", "markdown") and mark is not marks[-1]
            if depth <= 0 and not (
                is_prose and not _VERDICT.search(text, mark.end(), marks[-1].end())
            ):
                named = _NAME_ABOVE.search(text[max(opened.start() - 200, 0) : opened.start()])
                content = text[opened.end() + 1 : mark.start()]
                yield Fenced(named[1] if named else None, content, opened.start(), mark.end())
                opened = None


def _safe(files: dict[str, str]) -> dict[str, str]:
    names = {name.removeprefix("./"): content for name, content in files.items()}
    return {name: content for name, content in names.items() if _SAFE_NAME.fullmatch(name)}
