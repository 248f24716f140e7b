"""A program as an agent: on a coding task, on a graph's step, or on a plain question."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from skillratchet.agents.coding.coder import Coder, task_prompt
from skillratchet.agents.coding.kit import Kit, assets_of
from skillratchet.agents.coding.placing import put_in_home
from skillratchet.agents.coding.program import Transcript
from skillratchet.agents.coding.room import Room, open_room
from skillratchet.agents.coding.today import Today
from skillratchet.agents.coding.workshop import Job
from skillratchet.core.files import read_bytes
from skillratchet.core.identity import digest, media_digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.values import Reply, Skill, Step, Task
from skillratchet.skills.layout import instructions_for


class CodingAgent:
    """Its answer to a coding task is the patch. `jobs` has those tasks by id."""

    models: Sequence[Model] = ()

    def __init__(
        self, coder: Coder, jobs: Mapping[str, Job], version: str, skill_path: Path | None
    ) -> None:
        self.coder, self._jobs, self._assets = coder, jobs, assets_of(skill_path)
        self.name, self.usd = coder.program.name, coder.program.usd
        self.typical_usd = coder.program.typical_usd
        assets = {name: media_digest(str(path)) for name, path in self._assets.items()}
        self._today = Today.beside(skill_path, {job.task.repo for job in jobs.values()})
        beside = repr(self._today.files) if self._today else None
        self.identity = digest(coder.identity, version, assets, beside)

    async def act(self, task: Task, skill: Skill, meter: Meter) -> Reply:
        kit = Kit(instructions_for(skill, task, ()), self._assets, today=self._today)
        coder = self.coder
        if job := None if isinstance(task, Step) else self._jobs.get(task.id):
            prompt = task_prompt(task.input, job.task.paths)
            work = await coder.work(prompt, job.tree, [kit.for_repo(job.task.repo)], job.task.setup)
            found, output = work.transcript, coder.workshop.trees.diff(job.tree, work.tree)
        else:
            found = await answer(coder, task, kit)
            output = found.message
        read = "read" if coder.program.has_read(kit, found) else "not read"
        reading = [f"The skill was {read}."] * bool(kit.skill.text.strip())
        trace = "\n".join([*reading, *found.lines])
        if found.ending:
            found.ending.usd, found.ending.trace = found.usd, trace
            raise found.ending
        return Reply(output, trace, found.usd)


async def answer(coder: Coder, task: Task, kit: Kit) -> Transcript:
    """A step works in its graph's folder, and any other task in an empty one."""
    step = task if isinstance(task, Step) else None
    async with open_room(coder.workshop.sandbox, step.workdir if step else None) as room:
        put_in_home(room, kit, coder.program)
        prompt = _step_prompt(room, step) if step else _question(room, task)
        found = await coder.run(room, coder.launch(room, [kit]), prompt)
        for file in room.files("out/**/*") if step else ():
            assert step
            copy = step.out / file.relative_to(room.host.room / "out")
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, copy)
        return found


def _step_prompt(room: Room, step: Step) -> str:
    (room.host.room / "out").mkdir()
    given = [room.write(f"in/{f.producer}/{f.name}", read_bytes(f.path)) for f in step.inputs]
    prompt = step.input.replace(step.folder, str(room.inside.room / "out"))
    return _with_notes(prompt, "The inputs are also in these files:", given)


def _question(room: Room, task: Task) -> str:
    media = enumerate(map(Path, task.media), 1)
    files = [
        room.write(f"in/{n}{path.suffix}", read_bytes(path)) for n, path in media if path.is_file()
    ]
    options = "\n".join(["\n\nAnswer with exactly one of:", *task.options]) * bool(task.options)
    return _with_notes(task.input + options, "The files are:", files)


def _with_notes(prompt: str, title: str, files: Sequence[Path]) -> str:
    """The opening also keeps a task that starts with a slash from being taken for a command."""
    listed = [f"{title} {', '.join(map(str, files))}"] * bool(files)
    return "\n\n".join(["Nobody will answer questions, so decide for yourself.", *listed, prompt])
