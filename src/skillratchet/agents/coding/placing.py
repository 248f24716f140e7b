"""Putting a skill where a program reads it."""

import re
from collections.abc import Sequence

from skillratchet.agents.coding.kit import Kit
from skillratchet.agents.coding.program import Program
from skillratchet.agents.coding.room import Room
from skillratchet.agents.coding.trees import Entry, Trees

INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md")
SKILL_FOLDERS = (".claude/skills", ".agents/skills", ".codex/skills")
_IMPORT = re.compile(r"(?<!\S)@(\./)?AGENTS\.md\b")


def with_kits(trees: Trees, tree: str, kits: Sequence[Kit], program: Program) -> str:
    """A kit replaces the repository's skill or file of the same name."""
    for kit in kits:
        place = _with_agent_skill if kit.name else _with_instructions
        tree = place(trees, tree, kit, program)
    return tree


def put_in_home(room: Room, kit: Kit, program: Program) -> None:
    """Where the working folder is the user's, or there is no repository."""
    if kit.name is None:
        room.write(f"home/{program.own_folder}/{program.instructions}", kit.skill.text)
    else:
        kit.write(room, f"home/{program.skills}/{kit.name}")


def _with_agent_skill(trees: Trees, tree: str, kit: Kit, program: Program) -> str:
    homes = tuple(f"{trees.resolve(tree, f'{each}/{kit.name}')}/" for each in SKILL_FOLDERS)
    changes: dict[str, Entry | None] = {p: None for p in trees.entries(tree) if p.startswith(homes)}
    home = trees.resolve(tree, f"{program.skills}/{kit.name}")
    if not kit.absent:
        changes |= {f"{home}/{name}": trees.entry(*each) for name, each in kit.files().items()}
    return trees.edited(tree, changes)


def _with_instructions(trees: Trees, tree: str, kit: Kit, program: Program) -> str:
    text, own = "" if kit.absent else kit.skill.text, next(iter(kit.skill.files))
    loaded = trees.resolve(tree, program.instructions)
    if program.instructions == "AGENTS.md" and "AGENTS.override.md" in trees.entries(tree):
        loaded = trees.resolve(tree, "AGENTS.override.md")
    if own in INSTRUCTIONS:
        tree = trees.edited(tree, {trees.resolve(tree, own): trees.entry(text.encode())})
        if trees.resolve(tree, own) == loaded:
            return tree
    before = trees.read(tree, loaded)
    if before is None:  # a new CLAUDE.md must not switch off the AGENTS.md
        before = b"@AGENTS.md" * ("AGENTS.md" in trees.entries(tree))
    if own == "AGENTS.md" and _IMPORT.search(before.decode(errors="replace")):
        text = ""
    joined = b"\n\n".join(filter(None, [before, text.encode()]))
    return trees.edited(tree, {loaded: trees.entry(joined)}) if joined else tree
