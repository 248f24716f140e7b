"""Keeping keys out of everything that is stored or shown."""

import os
import re
from typing import Any

MASK = "[redacted]"
_SECRET_NAME = re.compile(r"(^|_)((API)?KEY|TOKEN|SECRET|PASSWORD|PASSWD)(_\d+)?$", re.IGNORECASE)
_KEY_SHAPE = re.compile(
    r"\b(?:sk-[\w-]{20,}|AIza[\w-]{30,}|hf_[A-Za-z0-9]{30,}|gh[pousr]_[A-Za-z0-9]{30,})"
    r"|(?<=Bearer )(?=[\w.~+/-]*\d)[\w.~+/-]{20,}"
    r"|(?<=://)[^\s/:@]+:[^\s/@]+(?=@)"
)
# Many times quicker to rule out than the shapes themselves.
_KEY_HINTS = ("sk-", "AIza", "hf_", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "Bearer ", "://")
_SHORTEST = 8  # shorter values, such as "true" or "ollama", are ordinary words too
_NO_TEXT = frozenset({int, float, bool, type(None)})
_named: set[str] = set()
_of_workers: list[str] = []


def treat_as_secret(variable: str) -> None:
    """For a key whose variable is not named like one."""
    _named.add(variable)


def also_secret(values: list[str]) -> None:
    """For the keys of another process."""
    _of_workers.extend(value for value in values if value not in _of_workers)


def is_secret_name(variable: str) -> bool:
    return variable in _named or bool(_SECRET_NAME.search(variable))


class Redactor:
    """Masks the environment's secrets as they are now, and text shaped like a known key."""

    def __init__(self) -> None:
        self._secrets = {
            value.strip(): name
            for name, value in sorted(os.environ.items(), key=lambda item: -len(item[1]))
            if is_secret_name(name) and len(value.strip()) >= _SHORTEST
        }

    def variable_in(self, text: str) -> str | None:
        return next((name for value, name in self._secrets.items() if value in text), None)

    def quoted_in(self, data: bytes) -> list[str]:
        return [value for value in self._secrets if os.fsencode(value) in data]

    def __call__(self, value: Any) -> Any:
        """The same JSON value, with every string in it masked."""
        if isinstance(value, str):
            if len(value) < _SHORTEST:
                return value
            for secret in (*self._secrets, *_of_workers):
                value = value.replace(secret, MASK)
            is_hinted = any(map(value.__contains__, _KEY_HINTS))
            return _KEY_SHAPE.sub(MASK, value) if is_hinted else value
        if isinstance(value, dict):
            return {k: item if type(item) in _NO_TEXT else self(item) for k, item in value.items()}
        if isinstance(value, list | tuple):
            return [self(item) for item in value]
        return value
