"""Reading a skill and its lessons against their repository."""

import os
import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from skillratchet.core.text import count, count_tokens
from skillratchet.core.values import Skill
from skillratchet.repos.static.contents import Contents
from skillratchet.repos.static.mentions import Mention, mentions
from skillratchet.repos.static.near_duplicates import near_duplicates
from skillratchet.repos.static.staleness import place_of, why_stale
from skillratchet.skills.blocks import Block, read_blocks
from skillratchet.skills.edits import line_of, skill_blocks
from skillratchet.skills.imports import imported_names, imports_in, is_instructions
from skillratchet.skills.lesson_file import read_lesson
from skillratchet.skills.storage import other_imports, places, read_file, read_skill, root_of

Kind = Literal[
    "missing_path", "missing_script", "missing_target", "missing_import", "near_duplicate", "lesson"
]
_KINDS: dict[str, Kind] = {
    "path": "missing_path",
    "link": "missing_path",
    "script": "missing_script",
    "npm run": "missing_script",
    "import": "missing_import",
}
_COMMIT = re.compile(r"\b(?=[0-9a-f]*[a-f])(?=[0-9a-f]*\d)[0-9a-f]{7,40}\b")
_IMPORTED_FILE = re.compile(r"[^@]*\.(?:md|markdown|txt|json|toml|ya?ml)")


@dataclass(frozen=True)
class Finding:
    """`subject` is what is missing, or the place of the other block."""

    kind: Kind
    file: str
    line: int
    subject: str
    detail: str


@dataclass(frozen=True)
class SizedBlock:
    text: str
    file: str
    line: int
    tokens: int


@dataclass(frozen=True)
class StaticAudit:
    """`files` has each one's tokens, and `loaded_whole` those of imports that are not read."""

    tokens: int
    files: dict[str, int]
    loaded_whole: dict[str, int]
    blocks: list[SizedBlock]
    findings: list[Finding]
    repository: str
    notes: list[str]


def static_audit(path: Path, workspace: Path, task_ids: Collection[str] | None) -> StaticAudit:
    skill, root = read_skill(path), root_of(path)
    is_own = is_instructions(next(iter(skill.files)))
    contents, blocks = Contents(root), skill_blocks(skill)
    sized = [SizedBlock(b.text, b.file, line_of(skill, b), count_tokens(b.text)) for b in blocks]
    own = {file.resolve() for file in places(skill, path).values()}
    homes = root / "lessons", contents.root / "lessons", workspace / "lessons"
    lesson_files = own | {file.resolve() for home in homes for file in home.glob("*.md")}
    are_lessons = {name for name, text in skill.files.items() if _is_lesson(text)}
    others = [block for block in blocks if block.file not in are_lessons]
    findings = [*_stale(skill, others, root, contents, is_own), *_duplicates(blocks, sized)]
    order = list(skill.files)
    findings.sort(key=lambda each: (order.index(each.file), each.line))
    for file in sorted(lesson_files):
        findings += _of_lesson(file, root, contents, task_ids)
    imported = other_imports(skill, root) if is_own else {}
    whole = {name: file.stat().st_size // 4 for name, file in imported.items()}
    notes = ["It lies in no git repository, so less can be told."] * (not contents.has_git)
    files = {name: count_tokens(text) for name, text in skill.files.items()}
    tokens = sum(files.values()) + sum(whole.values())
    return StaticAudit(tokens, files, whole, sized, findings, str(contents.root), notes)


def _stale(
    skill: Skill, blocks: list[Block], root: Path, contents: Contents, is_own: bool
) -> list[Finding]:
    """One for each name in a block."""
    found: dict[tuple[Block, str], tuple[Finding, list[str]]] = {}
    home = Path(os.path.relpath(root.resolve(), contents.root)).as_posix()
    for block, lead in zip(blocks, ["", *(each.text for each in blocks)], strict=False):
        folder = posixpath.join(home, posixpath.dirname(block.file))
        for mention in [*mentions(block, lead), *(_lost_imports(block, root) if is_own else ())]:
            is_import = mention.kind == "import"
            if why := "There is no such file." * is_import or why_stale(
                mention, folder, contents, is_own
            ):
                kind = _KINDS.get(mention.kind, "missing_target")
                is_path = mention.kind in ("path", "link", "script", "import")
                subject = mention.name if is_path else f"{mention.kind} {mention.name}"
                line = line_of(skill, replace(block, start=block.start + mention.at))
                paths = [place_of(mention, each) for each in (folder, "")] * is_path
                inside = [each for each in paths if not each.startswith("..")]
                found.setdefault(
                    (block, subject), (Finding(kind, block.file, line, subject, why), inside)
                )
    excused = contents.not_kept({path for _, paths in found.values() for path in paths})
    return [finding for finding, paths in found.values() if not excused.intersection(paths)]


def _lost_imports(block: Block, root: Path) -> Iterator[Mention]:
    """One from outside the repository may be on other machines."""
    for written, name in zip(imports_in(block), imported_names(block), strict=True):
        is_file = _IMPORTED_FILE.fullmatch(written) and not written.startswith(("~", "/"))
        if is_file and not os.path.exists(root / name):  # noqa: PTH110
            yield Mention("import", written, max(block.text.find(f"@{written}"), 0))


def _duplicates(blocks: list[Block], sized: list[SizedBlock]) -> Iterator[Finding]:
    prose = [s for b, s in zip(blocks, sized, strict=True) if b.kind not in ("heading", "fence")]
    for later, earlier, share in near_duplicates([each.text for each in prose]):
        one, other = prose[later], prose[earlier]
        detail = f"They share {share:.0%} of their words."
        yield Finding("near_duplicate", one.file, one.line, f"{other.file}:{other.line}", detail)


def _is_lesson(text: str) -> bool:
    lesson = read_lesson(text)
    return bool(lesson.status and lesson.evidence)


def _of_lesson(
    file: Path, root: Path, contents: Contents, task_ids: Collection[str] | None
) -> list[Finding]:
    text, name = read_file(file).text, os.path.relpath(file, root.resolve())
    if not _is_lesson(text) or (lesson := read_lesson(text)).status == "retired":
        return []
    blocks = list(read_blocks(file.name, text))
    stale = _stale(Skill.of({file.name: text}), blocks, contents.root, contents, is_own=True)
    found = [replace(each, kind="lesson", file=name) for each in stale]
    for commit in sorted(contents.lost_commits(_COMMIT.findall(lesson.evidence))):
        line = text.count("\n", 0, text.rfind(commit)) + 1
        found.append(Finding("lesson", name, line, commit, "The repository has no such commit."))
    if lesson.sources and task_ids is not None and not any(t in task_ids for t in lesson.sources):
        gone = f"The {count(len(lesson.sources), 'task')} that it came from left the task file."
        found.append(Finding("lesson", name, 1, ", ".join(lesson.sources), gone))
    return found
