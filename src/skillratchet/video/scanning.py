"""One pass over the picture: its cuts, and the few frames that show something new.

Frames are compared as grids of cells. A cell that always moves, as a speaker's face does, is
restless, and says nothing new. A change in a calm cell, such as a line of text, does.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from statistics import median
from typing import Any

import numpy as np
from numpy.typing import NDArray

Thumb = NDArray[np.int16]
Cells = NDArray[np.float64]
PACE = 0.25  # seconds between the frames that are compared
_WIDTH, _HEIGHT, _CELL = 160, 90, 10
_STILL, _TEXT_CHANGE, _SAME, _CLEAR_CHANGE, _DARK = 3, 7, 10, 22, 12  # of 255
_CUT_SHARE, _FADE_SHARE, _MOVED_SHARE, _OBJECT_SHARE = 0.4, 0.6, 0.25, 0.02  # of the cells
_SHORTEST_SHOT, _SETTLING, _READ_GAP, _MOVING_GAP = 0.5, 1.0, 1.0, 4.0  # seconds
_SECONDS_A_CAPTION, _SAVED_CAPTIONS = 8.0, 3.0  # within a shot
_RESTLESS, _MEMORY, _REMEMBERED = 0.2, 0.06, 100


@dataclass(frozen=True)
class Sighting:
    """A frame that was kept. `described_by` is the time of the one whose caption it gets."""

    time: float
    described_by: float | None


@dataclass
class Scan:
    """`cuts` has each one's time, and how much of the picture changed."""

    cuts: list[tuple[float, float]] = field(default_factory=list)
    sightings: list[Sighting] = field(default_factory=list)
    seconds: float = 0.0
    damage: str = ""

    @cached_property
    def described(self) -> dict[float, None]:
        """The times of the frames that get a caption of their own."""
        return {each.time: None for each in self.sightings if each.described_by == each.time}


def scan_frames(frames: Iterable[tuple[float, Any]], save: Callable[[float, Any], None]) -> Scan:
    scanner = _Scanner(save)
    for time, frame in frames:
        small = frame.reformat(_WIDTH, _HEIGHT, "rgb24", interpolation="AREA").to_ndarray()
        scanner.see(_Seen(round(time, 3), frame, small.astype(np.int16)))
    scanner.end_shot()
    return scanner.scan


@dataclass(frozen=True)
class _Seen:
    time: float
    frame: Any
    thumb: Thumb


def _apart(one: Thumb, other: Thumb) -> Cells:
    red, green, blue = np.abs(one - other).transpose(2, 0, 1)
    most = np.maximum(np.maximum(red, green), blue)
    return np.asarray(most.reshape(-1, _CELL, _WIDTH // _CELL, _CELL).sum(axis=(1, 3)) / _CELL**2)


class _Scanner:
    def __init__(self, save: Callable[[float, Any], None]) -> None:
        self.scan, self._save = Scan(), save
        self._last: _Seen | None = None
        self._kept: _Seen | None = None
        self._levels = deque([0.0], maxlen=8)
        self._described = deque[tuple[float, Thumb]](maxlen=_REMEMBERED)
        self._credit = _SAVED_CAPTIONS
        self._begin_shot(0.0)

    def see(self, now: _Seen) -> None:
        last = self._last or now
        step = _apart(last.thumb, now.thumb)
        share, level = float((step > _CLEAR_CHANGE).mean()), float(step.mean())
        is_cut = share > _CUT_SHARE and level > 2 * median(self._levels)
        self._levels.append(level)
        self._credit = min(
            self._credit + (now.time - last.time) / _SECONDS_A_CAPTION, _SAVED_CAPTIONS
        )
        if is_cut:
            self.end_shot()
            self.scan.cuts.append((now.time, round(level, 1)))
            self._begin_shot(now.time)
        elif self._last:
            self._watch(now, step < _STILL)
        self._last = now

    def end_shot(self) -> None:
        last = self._last
        is_long = last and last.time - self._shot_began + PACE >= _SHORTEST_SHOT
        if last and self._kept is None and (is_long or not self.scan.sightings):
            self._keep(last, describe=True)

    def _begin_shot(self, time: float) -> None:
        self._shot_began, self._kept = time, None
        self._motion = np.zeros((_HEIGHT // _CELL, _WIDTH // _CELL))
        self._was_still = self._motion > 0

    def _watch(self, now: _Seen, still: NDArray[np.bool_]) -> None:
        self._motion += _MEMORY * (~still - self._motion)
        settled, self._was_still = still & self._was_still, still
        if self._kept is None:
            if settled.mean() > 0.9 or now.time - self._shot_began >= _SETTLING:
                self._keep(now, describe=True)
            return
        if (waited := now.time - self._kept.time) < _READ_GAP:
            return
        # Once all is at rest, even a restless cell's change is worth reading.
        calm = settled if settled.all() else settled & (self._motion < _RESTLESS)
        unread = _apart(self._kept.thumb, now.thumb)
        undescribed = _apart(self._captioned, now.thumb) > _CLEAR_CHANGE
        has_faded = (unread > _CLEAR_CHANGE)[settled].sum() > _FADE_SHARE * settled.size
        is_moved = waited >= _MOVING_GAP and (unread > _CLEAR_CHANGE).mean() > _MOVED_SHARE
        is_new = (undescribed & calm).mean() >= _OBJECT_SHARE or is_moved
        if has_faded:
            self.scan.cuts.append((now.time - 2 * PACE, round(float(unread.mean()), 1)))
        if describe := bool(is_new and self._credit >= 1):
            self._credit -= 1
        if describe or has_faded or is_moved or (unread > _TEXT_CHANGE)[calm].any():
            self._keep(now, describe or bool(has_faded))

    def _keep(self, seen: _Seen, describe: bool) -> None:
        self._kept, described_by = seen, None
        if describe:
            self._captioned = seen.thumb
        if seen.thumb.max() < _DARK:
            return
        if describe:
            same = (t for t, thumb in self._described if _apart(thumb, seen.thumb).max() < _SAME)
            if (described_by := next(same, seen.time)) == seen.time:
                self._described.appendleft((seen.time, seen.thumb))
        self._save(seen.time, seen.frame)
        self.scan.sightings.append(Sighting(seen.time, described_by))
