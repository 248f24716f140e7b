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
_DOTTED, _EITHER = re.compile(r"[1-9]\d{0,2}(\.\d{3})+"), re.compile(r"[1-9]\d{0,2},\d{3}")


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


class CostColumn:
    """In 1,125 the comma marks thousands or decimals. The column's other cells tell which."""

    def __init__(self, name: str) -> None:
        self._name, self._total = name, 0.0
        self._unsure: list[dict[str, float]] = []
        self._has_commas: set[bool] = set()  # of the cells that are clear: as the decimal mark

    def read(self, text: str, into: dict[str, float]) -> None:
        is_unsure = self._name != "tokens" and _EITHER.fullmatch(text.rstrip(" $"))  # not $1,125
        text = re.sub(r"[\s$']", "", text)
        if self._name == "tokens" and _DOTTED.fullmatch(text):  # nobody counts parts of a token
            text = text.replace(".", "")
        elif not is_unsure and _THOUSANDS.fullmatch(text):
            text = text.replace(",", "")
        elif _DOTTED.fullmatch(text.partition(",")[0]) and "," in text:
            text = text.replace(".", "")
        if (cost := read_number(text)) is None or cost < 0:
            return
        into[self._name], self._total = cost, self._total + cost
        if is_unsure:
            self._unsure.append(into)
        else:
            self._has_commas.add("," in text)

    def settle(self) -> float | None:
        """Its total, once all cells are read. With no hint, so large a cost is the less likely."""
        for usage in self._unsure if self._has_commas == {False} else ():
            self._total += 999 * usage[self._name]
            usage[self._name] = round(1000 * usage[self._name])
        return self._total if self._unsure or self._has_commas else None
