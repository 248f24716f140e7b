"""A workspace's lessons. The journal has them, and their files are written from it."""

from dataclasses import asdict

from pydantic import TypeAdapter

from skillratchet.core.files import write_whole
from skillratchet.skills.lessons import Lesson
from skillratchet.workspace.journal import Journal

FOLDER = "lessons"
_LESSON = TypeAdapter(Lesson)


def all_lessons(journal: Journal, before_run: int | None = None) -> list[Lesson]:
    records = [r for r in journal.records("lesson") if not before_run or (r.run or 0) < before_run]
    return list(map(_LESSON.validate_python, {r.body["id"]: r.body for r in records}.values()))


def save_lesson(journal: Journal, lesson: Lesson, run: int) -> None:
    journal.append("lesson", asdict(lesson), run=run)


def write_lesson_files(journal: Journal) -> None:
    journal.commit()  # a file never says more than the journal
    for lesson in all_lessons(journal):
        path, text = journal.folder / FOLDER / lesson.file_name, lesson.markdown()
        if not path.is_file() or path.read_bytes() != text.encode():
            write_whole(path, text)
