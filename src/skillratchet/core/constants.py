"""The constants that a user's function reads, which tell `make_agent("a")` from `make_agent("b")`.

Only some say what the function is. Others, such as a key or an outage flag, change while it stays
the same, so only those named like a model's settings make an unfinished run start anew.
"""

import dis
import functools
import inspect
import re
from contextlib import suppress
from itertools import pairwise
from typing import Any

from skillratchet.core.identity import SCALARS, source_digest

_DEFINING = re.compile(r"(?<![a-z])(model|llm|engine|prompt|system|temperature)(_name|_id)?$", re.I)
_ASSIGNMENTS = ("STORE_DEREF", "STORE_GLOBAL", "STORE_ATTR")
_DEEPEST = 3


def defining(constants: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in constants.items() if _DEFINING.search(name)}


def constants_read(thing: Any, depth: int = _DEEPEST) -> dict[str, Any]:
    """From its closure, module, defaults and object, and the same for the helpers that it calls."""
    thing = thing.func if isinstance(thing, functools.partial) else thing
    owner = getattr(thing, "__self__", None) if inspect.isroutine(thing) else thing
    members = [each for kind in type(owner).__mro__ for each in vars(kind).values()]
    functions = list(filter(inspect.isfunction, [thing, *members]))
    visible = dict(getattr(owner, "__dict__", {}))
    for function in functions:
        visible |= _visible_to(function)
    steps = [s for f in functions if f.__name__ != "__init__" for s in dis.get_instructions(f)]
    # What it assigns to is its state.
    state = {step.argval for step in steps if step.opname in _ASSIGNMENTS}
    keys = {step.argval for step in steps if isinstance(step.argval, str)}
    keys -= {
        a.argval for a, b in pairwise(steps) if b.opname == "STORE_SUBSCR" and type(a.argval) is str
    }
    found = {}
    for name, value in sorted(item for item in visible.items() if item[0] not in state):
        if type(value) in SCALARS:
            found[name] = value
        elif type(value) is dict:
            read = sorted(keys & value.keys())
            found |= {f"{name}.{key}": value[key] for key in read if type(value[key]) is str}
        elif (
            depth
            and inspect.isfunction(value)
            and "site-packages" not in value.__code__.co_filename
        ):
            found[f"{name}()"] = source_digest(value)
            found |= {f"{name}.{key}": v for key, v in constants_read(value, depth - 1).items()}
    return found


def _visible_to(function: Any) -> dict[str, Any]:
    code, defaults = function.__code__, function.__defaults__ or ()
    names = code.co_varnames[code.co_argcount - len(defaults) : code.co_argcount]
    visible = dict(zip(names, defaults, strict=True)) | (function.__kwdefaults__ or {})
    with suppress(ValueError):  # a cell that is not filled yet
        scope = inspect.getclosurevars(function)
        visible |= {**scope.globals, **scope.nonlocals}
    return visible
