"""Question sets on videos: Video-MME, LongVideoBench, MLVU, and a folder of one list a video."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from string import ascii_uppercase as LETTERS

from skillratchet.core.errors import UserError
from skillratchet.tasks.formats.rows import Row

VIDEO_SUFFIXES = (
    *(".mp4", ".mkv", ".webm", ".mov", ".avi", ".m4v", ".mpg", ".mpeg", ".flv", ".wmv", ".ogv"),
    *(".mp3", ".m4a", ".wav", ".flac", ".ogg"),
)
_NAMES = ("video_path", "video", "videoid", "video_id")  # the likeliest to be its file's, first
_TYPES = ("task_type", "question_type", "question_category")
_MOST_DEPTH = 4


def is_on_videos(columns: Iterable[str]) -> bool:
    names = set(columns)
    return (
        "question" in names and bool(names & {*_NAMES}) and bool(names & {"options", "candidates"})
    )


def video_files(folder: Path) -> list[Path]:
    """Hidden files, such as the ._NAME that macOS leaves, are none."""
    found = []
    for home, folders, files in os.walk(folder):
        is_deep = len(Path(home).relative_to(folder).parts) >= _MOST_DEPTH
        folders[:] = [] if is_deep else [f for f in folders if f[0] != "." and f != "node_modules"]
        found += [
            Path(home, f) for f in files if f[0] != "." and f.lower().endswith(VIDEO_SUFFIXES)
        ]
    return sorted(found)


def with_usual_columns(rows: list[Row], videos: Path) -> list[Row]:
    """The video is the group and the medium, and the task type the category.

    A video that is not in the folder stays a name.
    """
    files = defaultdict(list)
    for file in [] if all(row.text("media") for row in rows) else video_files(videos):
        for name in file.name, file.stem:
            files[name].append(file)
    return [_usual(row, files) for row in rows]


def _usual(row: Row, files: dict[str, list[Path]]) -> Row:
    names = [row.text(column) for column in _NAMES if row.text(column)]
    if not names:
        raise row.error("it names no video.")
    if not (options := row.cells.get("options") or row.cells.get("candidates")):
        raise row.error("it has no options. Only multiple-choice questions are read.")
    added = {"group": row.text("video_id") or names[0], "options": options}
    added["category"] = next(filter(None, map(row.text, _TYPES)), "")
    added["media"] = [row.text("media") or _file(row, names, files)]
    if (position := row.text("correct_choice")).isdecimal():
        added["answer"] = LETTERS[int(position) : int(position) + 1] or position
    kept = {name: cell for name, cell in row.cells.items() if name != "candidates"}
    new = {name: cell for name, cell in added.items() if name == "media" or not row.text(name)}
    return Row(row.origin, kept | new, {name: name for name in new} | {**row.names})


def _file(row: Row, names: list[str], files: dict[str, list[Path]]) -> str:
    for name in names:
        found = files.get(PurePosixPath(name).name, [])
        found = [each for each in found if each.as_posix().endswith(f"/{name}")] or found
        if len({each.stat().st_size for each in found}) > 1:
            raise UserError(f"{row.origin}: {found[0]} and {found[1]} could each be its video.")
        if found:
            return str(found[0].absolute())
    return f"video {names[0]}"
