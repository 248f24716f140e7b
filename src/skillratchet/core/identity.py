"""Fingerprints that decide whether an old result may be reused."""

import dis
import functools
import hashlib
import inspect
import json
import os
import re
from contextlib import suppress
from types import CodeType
from typing import Any

_MEDIA_SAMPLE = 1 << 20
_ASSIGNMENTS = ("STORE_DEREF", "STORE_GLOBAL", "STORE_ATTR")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")


def digest(*parts: Any) -> str:
    text = json.dumps(parts, default=_describe)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def media_digest(path: str) -> str:
    """A file's size and both its ends, since videos are too large to hash on every load."""
    if not os.path.isfile(path):  # noqa: PTH113 - unlike Path.is_file, takes any string
        return path
    with open(path, "rb") as file:  # noqa: PTH123
        head = file.read(_MEDIA_SAMPLE)
        size = file.seek(0, os.SEEK_END)
        file.seek(max(size - _MEDIA_SAMPLE, 0))
        return f"{size}:{hashlib.sha256(head + file.read()).hexdigest()}"


def source_digest(thing: Any) -> str:
    """Identify a function by its source, and any other object by that of its class."""
    if isinstance(thing, functools.partial):
        return digest(source_digest(thing.func), thing.args, thing.keywords)
    thing = inspect.unwrap(thing)
    if not inspect.isroutine(thing):
        methods = inspect.getmembers(type(thing), inspect.isfunction)
        return digest(type(thing).__qualname__, [source_digest(each) for _, each in methods])
    try:
        # Two lambdas on one line have one source, and a prompt's functions have none.
        source = None if thing.__name__ == "<lambda>" else inspect.getsource(thing)
    except (OSError, TypeError):
        source = None
    return digest(source or getattr(thing, "__code__", thing))


def constants_read(thing: Any) -> dict[str, Any]:
    """The text and numbers that a function reads from its closure, module or object.

    They tell `make_agent("small")` from `make_agent("large")`. What it assigns to is state.
    """
    thing = inspect.unwrap(thing.func if isinstance(thing, functools.partial) else thing)
    owner = getattr(thing, "__self__", None) if inspect.isroutine(thing) else thing
    functions = [thing] if owner is None else list(vars(type(owner)).values())
    found, assigned = dict(getattr(owner, "__dict__", {})), set()
    for function in filter(inspect.isfunction, functions):
        with suppress(ValueError):  # a cell that is not filled yet
            scope = inspect.getclosurevars(function)
            found |= {**scope.globals, **scope.nonlocals}
        found |= {f"{function.__name__} {n}": v for n, v in enumerate(function.__defaults__ or ())}
        if function.__name__ != "__init__":
            steps = dis.get_instructions(function)
            assigned |= {step.argval for step in steps if step.opname in _ASSIGNMENTS}
    return {
        name: value
        for name, value in sorted(found.items())
        if type(value) in (str, int, float) and name not in assigned
    }


def name_of(thing: Any) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__))


def _describe(value: Any) -> Any:
    """A form that is the same in every process."""
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_consts, value.co_names, value.co_freevars]
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return _ADDRESS.sub("", repr(value))
