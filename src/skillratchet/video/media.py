"""Reading a video file as a stream. Times are seconds from its start."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from skillratchet.core.errors import UserError
from skillratchet.video.subtitles import tidy
from skillratchet.video.tree import Cue, clock

RATE, MOST_HOURS = 16_000, 24
_LONGEST_SIDE, _AUDIO_GAP, _ROUNDING = 960, 0.5, 0.001


class Media:
    """`damage` says where it could not be read, and `reached` how far it was."""

    def __init__(self, path: Path) -> None:
        self.path, self.damage, self.reached = path, "", 0.0
        with self._open() as file:
            self._origin = (file.start_time or 0) / av.time_base
            self.stated_seconds = (file.duration or 0) / av.time_base
            self.has_picture, self.has_sound = bool(_picture(file)), bool(file.streams.audio)
            main = _picture(file), file.streams.best("audio")
            if any(stream is not None and stream.cctx is None for stream in main):
                raise UserError(f"{path}: there is no decoder for it. Convert it, as to H.264.")
            if "matroska" in file.format.name:  # its duration is the time of its end
                self.stated_seconds = max(self.stated_seconds - self._origin, 0)
        if not (self.has_picture or self.has_sound):
            raise UserError(f"{path}: it has neither picture nor sound.")
        self._check_length(self.stated_seconds)

    def frames(self, every: float) -> Iterator[tuple[float, av.VideoFrame]]:
        """At this pace, whatever the frame rate. One that stays on screen is given again."""
        with self._open() as file:
            if (stream := _picture(file)) is None:
                return
            stream.cctx.thread_type, due, last = "AUTO", 0.0, None
            for time, frame in self._decoded(file, stream):
                while last is not None and due + every < time:
                    yield due, last
                    due += every
                if time >= due:
                    yield time, frame
                    due = max(due + every, time + every / 2)
                last = frame
            if last is not None:
                yield self.reached, last

    def picture_at(self, wanted: float) -> bytes | None:
        """Some containers seek to after the time, so it may have to start further back."""
        for start in (wanted, wanted - 10, wanted - 60, 0):
            with self._open() as file:
                if start > 0:
                    file.seek(int((self._origin + start) * av.time_base))
                shown = None
                for time, frame in self._decoded(file, _picture(file)):
                    if time > wanted + _ROUNDING and (shown is not None or start > 0):
                        break
                    shown = frame
                if shown is not None or start <= 0:
                    return None if shown is None else as_jpeg(shown)
        return None

    def sound(self) -> Iterator[NDArray[np.float32]]:
        """Mono samples at RATE, with silence where the file has gaps."""
        with self._open() as file:
            resampler, given, form = av.AudioResampler("flt", "mono", RATE), 0, None
            for time, frame in self._decoded(file, file.streams.best("audio")):
                while time - given / RATE > _AUDIO_GAP:
                    yield np.zeros(int(_AUDIO_GAP * RATE), np.float32)
                    given += int(_AUDIO_GAP * RATE)
                if form != (form := (frame.format.name, frame.layout.name, frame.sample_rate)):
                    resampler = av.AudioResampler("flt", "mono", RATE)
                for each in resampler.resample(frame):
                    yield (samples := each.to_ndarray()[0].astype(np.float32))
                    given += len(samples)

    def subtitles(self) -> list[Cue]:
        """Of its first text track that has any. A forced one has only the foreign lines."""
        cues: list[Cue] = []
        with self._open() as file:
            tracks = [
                s.index for s in file.streams.subtitles if not s.disposition & s.disposition.forced
            ]
        for index in tracks:
            with self._open() as file:
                for packet in self._packets(file, file.streams[index]):
                    for each in packet.decode() if packet.pts is not None else ():
                        start = float(packet.pts * packet.time_base) - self._origin
                        end = start + float((packet.duration or 0) * packet.time_base)
                        text = getattr(each, "dialogue", b"").decode(errors="replace")
                        cues.append(Cue(max(start, 0), end, text))
            if cues := tidy(cues):
                break
        return cues

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            # A playlist that is named like a video must not send us to the network.
            options = {"protocol_whitelist": "file"}
            with av.open(f"file:{self.path}", options=options) as file:
                yield file
        except (av.FFmpegError, OSError) as error:
            why = getattr(error, "strerror", error)
            raise UserError(
                f"{self.path}: cannot be read as a video ({why}). It may be cut off."
            ) from error

    def _packets(self, file: Any, stream: Any) -> Iterator[Any]:
        try:
            yield from file.demux(stream)
        except av.FFmpegError:
            self.damage = self.damage or f"It is damaged at {clock(self.reached)}."

    def _decoded(self, file: Any, stream: Any) -> Iterator[tuple[float, Any]]:
        """A damaged packet is passed over."""
        time, pace = 0.0, 1 / float(getattr(stream, "guessed_rate", None) or 25)
        for packet in self._packets(file, stream) if stream else ():
            try:
                frames = packet.decode()
            except av.FFmpegError:
                self.damage = self.damage or f"It is damaged at {clock(time)}."
                continue
            for frame in frames:
                time = time + pace if frame.time is None else max(frame.time - self._origin, time)
                self.reached = max(self.reached, self._check_length(time))
                yield time, frame

    def _check_length(self, seconds: float) -> float:
        if seconds > MOST_HOURS * 3600:
            raise UserError(f"{self.path}: longer than the limit of {MOST_HOURS} hours.")
        return seconds


def as_jpeg(frame: av.VideoFrame) -> bytes:
    """Upright, as a player shows it."""
    image: Any = frame.to_image()
    image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    image.rotate(frame.rotation, expand=True).save(saved := BytesIO(), "JPEG", quality=85)
    return saved.getvalue()


def _picture(file: Any) -> Any:
    """A song's cover is none."""
    streams = (s for s in file.streams.video if not s.disposition & s.disposition.attached_pic)
    return next(streams, None)
