"""Cutting sound into the stretches that a speech model takes. Silence costs nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from skillratchet.video.media import RATE

Samples = NDArray[np.float32]
_TICK = RATE // 10
_WINDOW, _EARLIEST_END, _PAUSE = 300, 220, 4  # in ticks
_SILENT, _EDGE = 0.002, 0.45


@dataclass(frozen=True)
class Stretch:
    """Up to 30 seconds, with long silences taken out. `times` has each tick's in the video."""

    samples: Samples
    times: list[float]

    def span(self, start: float, end: float) -> tuple[float, float]:
        """In the video, from seconds within the stretch.

        A model's times are rough, so a small part across a long silence is another phrase's.
        """
        first, last = (min(int(10 * each), len(self.times) - 1) for each in (start, end))
        leaps, edge = np.flatnonzero(np.diff(self.times) > 0.15).tolist(), _EDGE * (last - first)

        def is_stray(ticks: int, is_whole: bool) -> bool:
            return ticks <= min(2 * _PAUSE, edge) or (ticks <= edge and not is_whole)

        opens, closes = (any(abs(n - at) <= _PAUSE for n in [0, *leaps]) for at in (first, last))
        first = max([first, *(n + 1 for n in leaps if n >= first and is_stray(n - first, opens))])
        last = min([last, *(n for n in leaps if n < last and is_stray(last - n, closes))])
        return self.times[first], self.times[max(first, last)]


def stretches(sound: Iterable[Samples]) -> Iterator[Stretch]:
    """Each ends at its quietest late moment, so that no word is cut."""
    ticks: list[tuple[float, float, Samples]] = []  # loudness, time, samples
    quiet_for = _PAUSE
    for number, samples in enumerate(_ticks(sound)):
        loudness = float(samples.std())
        quiet_for = quiet_for + 1 if loudness < _SILENT else 0
        if quiet_for <= _PAUSE:
            ticks.append((loudness, number / 10, samples))
        if len(ticks) == _WINDOW:
            around = np.convolve([each[0] for each in ticks], np.ones(3), "same")
            end = _EARLIEST_END + int(around[_EARLIEST_END:-1].argmin())
            yield _joined(ticks[:end])
            ticks = ticks[end:]
    if any(each[0] >= _SILENT for each in ticks):
        yield _joined(ticks)


def _joined(ticks: list[tuple[float, float, Samples]]) -> Stretch:
    return Stretch(np.concatenate([each[2] for each in ticks]), [each[1] for each in ticks])


def _ticks(sound: Iterable[Samples]) -> Iterator[Samples]:
    rest = np.zeros(0, np.float32)
    for samples in sound:
        rest = np.concatenate([rest, samples])
        while len(rest) >= _TICK:
            yield rest[:_TICK]
            rest = rest[_TICK:]
