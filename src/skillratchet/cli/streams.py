"""stdout and stderr, whatever is at their other end."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any

from skillratchet.core.errors import UserError

_STDOUT, _STDERR = 1, 2


class _Outlet(io.FileIO):
    """A reader that leaves, as `head` does, must not end a paid run or change its exit code."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            _discard(self.fileno())
            if self.fileno() == _STDOUT and not isinstance(error, BrokenPipeError):
                raise UserError(f"The output cannot be written ({error.strerror}).") from error
            return len(data)


def open_streams() -> None:
    sys.stdout, sys.stderr = _opened(_STDOUT, sys.stdout), _opened(_STDERR, sys.stderr)


@contextmanager
def stdout_to_stderr() -> Iterator[None]:
    """Whatever the user's code and its children print must not get into our output."""
    stdout = os.dup(_STDOUT)
    os.dup2(_STDERR, _STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, _STDOUT)
        os.close(stdout)


def _opened(number: int, given: Any) -> io.TextIOWrapper:
    if given is None:  # closed from the start, so the journal could be opened under its number
        _discard(number)
    return io.TextIOWrapper(
        io.BufferedWriter(_Outlet(number, "w", closefd=False)),
        encoding=given.encoding if given else "utf-8",
        errors="backslashreplace",
        line_buffering=True,
    )


def _discard(number: int) -> None:
    if (nowhere := os.open(os.devnull, os.O_WRONLY)) != number:
        os.dup2(nowhere, number)
        os.close(nowhere)
    os.set_inheritable(number, True)
