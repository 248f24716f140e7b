"""A lesson: the record of a kept edit, and its Markdown file."""

import json
import re
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from skillratchet.core.teaching import Edit
from skillratchet.core.values import Skill
from skillratchet.skills.blocks import read_blocks
from skillratchet.skills.edits import same_text, skill_blocks

Status = Literal["observed", "validated", "retired"]
_NOT_IN_YAML = re.compile(r"[\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class Lesson:
    """`cause` and the edit's file are its scope. `sources` are the tasks that it came from."""

    id: int
    edit: Edit
    cause: str
    sources: list[str]
    status: Status = "observed"
    reason: str = ""  # why it was retired
    evidence: list[str] = field(default_factory=list)

    @property
    def file_name(self) -> str:
        words = re.findall(r"[a-z0-9]+", self.cause.lower())
        return "-".join([f"{self.id:03}", *words[:6]])[:60] + ".md"

    def wrote(self, block: str) -> bool:
        return any(same_text(block, each.text) for each in read_blocks("", self.edit.text))

    def is_in(self, skill: Skill) -> bool:
        blocks = [each.text for each in skill_blocks(skill) if self.edit.file in (None, each.file)]
        if self.edit.kind == "delete":
            return not any(same_text(self.edit.target or "", block) for block in blocks)
        return any(map(self.wrote, blocks))

    def noting(self, evidence: str, supports: bool = False) -> Self:
        status = "validated" if supports and self.status == "observed" else self.status
        return replace(self, status=status, evidence=[*self.evidence, evidence])

    def retired(self, reason: str) -> Self:
        return self if self.status == "retired" else replace(self, status="retired", reason=reason)

    def markdown(self) -> str:
        scope = {"cause": self.cause, "file": self.edit.file}
        facts = {"reason": self.reason, "edit": self.edit.kind, "scope": scope}
        front = [f"{k}: {_as_yaml(v)}" for k, v in (facts | {"sources": self.sources}).items() if v]
        old = "" if self.edit.kind == "add" else self.edit.target
        sections = {
            "Rule": self.edit.text.strip(),
            "Replaces" if self.edit.kind == "replace" else "Rule: leave this out": old,
            "Evidence": "\n".join(f"- {line}" for line in self.evidence),
        }
        body = [f"\n## {title}\n\n{text}" for title, text in sections.items() if text]
        return "\n".join(
            ["---", f"id: {self.id}", f"status: {self.status}", *front, "---", *body, ""]
        )


def _as_yaml(value: object) -> str:
    """JSON, which YAML reads, so that text stays text."""
    text = json.dumps(value, ensure_ascii=False)
    return _NOT_IN_YAML.sub(lambda found: f"\\u{ord(found[0]):04x}", text)
