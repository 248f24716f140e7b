"""Putting a skill where a program reads it."""

import posixpath
from collections.abc import Sequence

from skillratchet.agents.coding.kit import Kit
from skillratchet.agents.coding.program import Program
from skillratchet.agents.coding.room import Room
from skillratchet.agents.coding.today import LOADED
from skillratchet.agents.coding.trees import Entry, Trees
from skillratchet.skills.imports import is_instruction_file
from skillratchet.tasks.coding import matches

SKILL_FOLDERS = (".claude/skills", ".agents/skills", ".codex/skills")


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
    if kit.today:
        old = dict.fromkeys(path for path in trees.entries(tree) if matches(path, LOADED))
        tree = trees.edited(tree, old)
        tree = trees.edited(tree, {n: trees.entry(*each) for n, each in kit.today.files.items()})
    main = next(iter(kit.skill.files))
    texts = {main: ""} if kit.absent else dict(kit.skill.files)
    loaded = trees.resolve(tree, program.instructions)
    if program.instructions == "AGENTS.md" and "AGENTS.override.md" in trees.entries(tree):
        loaded = trees.resolve(tree, "AGENTS.override.md")
    if is_instruction_file(kit.skill):
        entries, own = trees.entries(tree), trees.resolve(tree, main)
        if own != loaded and own in entries and entries[own] == entries.get(loaded):
            tree = trees.edited(tree, {loaded: None})  # a copy would keep what an arm leaves out
        folder = posixpath.dirname(own) if own != main else ""  # a link imports from its target
        names = (*kit.without, *kit.skill.files)
        paths = {name: trees.resolve(tree, posixpath.join(folder, name)) for name in names}
        paths[main] = own
        written = {paths[name]: trees.entry(text.encode()) for name, text in texts.items()}
        tree = trees.edited(tree, dict.fromkeys(paths.values()) | written)
        if paths[main] == loaded or main == f"{program.own_folder}/{program.instructions}":
            return tree
        texts = {name: text for name, text in texts.items() if paths[name] != loaded}
        if program.instructions == "CLAUDE.md":  # it loads a file once, however often imported
            texts = {main: f"@{main}"}
    before = trees.read(tree, loaded)
    if before is None:  # a new CLAUDE.md must not switch off the AGENTS.md
        before = b"@AGENTS.md" * ("AGENTS.md" in trees.entries(tree) and main != "AGENTS.md")
    joined = b"\n\n".join(filter(None, [before, *map(str.encode, texts.values())]))
    return trees.edited(tree, {loaded: trees.entry(joined)}) if joined else tree
