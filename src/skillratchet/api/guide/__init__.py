"""The Agent Skill that teaches coding agents to use skillratchet."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files as packaged
from pathlib import Path

from skillratchet.api.new_files import check_folder, write_folder
from skillratchet.skills.agent_skills import MAIN_FILE

_OWN_NAME = "skillratchet"
_SKILL_FOLDERS = (Path(".claude/skills"), Path(".agents/skills"))  # of Claude Code and Codex


@dataclass(frozen=True)
class Installed:
    paths: list[str]


def install_own_skill(folders: Sequence[Path]) -> Installed:
    files = {MAIN_FILE: (packaged(__package__) / MAIN_FILE).read_bytes()}
    places = [folder.expanduser() / _OWN_NAME for folder in folders or _SKILL_FOLDERS]
    for step in (check_folder, write_folder):
        for place in places:
            step(place, files)
    return Installed(list(map(str, places)))
