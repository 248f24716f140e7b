"""One rollout's way through a video: what its tools show, and what it has seen."""

import asyncio
import json
import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, get_args

from skillratchet.core.chat import Message, Request
from skillratchet.core.errors import OperationalError, UserError
from skillratchet.core.files import write_whole
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.text import as_text, excerpt, keep_ends, without_thinking
from skillratchet.video.media import Media
from skillratchet.video.search import By, Finder
from skillratchet.video.tree import Node, Passage, clock, times_in
from skillratchet.video.words import stems_of

_TEXT, _TIMES = {"type": "string"}, {"type": "array", "items": {"type": "string"}}
PARAMETERS: dict[str, dict[str, Any]] = {
    "search": {"query": _TEXT, "by": {"type": "string", "enum": list(get_args(By))}},
    "view": {"node": _TEXT},
    "look": {"times": _TIMES, "question": _TEXT},
    "read_skill": {"name": _TEXT},
    "submit": {"answer": _TEXT, "times": _TIMES},
}
MOST_FRAMES, _VIEW_TOKENS, _LINE = 4, 1200, 300


@dataclass(frozen=True)
class Evidence:
    """`cited` is false if the agent gave no time, and this is the best of what it saw."""

    time: float
    timestamp: str
    node: str
    text: str
    cited: bool = True


@dataclass
class Viewing:
    finder: Finder
    vision: Model | None
    skills: Mapping[str, str]
    meter: Meter
    seen: dict[Passage, None] = field(default_factory=dict)
    frames: list[float] = field(default_factory=list)

    async def use(self, tool: str, given: Mapping[str, Any]) -> str:
        texts = {name: as_text(given.get(name)).strip() for name in PARAMETERS[tool]}
        if tool == "search":
            return await self.search(texts["query"], texts["by"])
        if tool == "look":
            return await self.look(self.times(given.get("times")), texts["question"])
        if tool == "view":
            return self.view(texts["node"])
        return self.skills.get(texts["name"], f"The skills are: {', '.join(self.skills)}.")

    async def search(self, query: str, by: str = "") -> str:
        how: Any = by if by in get_args(By) else "both"
        found = await asyncio.to_thread(self.finder.search, query, how)
        return self._show(found) or "Nothing matches. Try other words, or view the scenes."

    def view(self, name: str) -> str:
        tree = self.finder.tree
        timed = [tree.event_at(time) for time in times_in(name)]
        if (node := tree.nodes.get(name.lower().strip("[]")) or next(iter(timed), None)) is None:
            width = max(4 * _VIEW_TOKENS // len(tree.scenes), 60)
            return "\n".join(_card(scene, width) for scene in tree.scenes)
        if node in tree.scenes:
            return "\n".join(_card(event, _LINE) for event in node.children)
        inside = [each for each in tree.passages if node.start <= each.time < node.end]
        return keep_ends(f"{_card(node, _LINE)}\n{self._show(inside)}", _VIEW_TOKENS).strip()

    async def look(self, times: list[float], question: str) -> str:
        if not (self.vision and times):
            return (
                f"Give up to {MOST_FRAMES} times, from 0:00 to {clock(self.finder.tree.seconds)}."
            )
        passages = []
        for time in times[:MOST_FRAMES]:
            if not (image := await asyncio.to_thread(self._image, time)):
                return "The video has no picture."
            asked = question or "Describe this picture."
            done = await self.meter(self.vision, Request("", (Message("user", asked, (image,)),)))
            said = " ".join(without_thinking(done.message.text).split())
            passages.append(Passage(time, self.finder.tree.event_at(time).id, "shown", said))
            self.frames.append(time)
        return self._show(passages)

    def times(self, given: Any) -> list[float]:
        """From clock times, seconds or nodes' names. Those outside the video are dropped."""
        tree, found = self.finder.tree, list[float]()
        with suppress(ValueError):
            given = json.loads(given) if isinstance(given, str) else given
        for text in map(as_text, given if isinstance(given, list) else [given]):
            if node := tree.nodes.get(text.strip()):
                found.append(next(each for each in node.walk() if not each.children).start)
            elif clocked := times_in(text):
                found += map(self._exactly, clocked)
            else:
                with suppress(ValueError):
                    found.append(self._exactly(float(text.removesuffix("s"))))
        return [time for time in dict.fromkeys(found) if 0 <= time <= tree.seconds]

    def evidence(self, times: list[float], answer: str) -> list[Evidence]:
        """What it had seen at the times that it gives."""
        tree, wanted = self.finder.tree, stems_of(answer)

        def fit(each: Passage) -> int:
            return len(wanted & stems_of(each.text))

        found = []
        for time in times:
            event = tree.event_at(time)
            near = [each for each in self.seen if each.node == event.id]
            best = max(
                near, key=lambda each: (-abs(each.time - time) // 1, fit(each)), default=None
            )
            found.append(Evidence(time, clock(time), event.id, best.text if best else event.card))
        if not found and (best := max(self.seen, key=fit, default=None)) and fit(best):
            found.append(Evidence(best.time, clock(best.time), best.node, best.text, cited=False))
        return found

    def _exactly(self, time: float) -> float:
        """Times are shown in whole seconds, and a shot may begin within that second."""
        shown = (each.time for each in self.seen if math.floor(each.time) == time)
        return max(shown, default=time)

    def _show(self, passages: Iterable[Passage]) -> str:
        self.seen |= (shown := dict.fromkeys(passages))
        return "\n".join(excerpt(str(each), 2 * _LINE) for each in shown)

    def _image(self, time: float) -> str:
        entry = self.finder.entry
        if not (path := entry.image(time)).exists():
            try:
                if (picture := Media(entry.video).picture_at(time)) is None:
                    return ""
                write_whole(path, picture)
            except UserError as error:
                raise OperationalError(str(error)) from error
        return str(path)


def _card(node: Node, width: int) -> str:
    return f"[{node.id}, {clock(node.start)} to {clock(node.end)}] {excerpt(node.card, width)}"
