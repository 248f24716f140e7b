"""Reading a TOML file of the user's."""

import re
import tomllib
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.files import read_text

_MAX_BYTES, _MOST_PARTS = 1 << 20, 100
# The parser's memory grows with the square of a key's parts.
_LONG_KEY = re.compile(
    rf"""(?<![\w.-])(?:(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+') *\. *){{{_MOST_PARTS}}}"""
)


def read_toml(path: Path) -> tuple[dict[str, Any], str]:
    """Its values, and its text."""
    text = read_text(path, limit=_MAX_BYTES)
    if _LONG_KEY.search(text):
        raise UserError(f"{path}: a key is nested past the limit of {_MOST_PARTS} levels.")
    try:
        return tomllib.loads(text), text
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path}: not valid TOML: {error}.") from error
