"""What changed between two skills."""

import difflib

from skillratchet.core.values import Skill


def skill_diff(old: Skill, new: Skill) -> str:
    lines: list[str] = []
    for name in dict.fromkeys([*old.files, *new.files]):
        before, after = (skill.files.get(name, "").splitlines() for skill in (old, new))
        lines += difflib.unified_diff(before, after, f"a/{name}", f"b/{name}", n=2, lineterm="")
    return "\n".join(lines)
