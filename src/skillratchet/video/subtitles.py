"""Subtitle files: finding a video's, and reading it as plain timed text."""

import glob
import html
import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.files import read_text
from skillratchet.video.tree import Cue, times_in

_SUFFIXES, _MOST_BYTES = (".srt", ".vtt"), 32 << 20
_LANGUAGE = re.compile(r"(?:\.[a-z][a-z_-]+){0,3}")
_ARROW = re.compile(r"(?m)^([ \t]*[\d:.,]+ *)(?:[\u2013\u2014]>|[\u2192\u27f6])")  # autocorrected
_MARKUP = re.compile(
    r"</?(?i:[bcisuv]|br|em|font|lang|rt|ruby|span|strong)(?:[ ./][^<>\n]*)?>"
    r"|<[\d:.]+>|\{\\[^}]*\}|\x1b\[[\d;]*m|\x00"
)
_TIMING = re.compile(r"(?m)^[ \t]*\d[^\n]{0,40}->[^\n]*\d:\d[^\n]*")
_TIME = r"((?:\d{1,2}:)?\d{1,4}:[0-5]\d(?:\.\d+)?)"
_TIMES = re.compile(rf"{_TIME}\s*-+>\s*{_TIME}(?:\s.*)?")
_SAME_CUE = 0.1  # seconds


def find_subtitles(video: Path, folder: Path | None) -> Path | None:
    """NAME.srt or NAME.en.vtt, in the given folder, beside the video, or in subtitles/."""
    near = [
        each / name for each in video.absolute().parents[:2] for name in ("subtitle", "subtitles")
    ]
    for home in filter(None, [folder, video.parent, *near]):
        labels = {
            file: file.stem.removeprefix(video.stem).removeprefix(video.suffix).lower()
            for file in home.glob(f"{glob.escape(video.stem)}.*")
            if file.suffix.lower() in _SUFFIXES
            if file.stem == video.stem or not file.with_suffix(video.suffix).exists()
        }
        if found := [file for file, label in labels.items() if _LANGUAGE.fullmatch(label)]:
            return min(
                found, key=lambda f: (bool(labels[f]), ".en" not in labels[f], len(f.name), f)
            )
    return None


def read_subtitles(path: Path) -> list[Cue]:
    """SRT and VTT alike: a line of times, and its text up to the next cue or VTT's next block."""
    text = re.sub(r"\r*\n|\r", "\n", read_text(path, limit=_MOST_BYTES)).replace("\ufeff", "")
    is_vtt, text = text.lstrip().startswith("WEBVTT"), _ARROW.sub(r"\1-->", text)
    timings, cues = list(_TIMING.finditer(text)), []
    is_numbered = bool(timings) and text[: timings[0].start()].rstrip()[-1:].isdecimal()
    for timing, following in zip_longest(timings, timings[1:]):
        if not (times := _TIMES.fullmatch(timing[0].replace(",", ".").strip())):
            line = text.count("\n", 0, timing.start()) + 1
            raise UserError(f"{path}, line {line}: a time must be like 00:01:02,500.")
        rest = text[timing.end() : following and following.start()]
        body, gap, _ = rest.partition("\n\n") if is_vtt else (rest, "", "")
        if following and not gap:  # the next one's number
            body = re.sub(r"\n *\d+ *\n" + r"\s*" * is_numbered + r"\Z", "", body)
        start, end = times_in(f"{times[1]} {times[2]}")
        cues.append(Cue(start, end, body))
    if not timings and text.strip() and not is_vtt:
        raise UserError(f"{path}: it has no line of times, such as 00:01:02,500 --> 00:01:04,000.")
    return tidy(cues)


def tidy(cues: Iterable[Cue]) -> list[Cue]:
    """Without markup, and with each line once: rolling captions repeat the line above."""
    kept: list[Cue] = []
    before: list[str] = []
    for cue in sorted(cues, key=lambda each: each.start):
        plain = html.unescape(_MARKUP.sub("", cue.text.replace("\\N", "\n")))
        lines = [" ".join(line.split()) for line in plain.split("\n") if line.strip()]
        follows = bool(kept) and cue.start <= kept[-1].end + _SAME_CUE
        new = lines[1:] if follows and lines[:1] == before[-1:] else lines
        if new:
            kept.append(Cue(cue.start, max(cue.end, cue.start), " ".join(new)))
        elif follows:
            kept[-1] = replace(kept[-1], end=max(cue.end, kept[-1].end))
        before = lines or before
    return kept
