"""Reading an agent's verdict, note and files from its reply."""

import re
from dataclasses import dataclass
from typing import Literal

from skillratchet.core.text import as_text, json_objects, without_thinking

Verdict = Literal["pass", "fail"]
_WORDS: dict[str, Verdict] = {
    **dict.fromkeys(("pass", "passed", "success", "true"), "pass"),
    **dict.fromkeys(("fail", "failed", "failure", "false"), "fail"),
}
_FILE = re.compile(r"""<file\s+name=["']?([^"'<>\n]+)["']?\s*>\n?(.*?)</file>""", re.DOTALL)
_FENCE = re.compile(r"^(`{3,})[^`\n]*\n(.*?)^\1[ \t]*$", re.DOTALL | re.MULTILINE)
_NAME_ABOVE = re.compile(r"([\w/-]{1,100}\.\w{1,8})[`*:\s]{0,9}\Z")
_SAFE_NAME = re.compile(r"\w[\w .+-]{0,99}(/\w[\w .+-]{0,99}){0,8}")
_VERDICT = re.compile(
    r"\bverdict[*_`\s]{0,4}[:\n][*_`\s]{0,6}(\w+)\b(?![*`]* ?(?:or|/) ?fail)[*_`.]*", re.I
)
_NOTE = re.compile(r"\bnote[*_`]{0,2}:[*_`]{0,2}", re.IGNORECASE)


@dataclass(frozen=True)
class NodeReply:
    """`text` is what it said besides its files, verdict and note."""

    verdict: Verdict | None
    note: str
    files: dict[str, str]
    text: str


def verdict_in(word: str) -> Verdict | None:
    return _WORDS.get(word.strip(" \n.*").lower())


def read_reply(reply: str) -> NodeReply:
    """A verdict inside a file is none. A file whose name would leave the folder is dropped."""
    reply = without_thinking(reply).replace("\r\n", "\n")
    ends = reply.rfind("</file>") + len("</file>")
    tagged = _FILE.findall(reply, 0, ends)
    files = {name.strip(): _unfenced(content) for name, content in tagged}
    rest = _FILE.sub("", reply[:ends]) + reply[ends:]
    outside = _FENCE.sub(lambda fence: " " * len(fence[0]), rest)
    said = [each for text in (outside, rest) for each in _verdicts(text)[-1:]]
    for found in [] if _verdicts(outside) else reversed(list(json_objects(rest))):
        if verdict := verdict_in(as_text(found.get("verdict"))):
            if isinstance(given := found.get("files"), dict):
                files |= {name: as_text(content) for name, content in given.items()}
            note = as_text(found.get("note"))
            return NodeReply(verdict, note, _safe(files), as_text(found.get("answer")) or note)
    files = files or _fenced_files(rest)
    if not said:
        return NodeReply(verdict_in(rest), rest.strip(), _safe(files), rest.strip())
    text, after = rest[: said[0].start()].rstrip("#*_ \n").lstrip(), rest[said[0].end() :]
    note = _NOTE.split(after, maxsplit=1)[-1].strip() or _NOTE.split(text)[-1].strip()
    return NodeReply(verdict_in(said[0][1]), note, _safe(files), text)


def _verdicts(text: str) -> list[re.Match[str]]:
    return [each for each in _VERDICT.finditer(text) if verdict_in(each[1])]


def _fenced_files(text: str) -> dict[str, str]:
    """Small models use a code fence, at best with the file's name above it."""
    files = {}
    for number, fence in enumerate(_FENCE.finditer(text), 1):
        named = _NAME_ABOVE.search(text, max(fence.start() - 120, 0), fence.start())
        if not _VERDICT.match(fence[2].strip()):
            files[named[1] if named else f"block-{number}.txt"] = fence[2]
    return files


def _unfenced(content: str) -> str:
    fence = _FENCE.match(content.strip())
    return fence[2] if fence and fence.end() == len(content.strip()) else content


def _safe(files: dict[str, str]) -> dict[str, str]:
    names = {name.removeprefix("./"): content for name, content in files.items()}
    return {name: content for name, content in names.items() if _SAFE_NAME.fullmatch(name)}
