"""Fingerprints that decide whether an old result may be reused."""

import functools
import hashlib
import inspect
import json
import os
import re
from types import CodeType
from typing import Any

_MEDIA_SAMPLE, _MIDDLE_SAMPLES = 1 << 20, 16
SCALARS = (str, int, float, bool)
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def digest(*parts: Any) -> str:
    return hashlib.sha256(_as_json(parts).encode()).hexdigest()[:32]


def media_digest(path: str) -> str:
    """A file's size and samples of it, since videos are too large to hash on every load."""
    if not os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, takes any string
        return path
    with open(path, "rb") as file:  # noqa: PTH123
        head = file.read(_MEDIA_SAMPLE)
        size = file.seek(0, os.SEEK_END)
        for place in range(1, _MIDDLE_SAMPLES + 1) if size > 2 * _MEDIA_SAMPLE else ():
            file.seek(size * place // (_MIDDLE_SAMPLES + 1))
            head += file.read(_MEDIA_SAMPLE // _MIDDLE_SAMPLES)
        file.seek(max(size - _MEDIA_SAMPLE, 0))
        return f"{size}:{hashlib.sha256(head + file.read()).hexdigest()}"


def source_digest(thing: Any) -> str:
    """Identify a function by its source, and any other object by that of its class."""
    if isinstance(thing, functools.partial):
        # A list or a client among its arguments is state, which changes as it runs.
        arguments = [*enumerate(thing.args), *sorted(thing.keywords.items())]
        fixed = [(name, value) for name, value in arguments if type(value) in SCALARS]
        return digest(source_digest(thing.func), fixed)
    thing = inspect.unwrap(thing)
    if not inspect.isroutine(thing):
        methods = inspect.getmembers(type(thing), inspect.isfunction)
        return digest(type(thing).__qualname__, [source_digest(each) for _, each in methods])
    try:
        # Two lambdas on one line have one source, and a prompt's functions have none.
        source = None if thing.__name__ == "<lambda>" else inspect.getsource(thing)
    except OSError, TypeError:
        source = None
    return digest(source or getattr(thing, "__code__", thing))


def name_of(thing: Any) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__))


def _describe(value: Any) -> Any:
    """A form that is the same in every process."""
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_consts, value.co_names, value.co_freevars]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return _ADDRESS.sub("", repr(value))


_as_json = json.JSONEncoder(default=_describe).encode
