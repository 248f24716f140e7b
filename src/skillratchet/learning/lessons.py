"""What runs do to lessons. Each change is saved together with its run's result."""

from skillratchet.core.teaching import Edit, Rejected
from skillratchet.core.text import points
from skillratchet.learning.audit.measures import BlockEffect, Measures
from skillratchet.learning.findings import TriedEdit
from skillratchet.learning.look import Evidence
from skillratchet.runner.runner import Runner
from skillratchet.skills.lessons import Lesson
from skillratchet.workspace.lessons import all_lessons, save_lesson
from skillratchet.workspace.versions import Version, Versions


def retired_edits(runner: Runner) -> list[Rejected]:
    """As they stood when the run began, so that a replay asks the teacher the same."""
    lessons = all_lessons(runner.journal, before_run=runner.run)
    return [Rejected(each.edit, each.reason) for each in lessons if each.status == "retired"]


def note_candidate(runner: Runner, edits: list[TriedEdit], evidence: Evidence | None) -> None:
    """A proven candidate supports those of its edits that also stood out on their own."""
    kept, lessons = [each for each in edits if each.rung == 4], all_lessons(runner.journal)
    for tried in kept:
        edit = Edit(tried.kind, tried.text, tried.target, tried.file)
        lesson = next((each for each in lessons if each.edit == edit), None)
        if lesson is None:
            lessons.append(lesson := Lesson(len(lessons) + 1, edit, tried.cause, tried.sources))
        lesson = lesson.noting(f"Run {runner.run}: kept by the search on the diagnosis pool.")
        if evidence:
            stood_out = len(kept) == 1 or tried.stood_out
            lesson = lesson.noting(
                f"Run {runner.run}: the candidate that has it was {evidence.verdict}, "
                f"{_points(evidence)} on {evidence.tasks:,} {evidence.pool} tasks.",
                supports=evidence.verdict == "proven" and stood_out,
            )
        save_lesson(runner.journal, lesson, runner.run)


def note_audit(runner: Runner, found: Measures, version: Version, repeated: bool) -> list[int]:
    """Returns the lessons that it retires. An audit leaves out the tasks that lessons came from."""
    retired = []
    for lesson in [] if repeated else _live(runner):
        for block in found.blocks:
            if lesson.wrote(block.text) and lesson.edit.file in (None, block.file):
                figure = f"{_points(block)} on {found.tasks:,} other diagnosis tasks"
                lesson = lesson.noting(
                    f"Run {runner.run}: an audit of {version.name} found it {block.verdict}, "
                    f"{figure}.",
                    supports=block.verdict == "helpful",
                )
                if block.verdict == "harmful" and lesson.status != "retired":
                    lesson = lesson.retired(f"an audit found that it harms, {figure}")
                    retired.append(lesson.id)
                save_lesson(runner.journal, lesson, runner.run)
    return retired


def note_dropped(runner: Runner, old: Version, new: Version, pruned: bool) -> None:
    """A lesson that was only pruned may be of use again, once there are other tasks."""
    versions = Versions(runner.journal)
    before, after = versions.skill(old.skill), versions.skill(new.skill)
    for lesson in _live(runner):
        if lesson.is_in(before) and not lesson.is_in(after):
            if pruned:
                lesson = lesson.noting(f"Run {runner.run}: {new.name} is no worse without it.")
            else:
                lesson = lesson.retired(f"superseded by {new.name}, which does better without it")
            save_lesson(runner.journal, lesson, runner.run)


def _live(runner: Runner) -> list[Lesson]:
    return [each for each in all_lessons(runner.journal) if each.status != "retired"]


def _points(found: Evidence | BlockEffect) -> str:
    return f"{points(found.delta)} points ({points(found.low)} to {points(found.high)})"
