"""Notes and live progress, on stderr."""

import shutil
import sys
import time
from collections.abc import Callable

from skillratchet.core.text import printable

_LOG_SECONDS = 10.0


class StderrProgress:
    """A terminal gets one line that is redrawn; a log gets a line now and then."""

    def __init__(self, quiet: bool) -> None:
        self._quiet, self._live = quiet, sys.stderr.isatty()
        self._interval = 0.0 if self._live else _LOG_SECONDS
        self._due = time.monotonic() + self._interval
        self._drawn = False

    def note(self, message: str) -> None:
        self._write(printable(message) + "\n")

    def status(self, line: Callable[[], str]) -> None:
        if self._quiet or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + self._interval
        width = shutil.get_terminal_size().columns - 1
        self._write(line()[:width] if self._live else line() + "\n")

    def clear(self) -> None:
        self._write("")

    def _write(self, text: str) -> None:
        if self._quiet:
            return
        sys.stderr.write("\r\x1b[K" * self._drawn + text)
        sys.stderr.flush()
        self._drawn = bool(text) and not text.endswith("\n")
