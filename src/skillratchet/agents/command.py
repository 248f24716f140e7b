"""A command as the agent: the input on stdin, the answer on stdout."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from skillratchet.agents.function import cost
from skillratchet.core.errors import CostlyError
from skillratchet.core.identity import digest, media_digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.shell import Finished, ShellCommand
from skillratchet.core.text import keep_ends
from skillratchet.core.values import Reply, Skill, Task
from skillratchet.skills.storage import folder_files, is_markdown

_ERROR_TOKENS = 90


class CommandFailed(CostlyError):
    pass


class CommandAgent:
    name = "command"
    models: Sequence[Model] = ()

    def __init__(
        self, command: ShellCommand, version: str, usd: float | None, skill_folder: Path | None
    ) -> None:
        self.command, self._folder, self.usd = command, skill_folder, usd
        files = folder_files(skill_folder) if skill_folder else []
        self._assets = [file for file in files if not is_markdown(file)]
        assets = [media_digest(str(file)) for file in self._assets]
        self.identity = digest(command.identity, version, assets)

    async def act(self, task: Task, skill: Skill, meter: Meter) -> Reply:
        done, usd = await self.finish(task, skill)
        if failure := failure_of(done):
            failure.usd = usd
            raise failure
        return Reply(done.stdout.strip(), done.stderr, usd)

    async def finish(self, task: Task, skill: Skill) -> tuple[Finished, float | None]:
        """How the command ended, and the cost that it reported."""
        with TemporaryDirectory(prefix="skillratchet-") as name:
            scratch = Path(name)
            paths = {"SKILL": self._lay_out(skill, scratch / "skill"), "COST": scratch / "cost"}
            try:
                done = await self.command.run(task, task.input, scratch, paths)
            except CostlyError as error:
                error.usd = written_cost(paths["COST"])
                raise
            return done, written_cost(paths["COST"])

    def _lay_out(self, skill: Skill, root: Path) -> Path:
        """A private copy of the skill: its file, or its folder with the scripts beside it."""
        for name, text in skill.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(text.encode())
        if self._folder is None:
            return root / next(iter(skill.files)) if len(skill.files) == 1 else root
        for asset in self._assets:
            copy = root / asset.relative_to(self._folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(asset, copy)
        return root


def failure_of(done: Finished) -> CommandFailed | None:
    if not done.code:
        return None
    return CommandFailed(f"exit code {done.code}: {keep_ends(done.stderr, _ERROR_TOKENS)}")


def written_cost(path: Path) -> float | None:
    written = path.read_text(errors="replace").strip() if path.exists() else ""
    return cost(written) if written else None
