"""The `@path` imports of a CLAUDE.md or an AGENTS.md, read as Claude Code reads them."""

import posixpath
import re
from collections.abc import Callable

from skillratchet.core.values import Skill
from skillratchet.skills.blocks import Block, read_blocks

INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md")
MOST_HOPS = 4
_NOT_PROSE = re.compile(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)|~~~.*?~~~|<!--.*?-->", re.DOTALL)
_IMPORT = re.compile(r"(?<![^\s*\[])@((?:\\ |[^\s#*\x00])+)")


def is_instructions(name: str) -> bool:
    return name.removeprefix(".claude/") in INSTRUCTIONS


def imports_in(block: Block) -> list[str]:
    """As written. Many name no file, such as @someone or @scope/package."""
    if "@" not in block.text or block.kind in ("fence", "code_block", "front_matter"):
        return []
    found = _IMPORT.findall(_NOT_PROSE.sub("`", block.text))
    return [each.partition("](")[0].rstrip(".,:;!?)]").replace("\\ ", " ") for each in found]


def imported_names(block: Block) -> list[str]:
    """From the folder that its file's name is taken from."""
    folder = posixpath.dirname(block.file)
    return [posixpath.normpath(posixpath.join(folder, each)) for each in imports_in(block)]


def with_imports(name: str, text: str, read: Callable[[str], str | None]) -> dict[str, str]:
    """The file, and then all that it loads. `read` gives None for a name that is not followed."""
    files, newest = {name: text}, [name]
    for _ in range(MOST_HOPS):
        blocks = [block for each in newest for block in read_blocks(each, files[each])]
        names = dict.fromkeys(n for b in blocks for n in imported_names(b) if n not in files)
        found = {each: its for each in names if (its := read(each)) is not None}
        files, newest = files | found, list(found)
    return files


def is_instruction_file(skill: Skill) -> bool:
    """Whether it is such a file with its imports, and no folder that merely holds one."""
    name, text = next(iter(skill.files.items()))
    return is_instructions(name) and with_imports(name, text, skill.files.get).keys() == {
        *skill.files
    }


def loads(skill: Skill, block: Block) -> list[str]:
    """The files of the skill that this block imports."""
    if not is_instructions(next(iter(skill.files))):
        return []
    return [name for name in imported_names(block) if name in skill.files]
