"""`video index`. Each caption, text and stretch of speech is journalled by the video's content."""

import asyncio
import json
import re
from collections import deque
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from skillratchet.core.chat import Message, Request
from skillratchet.core.errors import UserError
from skillratchet.core.files import write_whole
from skillratchet.core.identity import digest, media_digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.text import count, packaged_prompt, without_thinking
from skillratchet.models.local_vision import sense
from skillratchet.runner.calls import Outcome
from skillratchet.runner.rollouts import raise_unless_own_failure
from skillratchet.runner.runner import Runner
from skillratchet.video.growing import Still, grow
from skillratchet.video.library import Entry
from skillratchet.video.listening import Stretch, stretches
from skillratchet.video.media import Media, as_jpeg
from skillratchet.video.perceiving import PERCEIVER
from skillratchet.video.scanning import PACE, Scan, scan_frames
from skillratchet.video.subtitles import find_subtitles, read_subtitles
from skillratchet.video.tree import FORMAT, Cue, Tree, clock

_SCAN, _STILLS = TypeAdapter(Scan), TypeAdapter(list[Still])
_CUT_SHORT, _LAST_FRAME = 3.0, 0.04  # seconds
_PREAMBLE = re.compile(
    r"(?i)^(?:in this (?:image|picture),? )?(?:(?:we|i) can see |th\w+ image shows )"
)


@dataclass(frozen=True)
class Senses:
    """None turns one off. `subtitles` is their file, or a folder of them."""

    vision: Model | None
    speech: str | None
    reads_screen: bool
    embedder: str | None
    subtitles: Path | None
    earlier_sight: str = ""  # of a tree whose frames are kept as they are

    @property
    def sight(self) -> str:
        own = digest(FORMAT, self.vision and self.vision.identity, self.reads_screen)[:12]
        return self.earlier_sight or own

    def subtitles_of(self, video: Path) -> Path | None:
        given = self.subtitles
        return given if given and given.is_file() else find_subtitles(video, given)

    def subtitles_digest(self, video: Path) -> str | None:
        return media_digest(str(file)) if (file := self.subtitles_of(video)) else None

    def recipe(self, video: Path) -> str:
        return digest(self.sight, self.subtitles_digest(video) or self.speech, self.embedder)


class Indexer:
    """Of one video. Raises UserError if that cannot be read. `again` retries empty captions."""

    def __init__(self, runner: Runner, senses: Senses, entry: Entry, again: bool) -> None:
        self._runner, self._senses, self._entry, self._again = runner, senses, entry, again
        self.stage = "opening"

    async def run(self) -> Tree:
        senses, entry = self._senses, self._entry
        media = Media(entry.video)
        words, cues = await self._words(media)
        scan = await self._scan(media)
        if media.has_sound and media.stated_seconds - max(scan.seconds, media.reached) > _CUT_SHORT:
            await asyncio.to_thread(deque, media.sound(), 0)  # to learn how far it goes
        seconds = round(max(scan.seconds, media.reached) + _LAST_FRAME, 3)
        if seconds == _LAST_FRAME and not scan.sightings:
            raise UserError(f"{entry.video}: nothing in it can be decoded.")
        stills, within = await self._stills(scan), [cue for cue in cues if cue.start < seconds]
        described = [each for each in stills if each.time in scan.described]
        blank = sum(not each.caption for each in described)
        notes = {
            "It has no picture.": not media.has_picture,
            "It has no sound.": not media.has_sound,
            scan.damage or media.damage: scan.damage or media.damage,
            f"It is cut off at {clock(seconds)} of {clock(media.stated_seconds)}.": (
                media.stated_seconds - seconds > _CUT_SHORT
            ),
            f"Its subtitles have {count(len(cues) - len(within), 'cue')} after its end.": (
                cues != within
            ),
            f"{count(blank, 'frame')} got no caption; --again retries.": senses.vision and blank,
        }
        tree = Tree(
            format=FORMAT,
            recipe=senses.recipe(entry.video),
            sight=senses.sight,
            subtitles=senses.subtitles_digest(entry.video),
            words=words if within else "",
            seconds=seconds,
            embedder=senses.embedder,
            scenes=grow(seconds, scan.cuts, stills, within),
            cues=within,
            captions=len(described) - blank,
            notes=[note for note, holds in notes.items() if holds],
        )
        texts, vectors = [each.text for each in tree.passages], None
        if senses.embedder:
            vectors = await asyncio.to_thread(sense("Embedder", senses.embedder).embed, texts)
        entry.save(tree, vectors)
        return tree

    async def _words(self, media: Media) -> tuple[str, list[Cue]]:
        senses = self._senses
        if (file := senses.subtitles_of(media.path)) and (cues := read_subtitles(file)):
            return file.name, cues
        if cues := await asyncio.to_thread(media.subtitles):
            return "its own subtitles", cues
        can_hear = media.has_sound and senses.speech
        return "speech recognition", await self._listen(media, can_hear) if can_hear else []

    async def _stills(self, scan: Scan) -> list[Still]:
        """They are kept beside the tree, so that no workspace pays for them again."""
        entry, file = self._entry, self._entry.folder / f"stills-{self._senses.sight}.json"
        with suppress(OSError, ValueError):
            stills = _STILLS.validate_json(file.read_bytes())
            if not self._again or all(each.caption for each in stills):
                return stills
        captions, stills = await self._captions(scan), []
        reads = [partial(self._screen_text, each.time) for each in scan.sightings]
        for each, text in zip(scan.sightings, await self._runner.all_of(reads), strict=True):
            image = entry.image(each.time)
            caption = captions[each.described_by] if each.described_by is not None else None
            if caption is not None or (stills and text != stills[-1].text):
                shown = stills[-1].caption if caption is None else caption
                stills.append(Still(each.time, f"frames/{image.name}", shown, text))
        write_whole(file, _STILLS.dump_json(stills))
        return stills

    async def _scan(self, media: Media) -> Scan:
        entry, file = self._entry, self._entry.folder / f"scan-{FORMAT}.json"
        with suppress(OSError, ValueError):
            scan = _SCAN.validate_json(file.read_bytes())
            if all(entry.image(each.time).exists() for each in scan.sightings):
                return scan

        def frames() -> Iterator[tuple[float, Any]]:
            for time, frame in media.frames(PACE):
                self._go_on(f"scanning {clock(time)} of {clock(media.stated_seconds)}")
                yield time, frame

        def save(time: float, frame: Any) -> None:
            write_whole(entry.image(time), as_jpeg(frame))

        scan = await asyncio.to_thread(scan_frames, frames(), save)
        scan.seconds, scan.damage = media.reached, media.damage
        write_whole(file, json.dumps(asdict(scan)))
        return scan

    async def _listen(self, media: Media, model: str) -> list[Cue]:
        async def hear(stretch: Stretch) -> list[Cue]:
            self._go_on(f"listening at {clock(stretch.times[0])}")
            name = "speech", model, stretch.times[0], len(stretch.times)
            phrases = await self._once(name, PERCEIVER.hear, model, stretch.samples)
            return [Cue(*stretch.span(start, end), text) for start, end, text in phrases]

        cues, remaining, runner = list[Cue](), stretches(media.sound()), self._runner
        while some := await asyncio.to_thread(lambda: list(islice(remaining, runner.width))):
            cues += chain(*await runner.all_of([partial(hear, each) for each in some]))
        return sorted(cues, key=lambda cue: cue.start)

    async def _screen_text(self, time: float) -> str:
        if not self._senses.reads_screen:
            return ""
        self._go_on(f"reading {clock(time)}")
        image = self._entry.image(time)
        return str(await self._once(("text", image.name), PERCEIVER.read, image.read_bytes()))

    async def _captions(self, scan: Scan) -> dict[float, str]:
        times = list(scan.described)
        if (vision := self._senses.vision) is None:
            return dict.fromkeys(times, "")
        found = await self._runner.all_of([partial(self._caption, vision, t) for t in times])
        return dict(zip(times, found, strict=True))

    async def _caption(self, vision: Model, time: float) -> str:
        image, question = self._entry.image(time), packaged_prompt(__package__, "caption")

        async def work(meter: Meter) -> Outcome:
            self.stage = f"describing {clock(time)}"
            try:
                done = await meter(vision, Request("", (Message("user", question, (str(image),)),)))
            except Exception as error:  # such as a refusal of this frame
                raise_unless_own_failure(error)
                return Outcome({"caption": ""})
            text = _PREAMBLE.sub("", " ".join(without_thinking(done.message.text).split()))
            return Outcome({"caption": text[:1].upper() + text[1:]})

        name = digest(vision.identity, question, image.name)
        done = await self._runner.call(name, 0.0, work, scope=f"video {self._entry.hash}")
        if self._again and done.replayed and not done.value["caption"]:
            done = await self._runner.call(f"{self._entry.hash}:{name}", 0.0, work)
        return str(self._runner.calls.redact(done.value["caption"]))

    async def _once(
        self, name: Sequence[object], perceive: Callable[..., Awaitable[Any]], *arguments: Any
    ) -> Any:
        calls, key = self._runner.calls, f"video {self._entry.hash}:{digest(name)}"

        async def work() -> Outcome:
            return Outcome({"found": calls.redact(await calls.site.call(perceive, *arguments))})

        return (await calls.once(key, "score", lambda: 0.0, work)).value["found"]

    def _go_on(self, stage: str) -> None:
        self.stage = stage
        self._runner.check_time()
