"""Reading a lesson's file, whether we wrote it or an agent did."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import get_args

from skillratchet.skills.blocks import front_matter
from skillratchet.skills.lessons import Status

_FIELD = re.compile(r"(?m)^(\w+):[ \t]*(.*(?:\n[ \t]+.*)*)")
_SECTION = re.compile(r"(?ms)^##[ \t]+(\w+)[^\n]*\n(.*?)(?=^##[ \t]|\Z)")


@dataclass(frozen=True)
class LessonFile:
    id: str
    status: str
    scope: str
    reason: str
    rule: str
    evidence: str
    sources: list[str]

    def flaws(self) -> list[str]:
        wanted = ["id", "scope", "rule", "evidence", *["reason"] * (self.status == "retired")]
        found = [f"it has no {name}" for name in wanted if not getattr(self, name)]
        return found + [f"its status is {self.status!r}"] * (self.status not in get_args(Status))


def read_lesson(text: str) -> LessonFile:
    """Spacing is evened out. The front matter is read by line, so an unquoted colon is text."""
    front = front_matter(text := re.sub("\r\n?", "\n", text))
    fields = {name: value.strip().strip("\"'") for name, value in _FIELD.findall(front)}
    sections = {name.lower(): body for name, body in _SECTION.findall(text, len(front))}
    values = [fields.get(name, "") for name in ("id", "status", "scope", "reason")]
    values += [sections.get(name, "") for name in ("rule", "evidence")]
    id_, status, scope, reason, rule, evidence = (" ".join(value.split()) for value in values)
    return LessonFile(
        id_, status, scope, reason, rule, evidence, _listed(fields.get("sources", ""))
    )


def _listed(text: str) -> list[str]:
    with suppress(ValueError, TypeError):
        return list(map(str, json.loads(text)))
    return []
