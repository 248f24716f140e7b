"""What each file of a skill's folder is for: one category, one tool, or all tasks."""

from collections.abc import Collection
from pathlib import PurePosixPath

from skillratchet.core.text import column_key
from skillratchet.core.values import Skill, Task
from skillratchet.skills.imports import is_instruction_file

_CATEGORIES, _TOOLS = "categories", "tools"
BLAME = "Likeliest file at fault: "  # a trace may open with this


def instructions_for(skill: Skill, task: Task, tools: Collection[str]) -> Skill:
    """Without the tools' descriptions, and without the files of the other categories."""
    if len(skill.files) == 1 or is_instruction_file(skill):
        return skill
    unread = {f"{_TOOLS}/{name}.md" for name in tools}
    if task.category:
        unread |= {
            name
            for name in skill.files
            if name.startswith(f"{_CATEGORIES}/") and not _is_for(name, task.category)
        }
    kept = {name: text for name, text in skill.files.items() if name not in unread}
    return skill if len(kept) == len(skill.files) else Skill.of(kept)


def is_for_all(file: str) -> bool:
    return not file.startswith((f"{_CATEGORIES}/", f"{_TOOLS}/"))


def tool_description(skill: Skill, tool: str) -> str:
    return skill.files.get(f"{_TOOLS}/{tool}.md", "").lstrip("\ufeff").strip()


def blamed_file(trace: str) -> str | None:
    return trace.partition("\n")[0].removeprefix(BLAME) if trace.startswith(BLAME) else None


def file_for(skill: Skill, task: Task, named: str | None) -> str | None:
    """Where an edit for this task's failure goes: to the named file, or else to its category's."""
    if len(skill.files) == 1:
        return None
    if named in skill.files:
        return named
    for wanted in filter(None, [named and PurePosixPath(named).stem, task.category]):
        found = [name for name in skill.files if _is_for(name, wanted)]
        if len(found) > 1 and wanted == task.category:
            found = [name for name in found if name.startswith(f"{_CATEGORIES}/")]
        if len(found) == 1:
            return found[0]
    return next(iter(skill.files))


def _is_for(file: str, name: str) -> bool:
    parts = PurePosixPath(file).with_suffix("").parts
    return column_key(name) in map(column_key, parts)
