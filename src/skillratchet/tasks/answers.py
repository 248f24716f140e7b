"""Finding the answer in what an agent wrote."""

import re
import unicodedata
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from string import ascii_lowercase

from skillratchet.core.text import without_thinking

_WRAPPERS = ("**", "**"), *(tuple(pair) for pair in ("**", "``", '""', "''", "$$", "()"))
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\u2212", "''\"\"-")
_MARKER = re.compile(
    r"\b(?:answer|option|choice|label)\b[*_ ]*(?::|=|is\b:?|would be\b)(?:\*\*)?|^####",
    re.IGNORECASE | re.MULTILINE,
)
_BOXED = re.compile(r"\\boxed\{(?:\\text\{)?((?:[^{}]|\{[^{}]*\})*)\}")
_LEADING_LETTER = re.compile(r"[\s*$`\"'(\[]*(?:option )?([a-z])(?:[*$`\"')\]:]|\.(?!\w)|\s-\s)")
_CAPITAL = re.compile(r"(?<![\w'.-])([A-Z])(?![\w'-]|\.\w)")
_ENGLISH_WORD = re.compile(r"(?:^|[.!?:\n]\s*)A (?!is\b|or\b|and\b|because\b)[a-z]|\bI [a-z]")
_NEGATED = re.compile(r"\b(?:not|isn't|never|rather than)\W+(?:an?\W+|option\W+)?$", re.IGNORECASE)
_NUMBER = re.compile(
    r"(?P<sign>(?<![\w)])-)?[$€£]?"
    r"(?P<digits>\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?:e(?P<power>[-+]?\d{1,3})\b)?(?:/(?P<under>[1-9]\d*))?"
)
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_LONGEST_NUMBER, _DEEPEST_WRAPPING = 1000, 4


@lru_cache(maxsize=1024)  # options and answers recur in every rollout
def normalise(text: str) -> str:
    """Ignore case, spacing, a closing full stop, and quotes or emphasis around the whole."""
    folded = unicodedata.normalize("NFKC", text).translate(_QUOTES).casefold()
    text = " ".join(folded.split())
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
    """What follows the last "Answer:" or the like, to the end of its line."""
    if boxed := _BOXED.findall(output):
        return str(boxed[-1])
    for marker in reversed(list(_MARKER.finditer(output))):
        if line := output[marker.end() :].strip().partition("\n")[0]:
            return line
    return None


def option_index(text: str, options: Sequence[str]) -> int | None:
    """The option that this text is, as a letter or in full. With no options, any letter is one."""
    text, names = normalise(text), [normalise(option) for option in options]
    letters = ascii_lowercase[: len(options) or None]
    if len(text) == 1 and text in letters and not (names and all(len(n) == 1 for n in names)):
        return letters.index(text)
    if text in names:
        return names.index(text)
    spaced = [name.replace("_", " ") for name in names]
    if text.replace("_", " ") in spaced:
        return spaced.index(text.replace("_", " "))
    if len(text) == 1 and text in letters and not any(name.isalpha() for name in names):
        return letters.index(text)
    return None


def read_choice(output: str, options: Sequence[str]) -> int | None:
    """The one option that the output picks. None if it picks none, or several."""
    output = without_thinking(output)
    parts = list(filter(None, [stated_answer(output), output]))
    last_line = output.rpartition("\n")[2]
    for part in (output, *parts[:-1]):
        if (index := option_index(part, options)) is not None:
            return index
    for part in parts:
        mentioned = _mentions(part, options)
        leading = _LEADING_LETTER.match(part.casefold())
        first = option_index(leading[1], options) if leading else None
        if len(mentioned) == 1 and first in (None, *mentioned):
            return mentioned.pop()
        if part is output and (index := option_index(last_line, options)) is not None:
            return index
        if leading and first is not None and not _goes_on_to_another(part, leading.end()):
            return first
        if mentioned:
            return None
    return None


def read_number(output: str) -> Fraction | None:
    """The first number of a stated answer, or else the last number."""
    output = without_thinking(output).translate(_QUOTES).replace("{,}", ",")
    output = _LATEX_FRACTION.sub(r"\1/\2", output)
    stated = (stated_answer(output) or "").rpartition("=")[2]
    found = _NUMBER.search(stated) or next(reversed(list(_NUMBER.finditer(output))), None)
    if found is None or len(found[0]) > _LONGEST_NUMBER:
        return None
    value = Fraction(f"{found['digits'].replace(',', '')}e{found['power'] or 0}")
    return value / int(found["under"] or 1) * (-1 if found["sign"] else 1)


def whole_phrase(phrase: str) -> re.Pattern[str]:
    """Matches "4" in "it is 4." and not in "42", "4.5" or "-4"."""
    before = r"(?<![A-Za-z0-9_])(?<!\d[.,])" + (r"(?<!\s-)(?<!^-)" if phrase[:1].isdigit() else "")
    return re.compile(rf"{before}{re.escape(phrase)}(?![A-Za-z0-9_]|[.,]\d)")


def _goes_on_to_another(text: str, position: int) -> bool:
    """True for "(A) or (B)", and for a list of all the options."""
    rest = text[position:]
    return bool(re.search(r"^\W*(?:or|and)?\W*[A-Z]\W*$|\n\W*[A-Z][.):]", rest))


def _mentions(text: str, options: Sequence[str]) -> set[int]:
    folded, named = normalise(text).replace("_", " "), set()
    names = [normalise(option).replace("_", " ") for option in options]
    for index in sorted(range(len(names)), key=lambda index: -len(names[index])):
        phrase = whole_phrase(names[index])
        if len(names[index]) > 1 or names[index].isdigit():
            if any(not _negated(folded, match.start()) for match in phrase.finditer(folded)):
                named.add(index)
            folded = phrase.sub(" ", folded)  # so that "top up" is not found in "top up failed"
    for option in filter(lambda option: len(option) > 1, options):
        text = text.replace(option, " ")  # the C in "vitamin C" is no letter
    words = {match.end() - 3 for match in _ENGLISH_WORD.finditer(text)}
    lettered = {
        option_index(match[1], options)
        for match in _CAPITAL.finditer(text)
        if match.start() not in words and not _negated(text, match.start())
    }
    return {index for index in lettered if index is not None} or named


def _negated(text: str, position: int) -> bool:
    return bool(_NEGATED.search(text[max(position - 30, 0) : position]))
