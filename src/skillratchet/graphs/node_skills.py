"""Which skill each node reads. For `learn` and `audit`, they are the files of one skill."""

import os
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.values import Skill
from skillratchet.graphs.tree import Tree
from skillratchet.skills.storage import read_skill

_SHARED = ("SKILL.md", "AGENTS.md", "CLAUDE.md")


class NodeSkills:
    """`own` has the skills that the nodes name, and `folder` is where those that are files lie."""

    def __init__(self, tree: Tree) -> None:
        specs = {node: leaf.spec for node, leaf in tree.leaves.items()}
        paths = {
            n: (tree.leaves[n].folder / s.skill).absolute() for n, s in specs.items() if s.skill
        }
        for node, path in paths.items():
            if not os.path.isfile(path):  # noqa: PTH113
                raise UserError(
                    f"node {node}: its skill {path} is no file. For text, use skill_text."
                )
        inline = {node: spec.skill_text for node, spec in specs.items() if spec.skill_text}
        common = Path(os.path.commonpath([each.parent for each in paths.values()] or [Path()]))
        self._nodes = list(specs)
        self._files = {
            n: Path(os.path.relpath(path, common)).as_posix() for n, path in paths.items()
        }
        texts = {self._files[node]: read_skill(path).text for node, path in paths.items()}
        self._files |= {node: f"{node}.md" for node in inline}
        self.own = texts | {self._files[node]: text for node, text in inline.items()}
        self.folder = common if paths and not inline else None

    def file_of(self, node: str, skill: Skill) -> str | None:
        """The one that the node names, or else the one that is named after it."""
        names = self._files.get(node), f"{node}.md", f"{node.rpartition('/')[2]}.md"
        return next((name for name in names if name in skill.files), None)

    def shared(self, skill: Skill) -> dict[str, str]:
        """The files that every node reads. One that none would read is refused."""
        taken = {self.file_of(node, skill) for node in self._nodes}
        rest = {name: text for name, text in skill.files.items() if name not in taken and text}
        if len(skill.files) > 1 and (strangers := [name for name in rest if name not in _SHARED]):
            raise UserError(
                f"The skill's {strangers[0]} is for no node. Name it NODE.md, or SKILL.md for all."
            )
        return rest

    def by_node(self, skill: Skill) -> dict[str, Skill]:
        shared, found = self.shared(skill), {}
        for node in self._nodes:
            name = self.file_of(node, skill) or self._files.get(node)
            own = {name: skill.files.get(name, self.own.get(name, ""))} if name else {}
            if shared or own:
                found[node] = Skill.of(shared | own)
        return found

    def not_in(self, skill: Skill) -> dict[str, str]:
        """The nodes' own skills for which this one has no file, and which so stay as they are."""
        return {n: self.own[file] for n, file in self._files.items() if not self.file_of(n, skill)}
