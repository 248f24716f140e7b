"""Video-MME's result file: a list of videos, each with its questions and their responses."""

from collections.abc import Iterator, Mapping, Sequence
from string import ascii_uppercase as LETTERS
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.text import as_text, column_key
from skillratchet.core.values import Task
from skillratchet.results.selection import Selection
from skillratchet.results.table import log_row
from skillratchet.results.values import ResultRow
from skillratchet.tasks.choices import read_choice
from skillratchet.tasks.formats.json_records import documents
from skillratchet.tasks.formats.rows import Row
from skillratchet.tasks.options import with_letters, without_letters

_OF_A_VIDEO = ("duration", "domain", "sub_category")
_NO_ANSWER, _OPTIONS = "unanswered", 4


def recognises(record: Mapping[str, Any]) -> bool:
    return {"video_id", "questions"} <= record.keys()


def rows(selection: Selection) -> Iterator[Row]:
    """Read as any answer is. A response that names no option is wrong, and is not left out."""
    for _, document in documents(selection.path):
        for video in document if isinstance(document, list) else [document]:
            for each in video["questions"]:
                options = without_letters(listed := list(map(as_text, each["options"])))
                options = tuple(listed) if all(len(o) == 1 for o in options) else options
                response = "" if each.get(_NO_ANSWER) else as_text(each["response"])
                chosen = read_choice(response, options)
                origin = f"{selection.path}, question {each['question_id']}"
                if (right := read_choice(as_text(each["answer"]), options)) is None:
                    raise UserError(f"{origin}: its answer is none of its options.")
                cells = {
                    **{name: video.get(name) for name in _OF_A_VIDEO},
                    "id": each["question_id"],
                    "group": video["video_id"],
                    "category": each.get("task_type"),
                    "score": chosen == right,
                    "prediction": "" if chosen is None else response,
                }
                yield log_row(origin, cells)


def as_result_file(scored: Sequence[tuple[Task, ResultRow]]) -> list[dict[str, Any]]:
    """Each response is one letter, since the official scorer takes the first capital that it sees.

    It also leaves out what has no letter, so a failure that names no option gets a wrong one.
    """
    videos: dict[Any, dict[str, Any]] = {}
    for task, row in scored:
        cells = {column_key(name): cell for name, cell in task.metadata.items()}
        right = read_choice(as_text(task.answer), task.options)
        if right is None or len(task.options) > _OPTIONS or row.score not in (0, 1):
            raise UserError(f"{task.origin}: Video-MME has up to four options, right or wrong.")
        chosen = right if row.score else read_choice(row.output or "", task.options)
        is_unread = not row.score and chosen in (None, right)
        about = {
            "video_id": (video := cells.get("video_id", task.group)),
            **{name: cells.get(name) for name in _OF_A_VIDEO},
        }
        videos.setdefault(video, about | {"questions": []})["questions"].append(
            {
                "question_id": task.id,
                "task_type": task.category,
                "question": task.input,
                "options": with_letters(task.options),
                "answer": LETTERS[right],
                "response": LETTERS[(right == 0) if is_unread else chosen or 0],
                **({_NO_ANSWER: True} if is_unread else {}),
            }
        )
    return list(videos.values())
