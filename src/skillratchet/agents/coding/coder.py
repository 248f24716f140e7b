"""One call of a program in the sandbox."""

import asyncio
import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skillratchet.agents.coding.copy import Copy, Unusable
from skillratchet.agents.coding.kit import Kit
from skillratchet.agents.coding.placing import SKILL_FOLDERS, with_kits
from skillratchet.agents.coding.program import Limits, Program, Transcript
from skillratchet.agents.coding.room import Room, open_room, try_out
from skillratchet.agents.coding.workshop import Workshop
from skillratchet.core.errors import OperationalError, UserError
from skillratchet.core.identity import digest
from skillratchet.core.secrets import is_secret_name
from skillratchet.core.text import excerpt, packaged_prompt
from skillratchet.skills.imports import INSTRUCTIONS
from skillratchet.tasks.coding import matches

_LOADED = (
    *(f"**/{name}" for name in INSTRUCTIONS),
    *SKILL_FOLDERS,
    ".claude",
    "AGENTS.override.md",
)

_KEY_LENGTH = 16  # a shorter secret, such as "postgres", may also be a word of the code


@dataclass(frozen=True)
class Work:
    """`tree` has no change to the skills' files, though `changed` lists any.

    `prompt_sha256` covers the prompt, and the instructions and skills that the program finds.
    """

    transcript: Transcript
    tree: str
    changed: list[str]
    prompt_sha256: str


def task_prompt(request: str, paths: Sequence[str]) -> str:
    allowed = f"Change only these paths: {', '.join(paths)}" * bool(paths)
    return packaged_prompt(__package__, "task", paths=allowed, request=request)


class Coder:
    def __init__(self, program: Program, limits: Limits, workshop: Workshop) -> None:
        self.program, self._limits, self.workshop = program, limits, workshop
        self.identity = digest(program.identity, workshop.sandbox.container)
        self.version: str | None = None

    def prepare(self) -> None:
        if self.version is not None:
            return
        program = self.program
        program.credentials()
        self.workshop.sandbox.check_variables()
        if (ended := try_out(self.workshop.sandbox, program.probe())).code:
            raise UserError(
                f"The agent ({program.name}) cannot start in the sandbox: "
                f"{excerpt(ended.stderr, 300) or 'its program is not found'}. "
                "Name the folders that it needs in sandbox_read."
            )
        self.version = excerpt(ended.stdout) + f" at {program.server}" * bool(program.server)

    async def work(self, prompt: str, tree: str, kits: Sequence[Kit], setup: str = "") -> Work:
        """A fault is raised. The agent's own failure is the transcript's ending, with no change."""
        trees, in_thread = self.workshop.trees, asyncio.to_thread
        start = await in_thread(with_kits, trees, tree, kits, self.program)
        loaded = [each for each in trees.entries(start).items() if matches(each[0], _LOADED)]
        sha256 = hashlib.sha256(repr([prompt, loaded]).encode()).hexdigest()
        async with open_room(self.workshop.sandbox) as room:
            copy = await in_thread(Copy, trees, room.host.repo, start)
            launch, ready = self.launch(room, kits), start
            if setup:
                await self.workshop.set_up(room, setup)
                ready = await in_thread(_after_set_up, copy)
            transcript, after = await self.run(room, launch, prompt), ready
            try:
                if not transcript.ending:
                    after = await in_thread(copy.capture, self._secrets())
            except Unusable as error:
                transcript.ending = error
        changed, placed = trees.changed(ready, after), set(trees.changed(tree, start))
        own = [path for path in changed if path not in placed]
        return Work(transcript, trees.restored(tree, after, own), changed, sha256)

    def launch(self, room: Room, kits: Sequence[Kit]) -> tuple[str, Mapping[str, str]]:
        line, env = self.program.launch(room, next((k for k in kits if not k.absent), None))
        return line, self.workshop.sandbox.variables(with_secrets=True) | env

    async def run(
        self, room: Room, launch: tuple[str, Mapping[str, str]], prompt: str
    ) -> Transcript:
        program, (line, env) = self.program, launch
        ended = await room.run(
            line,
            self._limits.seconds,
            stdin=prompt,
            env=env,
            network=True,
            watch=lambda: program.watch(room),
        )
        try:
            found = program.read(room, ended)
        except (LookupError, TypeError, AttributeError) as error:
            message = (
                f"the output of {program.name} {self.version} is in an unknown form ({error!r})"
            )
            raise OperationalError(message, fatal=True, billed=True) from error
        if isinstance(found.ending, OperationalError):
            found.ending.usd = found.usd
            raise found.ending
        return found

    def _secrets(self) -> list[str]:
        given = self.workshop.sandbox.variables(with_secrets=True) | self.program.credentials()
        return [
            value
            for name, value in given.items()
            if is_secret_name(name) and len(value) >= _KEY_LENGTH
        ]


def _after_set_up(copy: Copy) -> str:
    try:
        return copy.capture()
    except Unusable as error:
        raise OperationalError(f"the set-up is unusable: {error}", fatal=True, usd=0.0) from error
