"""From a file, dicts or Task values to checked tasks."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from string import ascii_uppercase as LETTERS
from typing import Any

from skillratchet.core.errors import UserError, refuse_above
from skillratchet.core.files import StrPath
from skillratchet.core.garbage import fewer_collections
from skillratchet.core.text import as_text, column_key, fill
from skillratchet.core.values import Answer, Task
from skillratchet.tasks.answers import normalise
from skillratchet.tasks.choices import are_letters
from skillratchet.tasks.coding import is_coding
from skillratchet.tasks.columns import Columns, Layout, choose_columns
from skillratchet.tasks.formats import read_rows
from skillratchet.tasks.formats.rows import Row, make_row
from skillratchet.tasks.options import settle_answers, split_list, without_letters
from skillratchet.tasks.video_layouts import NAMES, by_video, is_on_videos, with_usual_columns

TaskSource = StrPath | Iterable[Mapping[str, Any] | Task]
_OPTIONS = {"options", "candidates", "choices"}
_FORMULAS = ", an error, or a formula that was saved without its value"
_MAX_INPUT = 16_000_000
_YES, _NO = ("true", "yes", "y", "1", "x"), ("false", "no", "n", "0", "")


@fewer_collections()
def load_tasks(source: TaskSource, layout: Layout) -> tuple[list[Task], Columns]:
    """The tasks in their given order, and the columns that were used."""
    if isinstance(source, str | os.PathLike):
        name, folder = os.fspath(source), Path(source).parent
        if os.path.isdir(source):  # noqa: PTH112
            folder, layout = Path(source), replace(layout, expects_videos=True)
            rows = _rows_of_folder(folder, layout)
        else:
            rows = list(read_rows(Path(source), layout.known()))
    elif isinstance(source, Iterable) and not isinstance(source, Mapping):
        name, folder = "tasks", Path()
        items = source.to_dict("records") if hasattr(source, "to_dict") else source
        rows = [make_row(f"tasks[{index}]", _record(item)) for index, item in enumerate(items)]
    else:
        raise UserError(f"tasks must be a path or a list of tasks, not {type(source).__name__}.")
    if not rows:
        raise UserError(f"{name}: there are no tasks in it.")
    present = list(dict.fromkeys(key for row in rows for key in row.cells))
    if on_videos := is_on_videos(present, layout.expects_videos):
        rows = with_usual_columns(rows, layout.videos or folder)
        present = list(dict.fromkeys(key for row in rows for key in row.cells))
    layout = replace(layout, needs_answer=False) if is_coding(present) else layout
    columns = choose_columns(name, present, layout)
    _refuse_copied_answer(name, rows, columns)
    tasks = settle_answers([_task(row, columns, layout, folder) for row in rows])
    tasks = _with_ids(by_video(tasks) if on_videos else tasks)
    return _hide_telling_category(tasks), columns


def _rows_of_folder(folder: Path, layout: Layout) -> list[Row]:
    """Each JSON file's questions are on the video that it is named after, unless they name one."""
    files = sorted(folder.glob("[!.]*.json"))
    rows = [(file.stem, row) for file in files for row in read_rows(file, layout.known())]
    if any("question" not in row.cells or not _OPTIONS & {*row.cells} for _, row in rows):
        raise UserError(
            f"{folder}: a folder must hold only multiple-choice questions on videos. Name a file."
        )
    ids = [row.text("question_id") for _, row in rows if row.text("question_id")]
    ids_restart, named = len(set(ids)) < len(ids), []
    for video, row in rows:
        own = {} if row.cells.keys() & NAMES else {"video_id": video}
        own |= {"question_id": f"{video}-{row.text('question_id')}"} if ids_restart else {}
        named.append(Row(row.origin, row.cells | own, {name: name for name in own} | {**row.names}))
    return named


def _record(item: Any) -> Any:
    if not isinstance(item, Task):
        return item
    given = {name: getattr(item, name) for name in ("answer", "group", "category")}
    return {
        "id": item.id,
        "input": item,
        **{name: value for name, value in given.items() if value is not None},
        "options": item.options,
        "media": item.media,
        "pinned": item.pinned,
        "metadata": item.metadata,
    }


def _task(row: Row, columns: Columns, layout: Layout, folder: Path) -> Task:
    def one(name: str) -> str | None:
        return next(iter(columns[name]), None)

    def many(name: str) -> list[str]:
        if len(columns[name]) > 1:
            return split_list([row.text(column) for column in columns[name]])
        return split_list(row.cells.get(one(name) or ""))

    text, fields = _input(row, columns["input"], layout.template)
    refuse_above(_MAX_INPUT, len(text), "characters in an input", row.origin)
    media = tuple(_beside(folder, each) for each in many("media") if each)
    if not media and not any(fields.values()):
        raise row.error(f"the input ({', '.join(columns['input'])}) is empty.")
    answer = _answer(row, one("answer"))
    if not answer and layout.needs_answer:
        raise row.error(
            f"the answer ({one('answer')}) is empty{_FORMULAS * (', sheet ' in row.origin)}."
        )
    options = without_letters(listed := many("options"))
    if tuple(listed) != options and are_letters(options):
        # Such options are answered by their text, and the file's letter names a position.
        answer = dict(zip(LETTERS, options, strict=False)).get(as_text(answer).upper(), answer)
    if "" in options:
        raise row.error("an option is empty, though a later one is not. Fill it or move them up.")
    if len(options) == 1:
        raise row.error(
            f"only one option, {options[0]!r}. Give a JSON list, or put | between them."
        )
    pinned = row.text(one("pinned")).lower()
    if pinned not in _YES + _NO:
        raise row.error(f"pinned must be true or false, not {pinned!r}.")
    used = set[str]().union(*columns.values())
    metadata = {row.names[key]: cell for key, cell in row.cells.items() if key not in used}
    if isinstance(metadata.get("metadata"), Mapping):
        metadata.update(metadata.pop("metadata"))
    return Task(
        id=row.text(one("id")),
        input=text,
        answer=answer,
        options=options,
        group=row.text(one("group")) or None,
        category=row.text(one("category")) or None,
        media=media,
        pinned=pinned in _YES,
        metadata=metadata,
        fields=fields,
        origin=row.origin,
    )


def _input(row: Row, columns: list[str], template: str | None) -> tuple[str, dict[str, str]]:
    if isinstance(given := row.cells.get(columns[0]), Task):
        return as_text(given.input), dict(given.fields) or {"input": as_text(given.input)}
    # Leading spaces stay, since they matter in code.
    fields = {name: as_text(row.cells.get(name)).rstrip() for name in columns}
    if template is not None:
        return fill(template, fields), fields
    if len(fields) == 1:
        return fields[columns[0]], fields
    return "\n\n".join(f"{name}: {value}" for name, value in fields.items() if value), fields


def _answer(row: Row, column: str | None) -> Answer | None:
    cell = row.cells.get(column or "")
    if isinstance(cell, list | tuple | dict):
        return cell if isinstance(cell, dict) else list(cell)
    return row.text(column) or None


def _beside(folder: Path, media: str) -> str:
    return str(folder / media) if os.path.isfile(folder / media) else media  # noqa: PTH113


def _with_ids(tasks: list[Task]) -> list[Task]:
    """A task without an id is named by its content, so that rows can be reordered or added."""
    copies: Counter[str] = Counter()
    named: dict[str, Task] = {}
    for task in tasks:
        if not task.id:
            name = task.content[:12]
            copies[name] += 1
            task = replace(task, id=name if copies[name] == 1 else f"{name}-{copies[name]}")
        if task.id in named:
            raise UserError(
                f"{task.origin}: the id {task.id!r} is taken by {named[task.id].origin}."
            )
        named[task.id] = task
    return list(named.values())


def _refuse_copied_answer(name: str, rows: list[Row], columns: Columns) -> None:
    if len(columns["input"]) < 2 or not columns["answer"]:
        return
    for column in columns["input"]:
        if all(row.text(column) == row.text(columns["answer"][0]) for row in rows):
            raise UserError(f"{name}: the input column {column!r} is a copy of the answer.")


def _hide_telling_category(tasks: list[Task]) -> list[Task]:
    """A category that is the answer, or its name where the answer is a number, is metadata."""
    if not any(task.category for task in tasks):
        return tasks
    answers = defaultdict(set)
    for task in tasks:
        answers[normalise(task.category or "")].add(normalise(as_text(task.answer)))
    pairs = ((task.category or "", as_text(task.answer)) for task in tasks)
    copies = sum(column_key(normalise(one)) == column_key(normalise(other)) for one, other in pairs)
    numbers = set[str]().union(*answers.values())
    renamed = all(len(each) == 1 for each in answers.values()) and all(map(str.isdecimal, numbers))
    if copies < 0.9 * len(tasks) and not (renamed and 1 < len(numbers) <= len(tasks) / 3):
        return tasks
    return [
        replace(task, category=None, metadata={**task.metadata, "category": task.category})
        for task in tasks
    ]
