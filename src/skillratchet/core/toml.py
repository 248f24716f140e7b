"""Reading a TOML file of the user's."""

import tomllib
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.files import read_text

_MAX_BYTES = 1 << 20


def read_toml(path: Path) -> tuple[dict[str, Any], str]:
    """Its values, and its text."""
    text = read_text(path, limit=_MAX_BYTES)
    try:
        return tomllib.loads(text), text
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{path}: not valid TOML: {error}.") from error
