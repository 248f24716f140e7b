"""Scores and costs as people write them."""

import math
import re
from functools import lru_cache

_WORDS = {
    **dict.fromkeys(("true", "yes", "y", "pass", "passed", "correct", "success", "c"), 1.0),
    **dict.fromkeys(("false", "no", "f", "fail", "failed", "incorrect", "wrong", "i", "n"), 0.0),
}
_EMPTY = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+(\.\d+)?")


@lru_cache(maxsize=1024)
def read_score(text: str, out_of: float) -> float | None:
    """NaN for text that is no score."""
    if (text := text.lower()) in _EMPTY:
        return None
    if text in _WORDS:
        return _WORDS[text]
    number = read_number(text.removesuffix("%"))
    return math.nan if number is None else number / (100 if text.endswith("%") else out_of)


def read_number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None


def read_cost(text: str) -> float | None:
    text = re.sub(r"[\s$]", "", text)
    return read_number(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)
