"""Question sets on videos: Video-MME, LongVideoBench, MLVU, and a folder of one list a video."""

import glob
import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath
from string import ascii_uppercase as LETTERS

from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest, media_digest
from skillratchet.core.values import Task
from skillratchet.tasks.choices import are_letters
from skillratchet.tasks.formats.rows import Row
from skillratchet.tasks.groups import joined
from skillratchet.tasks.options import split_list

VIDEO_SUFFIXES = (
    *(".mp4", ".mkv", ".webm", ".mov", ".avi", ".m4v", ".mpg", ".mpeg", ".flv", ".wmv", ".ogv"),
    *(".3gp", ".m2ts", ".ts", ".mts", ".mp3", ".m4a", ".wav", ".flac", ".ogg"),
)
NAMES = ("video_path", "video", "videoid", "video_id")  # the likeliest to be its file's, first
_TYPES = ("task_type", "question_type", "question_category")
_MOST_DEPTH = 4


def is_on_videos(columns: Iterable[str], is_expected: bool) -> bool:
    """Unless the settings expect videos, a mere column named video is metadata."""
    names = set(columns)
    if is_expected:
        return bool(names & {*NAMES, "media"})
    return "question" in names and bool(names & {*NAMES}) and bool(names & {*_TYPES})


def video_files(folder: Path) -> list[Path]:
    """Hidden files, such as the ._NAME that macOS leaves, are none. Nor is TypeScript."""
    found = []
    for home, folders, files in os.walk(folder):
        is_deep = len(Path(home).relative_to(folder).parts) >= _MOST_DEPTH
        folders[:] = [] if is_deep else [f for f in folders if f[0] != "." and f != "node_modules"]
        found += [
            Path(home, f) for f in files if f[0] != "." and f.lower().endswith(VIDEO_SUFFIXES)
        ]
    return sorted(f for f in found if f.suffix.lower() not in (".ts", ".mts") or _is_binary(f))


def with_usual_columns(rows: list[Row], videos: Path) -> list[Row]:
    """The video is the group and the medium, and the task type the category.

    A video that is not in the folder stays a name.
    """
    files = defaultdict(list)
    for file in (
        [] if all(split_list(row.cells.get("media")) for row in rows) else video_files(videos)
    ):
        for name in file.name, file.stem:
            files[name].append(file)
    return [_usual(row, files) for row in rows]


def by_video(tasks: list[Task]) -> list[Task]:
    """One video is one group, whatever it is called. Ids and marks are alike where it is absent."""
    content = cache(media_digest)
    roots = joined((f"0{t.group}", f"1{content(path)}") for t in tasks for path in t.media)
    marks = [digest(replace(task, media=()).content, task.group) for task in tasks]
    return [
        replace(
            task,
            id=task.id or mark[:12],
            group=roots.get(name := f"0{task.group}", name)[1:] if task.group else None,
            given_mark=digest(mark, task.answer)[:16],
        )
        for task, mark in zip(tasks, marks, strict=True)
    ]


def _is_binary(file: Path) -> bool:
    with suppress(OSError), file.open("rb") as opened:
        return b"\0" in opened.read(1024)
    return False


def _usual(row: Row, files: dict[str, list[Path]]) -> Row:
    media = split_list(row.cells.get("media"))
    if not (names := [row.text(column) for column in NAMES if row.text(column)] + media):
        raise row.error("it names no video.")
    cells = {name: cell for name, cell in row.cells.items() if name != "candidates"}
    cells["media"] = media or [_file(row, names, files)]
    cells["group"] = next(filter(None, map(row.text, ("group", "group_id", "video_id"))), names[0])
    cells["category"] = next(filter(None, map(row.text, ("category", *_TYPES))), "")
    if "candidates" in row.cells:
        cells["options"] = options = split_list(row.cells["candidates"])
        if (position := row.text("correct_choice")).isdecimal() and int(position) < len(options):
            cells["answer"] = (options if are_letters(options) else LETTERS)[int(position)]
    return Row(row.origin, cells, {name: name for name in cells} | {**row.names})


def _file(row: Row, names: list[str], files: dict[str, list[Path]]) -> str:
    for name in (PurePosixPath(each.replace("\\", "/")) for each in names):
        found = files.get(name.name, [])
        found = [
            each
            for each in found
            if each.absolute().with_name(name.name).match(glob.escape(str(name)))
        ]
        if len(found) > 1 and len({media_digest(str(each)) for each in found}) > 1:
            raise UserError(f"{row.origin}: {found[0]} and {found[1]} could each be its video.")
        if found:
            return str(found[0].absolute())
    return f"video {names[0]}"
