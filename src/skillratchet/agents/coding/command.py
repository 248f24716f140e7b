"""Any command as a coding agent."""

import os
import re
import shlex

from skillratchet.agents.coding.kit import Kit
from skillratchet.agents.coding.program import Limits, Transcript
from skillratchet.agents.coding.room import Ended, Room
from skillratchet.agents.command import failure_of, written_cost
from skillratchet.core.errors import TimeLimitError
from skillratchet.core.files import read_bytes
from skillratchet.core.shell import ShellCommand, fault_of
from skillratchet.core.values import Skill

_OPENED = "$SKILLRATCHET_SKILL was opened"


class Command:
    """The scripts that its line names are copied in, since it starts in the repository."""

    name, server, release = "command", "", ""
    instructions, skills, own_folder = "AGENTS.md", ".agents/skills", ".agents"

    def __init__(self, command: ShellCommand, limits: Limits, usd: float | None) -> None:
        self._command, self._limits = command, limits
        self.identity, self.usd, self.typical_usd = command.identity, usd, usd
        found = {word: command.folder / word for word in command.scripts}
        self.scripts = {word: path for word, path in found.items() if path.is_file()}

    def probe(self) -> str:
        program = self._command.program
        is_found = not program or program in self.scripts
        return "true" if is_found else f"command -v {shlex.quote(program)} >/dev/null"

    def credentials(self) -> dict[str, str]:
        return {}

    def launch(self, room: Room, kit: Kit | None) -> tuple[str, dict[str, str]]:
        line = self._command.line
        for word, path in self.scripts.items():
            inside = room.write(f"agent/{path.name}", read_bytes(path), "755")
            alone = rf"""(?<!\S)(["']?){re.escape(word)}\1(?![^\s;|&)])"""
            line = re.sub(alone, shlex.quote(str(inside)), line)
        (kit := kit or Kit(Skill(""))).write(room, "skill")
        for file in room.files("skill/**/*"):
            os.utime(file, (0, file.stat().st_mtime))  # reading it sets the time of access
        names, folder = list(kit.files()), room.inside.room / "skill"
        paths = {"SKILL": folder / names[0] if len(names) == 1 else folder}
        paths["COST"] = room.inside.room / "cost"
        return line, {f"SKILLRATCHET_{name}": str(path) for name, path in paths.items()}

    def watch(self, room: Room) -> str:
        return ""

    def read(self, room: Room, ended: Ended) -> Transcript:
        found = Transcript(usd=next(map(written_cost, room.files("cost")), None))
        found.seen += [_OPENED] * any(file.stat().st_atime for file in room.files("skill/**/*"))
        found.saw(ended.stderr)
        found.said(ended.stdout.strip())
        found.ending = fault_of(ended) or failure_of(ended)
        if ended.cut:
            found.ending = TimeLimitError(self._limits.passed("seconds"))
        return found

    def has_read(self, kit: Kit, transcript: Transcript) -> bool:
        main = next(iter(kit.skill.files.values()))
        return _OPENED in transcript.seen or transcript.has_read(main)
