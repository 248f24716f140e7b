"""From settings to the sandbox, the programs and the coding tasks."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from skillratchet.agents.coding.claude import Claude
from skillratchet.agents.coding.coder import Coder
from skillratchet.agents.coding.codex import Codex
from skillratchet.agents.coding.command import Command
from skillratchet.agents.coding.preflight import preflight, refuse_flawed
from skillratchet.agents.coding.program import Limits, Program
from skillratchet.agents.coding.room import try_out
from skillratchet.agents.coding.sandbox import Sandbox
from skillratchet.agents.coding.today import Today
from skillratchet.agents.coding.workshop import Job, Workshop
from skillratchet.api.settings import Settings
from skillratchet.core.identity import digest
from skillratchet.core.shell import ShellCommand
from skillratchet.core.text import column_key
from skillratchet.core.values import Skill, Task
from skillratchet.models.spec import ModelOptions
from skillratchet.runner.runner import Runner
from skillratchet.skills.imports import is_instruction_file
from skillratchet.skills.storage import home_of, other_imports, root_of
from skillratchet.tasks.coding import COLUMNS, read_coding_task

VENDORS: dict[str, type[Claude | Codex]] = {"claude": Claude, "codex": Codex}
CALL_USD, STEPS, SECONDS, AT_ONCE = 1.0, 100, 1800.0, 4  # where the settings name none


class CodingParts:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        readable = [settings.folder / path.expanduser() for path in settings.sandbox_read]
        sandbox = Sandbox(settings.sandbox, readable, settings.sandbox_env)
        sandbox.hide([settings.workspace])
        sandbox.hide_project(settings.folder)
        self.workshop = Workshop(sandbox, settings.own("timeout", SECONDS))
        self.at_once = settings.own("concurrency", AT_ONCE)
        self.coders: list[Coder] = []
        self.jobs: dict[str, Job] = {}

    def coder(self, agent: str, settings: Settings) -> Coder:
        usd = settings.agent_usd
        limits = Limits(
            usd or CALL_USD, settings.own("max_steps", STEPS), settings.own("timeout", SECONDS)
        )
        kind, _, rest = agent.partition(":")
        program: Program
        if kind == "command":
            command = ShellCommand(rest, settings.folder, limits.seconds)
            program = Command(command if settings.sandbox else command.check(), limits, usd)
        else:
            model, at, url = rest.partition("@http")
            options = (
                settings.models.get(agent)
                or settings.models.get(f"{kind}:{model}")
                or ModelOptions()
            )
            options = options.model_copy(update={"url": f"http{url}"}) if at else options
            program = VENDORS[kind](model, options, limits, bool(settings.sandbox))
        self.coders.append(Coder(program, limits, self.workshop))
        return self.coders[-1]

    def jobs_of(self, tasks: Sequence[Task], private: Iterable[Path]) -> dict[str, Job]:
        source = self._settings.tasks
        file = Path(source) if isinstance(source, str | os.PathLike) else None
        folder = file.parent if file else Path()
        read = [read_coding_task(task.origin, task.input, task.metadata, folder) for task in tasks]
        jobs = self.workshop.jobs(read, filter(None, [*private, file, self._settings.workspace]))
        return {task.id: job for task, job in zip(tasks, jobs, strict=True)}

    def adopt(self, tasks: Sequence[Task], private: Iterable[Path]) -> list[Task]:
        """The tasks, now identified by their files' content instead of their paths."""
        self.jobs = self.jobs_of(tasks, private)
        return [_identified(task, self.jobs[task.id]) for task in tasks]

    def placing_notes(self, skill: Skill, path: Path | None) -> list[str]:
        """Where an instruction file will not be read as its user may think."""
        if not (path and path.is_file() and is_instruction_file(skill)):
            return []
        repos, root = {job.task.repo for job in self.jobs.values()}, root_of(path)
        today, others = Today.beside(path, repos), other_imports(skill, root)
        is_nested = not today and repos & {*home_of(path).resolve().parents}
        is_codex = str(self._settings.agent).startswith("codex")
        notes = {
            f"{path} stands in for the file at the repository's top. To measure it in its own "
            "place, make tasks for its folder: `tasks from-git FOLDER`.": is_nested,
            "Codex follows no @imports, so their blocks count only when it opens them.": (
                is_codex and path.name == "AGENTS.md" and len(skill.files) > 1
            ),
            "These imports are no part of the skill, and agents get them only as each task's "
            f"commit has them: {', '.join(others)}.": others,
            f"{' and '.join(today.copies if today else ())} repeats blocks of {path}. Agents get "
            "it without them, and `apply` does not change it.": today and today.copies,
        }
        return [note for note, applies in notes.items() if applies]

    @property
    def is_paid(self) -> bool:
        return any(each.program.name != "command" for each in self.coders)

    def prepare(self, with_programs: bool = True) -> None:
        if self.coders and with_programs:
            for coder in self.coders:
                coder.prepare()
        elif self.jobs or not self.coders:
            try_out(self.workshop.sandbox)

    async def try_first_task(self) -> None:
        """On a worker, where a missing test tool would score every paid rollout 0."""
        self.prepare()
        for job in list(self.jobs.values())[:1]:
            refuse_flawed([job.task.origin], [await self.workshop.flaws(job)])

    async def check_tasks(self, runner: Runner) -> None:
        if self.coders and (jobs := list(self.jobs.values())):
            trials = [(job.identity, partial(self.workshop.flaws, job)) for job in jobs]
            flaws = await preflight(runner, self.workshop.sandbox, trials)
            refuse_flawed([job.task.origin for job in jobs], flaws)


def _identified(task: Task, job: Job) -> Task:
    rest = {k: v for k, v in task.metadata.items() if column_key(k) not in COLUMNS}
    mark = digest(task.content, job.identity)[:16]
    return replace(task, metadata=rest | {"job": job.identity}, given_mark=mark)
