"""Finding the answer in what an agent wrote, and comparing it as text."""

import re
import unicodedata
from functools import lru_cache

from skillratchet.core.text import as_text, json_objects

_PLAIN_MARKS = str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-")
_WRAPPERS = ("**", "**"), *(tuple(pair) for pair in ("**", "``", '""', "''", "$$", "()"))
_DEEPEST_WRAPPING = 4
_SUPERSCRIPT = re.compile("[\u00b2\u00b3\u00b9\u2070-\u207b]+")
_FENCED = re.compile(r"\s*```(?:\w*\n)?(.*?)```\s*", re.DOTALL)
_MARKER = re.compile(
    r"(?:^|(?<=[.!?,] ))[\W_]{0,6}(?:(?:so|the|my|best|final|correct|right)[ ,]+){0,3}"
    r"(?:answer|label|choice)[*_ ]*[:=](?:\*\*(?=\s))?"
    r"|\banswer (?:is|would be)\b:?|\b(?:correct|best|right) (?:option|choice) is\b:?"
    r"|^####(?= *[-$\d])|\u7b54\u6848[\u662f\u4e3a:\uff1a]+",
    re.IGNORECASE | re.MULTILINE,
)
_BOXED = re.compile(r"\\boxed\{(?:\\text\{)?((?:[^{}]|\{[^{}]*\})*)\}")
_LETTER = r"[^\W\u0e00-\u0eff\u2e80-\ud7ff]"  # of a script that puts spaces between words


def with_plain_powers(text: str) -> str:
    """Unicode's own folding would make 10 squared into 102."""
    return unicodedata.normalize("NFKC", _SUPERSCRIPT.sub(r"^\g<0>", text)).translate(_PLAIN_MARKS)


@lru_cache(maxsize=1024)  # options and answers recur in every rollout
def normalise(text: str) -> str:
    """Ignore case, spacing, a closing full stop, and quotes, emphasis or a fence around it all."""
    text = fenced[1] if (fenced := _FENCED.fullmatch(text)) else text
    text = " ".join(with_plain_powers(text).casefold().split())
    for _ in range(_DEEPEST_WRAPPING):
        if text[-1:].isalnum():
            break
        text = text.rstrip(". ") or text
        for opening, closing in _WRAPPERS:
            inner = text[len(opening) : -len(closing)].strip()
            if inner and text.startswith(opening) and text.endswith(closing):
                text = text if opening in inner or closing in inner else inner
    return text


def stated_answer(output: str) -> str | None:
    """A box, a JSON field `answer`, or the rest of the line after the last "Answer:"."""
    if boxed := _BOXED.findall(output):
        return str(boxed[-1])
    for marker in reversed(list(_MARKER.finditer(output))):
        if line := output[marker.end() :].strip().partition("\n")[0]:
            return line.replace("**", "") if line.count("**") % 2 else line
    fields = [found["answer"] for found in json_objects(output) if "answer" in found]
    return as_text(fields[-1]) if fields else None


@lru_cache(maxsize=1024)
def whole_phrase(phrase: str) -> re.Pattern[str]:
    """Finds "4" in "it is 4." and not in "42", "4.5" or "-4"; nor "c" in "c++"."""
    before = rf"(?<!{_LETTER})(?<!\d[.,])" + r"(?<!\s-)(?<!^-)" * phrase[:1].isdigit()
    return re.compile(rf"{before}{re.escape(phrase)}(?!{_LETTER}|[.,]\d|\+\+|#)")
