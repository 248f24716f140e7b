"""Reading the number that an output gives."""

import re
from fractions import Fraction

from skillratchet.core.text import without_thinking
from skillratchet.tasks.answers import stated_answer, with_plain_powers

_NUMBER = re.compile(
    r"(?P<sign>(?<![\w)])-)?[$€£]?(?:(?P<whole>\d+) (?=\d+/[1-9]))?"
    r"(?P<digits>\d{1,3}(?:,\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?:(?:e| ?(?:[x\u00d7*]|\\times|\\cdot) ?10\^\{?)(?P<tens>[-+]?\d{1,3})\b\}?"
    r"|\^\{?(?P<power>-?\d{1,2})\b\}?|/(?P<under>[1-9]\d*))?"
)
_UNIT_POWER = re.compile(r"(?<=[A-Za-z])\^\{?-?\d+\}?")  # as in m^2
_LATEX_FRACTION = re.compile(r"\\[dt]?frac\{(\d+)\}\{(\d+)\}")
_VULGAR_FRACTION = re.compile("(?<=\\d)(?=[\u00bc-\u00be\u2150-\u215e])")
_ONLY_A_PART = re.compile(r"(?:\\sqrt\{|sqrt\(|\u221a|\d or )$")
_GOES_ON = re.compile(r" ?(?:\\sqrt|\\pi|\u221a|\u03c0|\^|or \$?-?\d)")
_LONGEST = 200


def read_number(output: str) -> Fraction | None:
    """The first number of a stated answer, or else the last. None for "3 or 4" or a root."""
    text = with_plain_powers(_VULGAR_FRACTION.sub(" ", without_thinking(output)))
    text = _LATEX_FRACTION.sub(r" \1/\2", text.replace("{,}", ",").replace("\u2044", "/"))
    text = _UNIT_POWER.sub("", re.sub(r"-(?= \d+/) ", "-", text).replace("  ", " "))
    stated = (stated_answer(text) or "").rpartition("=")[2]
    found = _NUMBER.search(stated) or next(reversed(list(_NUMBER.finditer(text))), None)
    if found is None or len(found[0]) > _LONGEST:
        return None
    before = found.string[max(found.start() - 8, 0) : found.start()]
    if _ONLY_A_PART.search(before) or _GOES_ON.match(found.string, found.end()):
        return None
    value = Fraction(f"{found['digits'].replace(',', '')}e{found['tens'] or 0}")
    value = value ** int(found["power"] or 1) if value else value
    value = int(found["whole"] or 0) + value / int(found["under"] or 1)
    return -value if found["sign"] else value
