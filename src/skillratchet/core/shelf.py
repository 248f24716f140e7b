"""Keeping a long run's traces out of memory, in a file that has no name and goes with them."""

import os
import weakref
from dataclasses import dataclass
from functools import cached_property
from tempfile import TemporaryFile
from typing import Any

IN_MEMORY = 16 << 20  # characters; most runs never pass this
_SHORT = 200


class Shelf:
    def __init__(self) -> None:
        self._kept = self._end = 0

    @cached_property
    def file(self) -> int:
        file = TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file.fileno()

    def put(self, text: str) -> Shelved | None:
        """None if the text is better kept in memory, or the disk has no room."""
        self._kept += len(text)
        if len(text) < _SHORT or self._kept < IN_MEMORY:
            return None
        data, start = text.encode(errors="surrogatepass"), self._end
        try:
            self._end += os.pwrite(self.file, data, start)
        except OSError:
            return None
        return Shelved(self, start, len(data)) if self._end == start + len(data) else None


@dataclass(frozen=True, slots=True)
class Shelved:
    shelf: Shelf
    start: int
    size: int

    def __str__(self) -> str:
        return os.pread(self.shelf.file, self.size, self.start).decode(errors="surrogatepass")

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)
