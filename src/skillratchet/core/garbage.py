"""Sparing work with many live objects from the cycle collector."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_YOUNG_OBJECTS = 50_000


@contextmanager
def fewer_collections() -> Iterator[None]:
    """Tasks, rows and calls in flight outlive the usual threshold, and are searched in vain."""
    usual = gc.get_threshold()
    if raised := 0 < usual[0] < _YOUNG_OBJECTS:
        gc.set_threshold(_YOUNG_OBJECTS, *usual[1:])
    try:
        yield
    finally:
        if raised:
            gc.set_threshold(*usual)
