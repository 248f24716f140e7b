"""Small things done to text in more than one package."""

import difflib
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from importlib.resources import files
from typing import Any

PLACEHOLDER = re.compile(r"\{\{\s*(\w[\w .-]*?)\s*\}\}")
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_PIECE = re.compile(r"\w+|[^\w\s]")
_THINKING = re.compile(r"<(think|thinking)>.*?(?:</\1>|\Z)", re.DOTALL)
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_KEY_RUN = re.compile(r"[A-Za-z0-9_+/=.-]{1,256}+(?![A-Za-z0-9_+/=.-])")
_LENIENT = json.JSONDecoder(strict=False)
_OBJECT_START = re.compile(r'\{\s*"')


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """A column's name without the differences of case and spacing that people introduce."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def placeholders(template: str) -> list[str]:
    return list(dict.fromkeys(column_key(name) for name in PLACEHOLDER.findall(template)))


@lru_cache(maxsize=256)
def skill_placeholders(text: str) -> list[str]:
    """Those in the prose or alone on a line. In a code sample, `{{ name }}` is the subject."""
    alone = [line for line in text.splitlines() if PLACEHOLDER.fullmatch(line.strip())]
    return placeholders("\n".join([_CODE.sub("", text), *alone])) if "{{" in text else []


def fill(template: str, values: Mapping[str, str]) -> str:
    """One pass, so that a value which looks like a placeholder stays text."""
    return PLACEHOLDER.sub(lambda match: values.get(column_key(match[1]), match[0]), template)


def packaged_prompt(package: str, name: str, /, **values: str) -> str:
    return fill((files(package) / f"{name}.md").read_text("utf-8"), values).strip()


def count_tokens(text: str) -> int:
    """An estimate that needs no tokenizer: words and marks, or a quarter of the bytes if more."""
    return max(len(_PIECE.findall(text)), math.ceil(len(text.encode(errors="replace")) / 4))


def keep_ends(text: str, tokens: int) -> str:
    """Cut the middle: a trace opens with the plan and closes with the mistake."""
    kept, half = text, len(text) // 2
    while half and (size := _tokens_against(kept, tokens)) > tokens:
        half = int(half * min(0.95, max(tokens, 0) / size))
        kept = f"{_head(text, half)}\n[... cut ...]\n{_head(text[::-1], half)[::-1]}"
    return kept


def as_text(value: Any) -> str:
    """The same text for a value whether it came from JSON, a spreadsheet or a function."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, bool | list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)


def without_thinking(text: str) -> str:
    """Drop reasoning, also when it was cut off or the template wrote its opening tag."""
    return _THINKING.sub("", text).rpartition("</think>")[2].strip()


def json_objects(text: str) -> Iterator[dict[str, Any]]:
    """The outermost complete JSON objects in a model's reply, fenced or not."""
    position = 0
    while start := _OBJECT_START.search(text, position):
        try:
            found, position = _LENIENT.raw_decode(text, start.start())
        except RecursionError:
            return
        except ValueError:
            position = start.end()
        else:
            yield found


def printable(text: str) -> str:
    """Text that cannot steer a terminal."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text.replace("\r\n", "\n"))


def excerpt(value: Any, width: int = 80) -> str:
    line = " ".join(as_text(value).split())
    return line if len(line) <= width else _head(line, width - 3) + "..."


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def points(fraction: float) -> str:
    """Never rounds a bound to zero, since its sign is the verdict."""
    if 0 < abs(fraction) < 0.0005:
        return "just above 0" if fraction > 0 else "just below 0"
    return f"{100 * fraction:+.1f}" if fraction else "0"


def dollars(usd: float) -> str:
    if 0 < usd < 0.00005:
        return "under $0.0001"
    return f"${usd:,.4f}" if 0 < usd < 0.1 else f"${usd:,.2f}"


def _tokens_against(text: str, limit: int) -> int:
    """Counting is slow, and a text far over the limit needs only a lower bound."""
    return len(text) // 4 if len(text) > 8 * max(limit, 1) else count_tokens(text)


def _head(text: str, length: int) -> str:
    """Cuts between words, since half a key could no longer be recognised and masked."""
    head = text[:length]
    return head[: -len(half[0])] if (half := _KEY_RUN.match(head[::-1])) else head


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """A sentence to follow another, or nothing."""
    close = difflib.get_close_matches(word.lower(), list(known), n=1)
    return f" Did you mean {close[0]}?" if close and close[0] != word else ""
