"""From cuts, described frames and speech to the tree. A parent's card costs no model call."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from skillratchet.core.text import excerpt
from skillratchet.video.tree import Cue, Node
from skillratchet.video.words import words_of

_SHORTEST_EVENT, _LONGEST_EVENT, _LONGEST_SCENE = 2.0, 30.0, 240.0  # seconds
_MOST_EVENTS, _TOPICS, _SHOWN, _LINE = 10, 8, 3, 120


@dataclass(frozen=True)
class Still:
    time: float
    image: str
    caption: str
    text: str


def grow(
    seconds: float, cuts: Sequence[tuple[float, float]], stills: list[Still], cues: list[Cue]
) -> list[Node]:
    grower = _Grower(stills, cues)
    edges = [0.0]
    for time in [*(time for time, _ in cuts if time <= seconds - _SHORTEST_EVENT), seconds]:
        if time - edges[-1] >= _SHORTEST_EVENT or time == seconds:
            edges += [*grower.splits(edges[-1], time), time]
    events = [grower.event(start, end) for start, end in pairwise(edges)]
    rarity = Counter(word for event in events for word in {*_words(event)})
    scenes = [_scene(members, rarity, len(events)) for members in _scenes(events, dict(cuts))]
    return [_named(scene, f"s{number}", "ef") for number, scene in enumerate(scenes, 1)]


class _Grower:
    def __init__(self, stills: list[Still], cues: list[Cue]) -> None:
        self._stills, self._cues = stills, cues
        self._still_times, self._cue_times = [s.time for s in stills], [c.start for c in cues]

    def splits(self, start: float, end: float) -> list[float]:
        """A long shot is parted where its picture changes, or else where a phrase begins."""
        parts, found = math.ceil((end - start) / _LONGEST_EVENT), []
        for even in (start + (end - start) * n / parts for n in range(1, parts)):
            near = [
                times[bisect_left(times, even - 5) : bisect_left(times, even + 5)]
                for times in (self._still_times, self._cue_times)
            ]
            found.append(min(near[0] or near[1] or [even], key=lambda time: abs(time - even)))
        return found

    def event(self, start: float, end: float) -> Node:
        first, last = (bisect_left(self._still_times, each) for each in (start, end))
        stills = self._stills[first:last] or [
            replace(s, time=start) for s in self._stills[:first][-1:]
        ]
        ends = [*(each.time for each in stills[1:]), end]
        frames = [
            Node(
                "",
                s.time,
                until,
                _card([s]),
                self._said(s.time, until),
                [],
                s.caption,
                s.text,
                s.image,
            )
            for s, until in zip(stills, ends, strict=False)
        ]
        said = self._said(start, end)
        return Node(
            "",
            start,
            end,
            _card(stills) or f"Said: {excerpt(said, _LINE)}" * bool(said),
            said,
            frames,
        )

    def _said(self, start: float, end: float) -> str:
        first, last = (bisect_left(self._cue_times, each) for each in (start, end))
        return " ".join(cue.text for cue in self._cues[first:last])


def _card(stills: Sequence[Still]) -> str:
    captions = list(dict.fromkeys(each.caption for each in stills if each.caption))[:_SHOWN]
    lines = dict.fromkeys(line for each in stills for line in each.text.split(" / ") if line)
    return " ".join([*captions, *[f"Text: {excerpt(' / '.join(lines), 3 * _LINE)}"] * bool(lines)])


def _scenes(events: list[Node], strengths: dict[float, float]) -> list[list[Node]]:
    """Parted at the strongest cut of the middle half, until each is small."""
    if len(events) <= _MOST_EVENTS and events[-1].end - events[0].start <= _LONGEST_SCENE:
        return [events]
    margin = max(len(events) // 4, 1)
    at = max(
        range(margin, len(events) - margin + 1),
        key=lambda n: (strengths.get(events[n].start, 0), -abs(2 * n - len(events))),
    )
    return _scenes(events[:at], strengths) + _scenes(events[at:], strengths)


def _scene(events: list[Node], rarity: Counter[str], total: int) -> Node:
    """Its card has its most telling words, and the captions that have most of them."""
    counts = Counter(word for event in events for word in _words(event))
    weights = {word: n * math.log(1 + total / rarity[word]) for word, n in counts.items()}
    topics = sorted(weights, key=lambda word: -weights[word])[:_TOPICS]
    captions = dict.fromkeys(f.caption for event in events for f in event.children if f.caption)
    best = sorted(captions, key=lambda each: -len({*words_of(each)} & {*topics}))[:2]
    card = " ".join(
        [*(excerpt(each, _LINE) for each in best), f"About: {', '.join(topics)}." * bool(topics)]
    )
    said = " ".join(event.subtitles for event in events if event.subtitles)
    return Node("", events[0].start, events[-1].end, card.strip(), said, events)


def _words(event: Node) -> list[str]:
    seen = dict.fromkeys(text for frame in event.children for text in (frame.caption, frame.text))
    return [word for word in words_of(" ".join([*seen, event.subtitles])) if len(word) > 2]


def _named(node: Node, name: str, letters: str) -> Node:
    numbered = enumerate(node.children, 1)
    children = [_named(child, f"{name}.{letters[0]}{n}", letters[1:]) for n, child in numbered]
    return replace(node, id=name, children=children)
