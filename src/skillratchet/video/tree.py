"""A video as a tree: scenes, their events, and their frames."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

FORMAT = 1
Source = Literal["shown", "text on screen", "said"]
_CLOCK = re.compile(r"(?<![\d:.])(?:(\d{1,2}):)?(\d{1,4}):([0-5]\d(?:\.\d+)?)(?![\d:])")


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    text: str


@dataclass(frozen=True)
class Node:
    """`card` describes it. Only a frame has a `caption`, a `text` on screen and an `image`."""

    id: str
    start: float
    end: float
    card: str
    subtitles: str
    children: list[Node] = field(default_factory=list)
    caption: str = ""
    text: str = ""
    image: str = ""

    def walk(self) -> Iterator[Node]:
        yield self
        for child in self.children:
            yield from child.walk()


@dataclass(frozen=True)
class Passage:
    """One thing that a search can find. `node` is its event."""

    time: float
    node: str
    source: Source
    text: str

    def __str__(self) -> str:
        return f"[{self.node} at {clock(self.time)}] {self.source}: {self.text}"


@dataclass(frozen=True)
class Tree:
    """`recipe` changes with the models and the subtitles that it was made from.

    `sight` names what saw its frames, and `subtitles` its file of those. `words` says whence the
    cues are.
    """

    format: int
    recipe: str
    sight: str
    subtitles: str | None
    words: str
    seconds: float
    embedder: str | None
    scenes: list[Node]
    cues: list[Cue]
    captions: int
    notes: list[str]

    @cached_property
    def nodes(self) -> dict[str, Node]:
        return {node.id: node for scene in self.scenes for node in scene.walk()}

    @cached_property
    def events(self) -> list[Node]:
        return [event for scene in self.scenes for event in scene.children]

    def event_at(self, time: float) -> Node:
        return self.events[max(bisect_right(self.events, time, key=lambda e: e.start) - 1, 0)]

    @cached_property
    def passages(self) -> list[Passage]:
        """In order of time. What stays on screen is there once."""
        found = [Passage(c.start, self.event_at(c.start).id, "said", c.text) for c in self.cues]
        before: dict[Source, str] = {}
        for event in self.events:
            for frame in event.children:
                now: dict[Source, str] = {"shown": frame.caption, "text on screen": frame.text}
                new = {source: text for source, text in now.items() if text != before.get(source)}
                found += [Passage(frame.start, event.id, *each) for each in new.items() if each[1]]
                before = now
        return sorted(found, key=lambda each: each.time)


def clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return (
        f"{minutes // 60}:{minutes % 60:02}:{rest:02}" if minutes >= 60 else f"{minutes}:{rest:02}"
    )


def times_in(text: str) -> list[float]:
    """Those written as 2:05 or 1:02:05."""
    return [3600 * int(h or 0) + 60 * int(m) + float(s) for h, m, s in _CLOCK.findall(text)]
