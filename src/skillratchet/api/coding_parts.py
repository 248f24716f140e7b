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
from skillratchet.agents.coding.program import Limits, Program
from skillratchet.agents.coding.room import try_out
from skillratchet.agents.coding.sandbox import Sandbox
from skillratchet.agents.coding.workshop import Job, Workshop
from skillratchet.api.settings import Settings
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.shell import ShellCommand
from skillratchet.core.text import column_key, count
from skillratchet.core.values import Task
from skillratchet.models.spec import ModelOptions
from skillratchet.runner.calls import Outcome
from skillratchet.runner.runner import Runner
from skillratchet.tasks.coding import COLUMNS, read_coding_task

VENDORS: dict[str, type[Claude | Codex]] = {"claude": Claude, "codex": Codex}
CALL_USD, STEPS, SECONDS, AT_ONCE = 1.0, 100, 1800.0, 4  # where the settings name none
_SHOWN = 3


class CodingParts:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        readable = [settings.folder / path.expanduser() for path in settings.sandbox_read]
        sandbox = Sandbox(settings.sandbox, readable, settings.sandbox_env)
        sandbox.hide([settings.workspace])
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

    @property
    def is_paid(self) -> bool:
        return any(each.program.name != "command" for each in self.coders)

    def prepare(self) -> None:
        for coder in self.coders:
            coder.prepare()
        if not self.coders:
            try_out(self.workshop.sandbox)

    async def check_tasks(self, runner: Runner) -> None:
        """Before anything is paid for, and once for each task."""
        if not (self.coders and self.jobs):
            return
        runner.stage = lambda: "checking the tasks' tests"
        flaws, stop = await runner.in_parallel(
            [partial(self._flaws, runner, j) for j in self.jobs.values()]
        )
        runner.stage = str
        if unfit := [each[0] for each in flaws if each]:
            listed = "\n".join(unfit[:_SHOWN])
            raise UserError(
                f"{count(len(unfit), 'task')} cannot tell a good change from a bad one. Tests have "
                f"no network, and see only the tools on the path and in sandbox_read.\n{listed}"
            )
        if stop:
            raise stop

    async def _flaws(self, runner: Runner, job: Job) -> list[str]:
        key = f"fit:{digest(job.identity, self.workshop.sandbox.identity)}"
        if runner.journal.last(key):
            return []

        async def work() -> Outcome:
            return Outcome({"flaws": await self.workshop.flaws(job)}, stored=False)

        flaws = (await runner.calls.make(key, "score", lambda: 0.0, work)).value["flaws"]
        if not flaws:
            runner.journal.append("free", {"value": {}}, run=runner.run, key=key)
        return [f"{job.task.origin}: {each}" for each in flaws]


def _identified(task: Task, job: Job) -> Task:
    rest = {k: v for k, v in task.metadata.items() if column_key(k) not in COLUMNS}
    mark = digest(task.content, job.identity)[:16]
    return replace(task, metadata=rest | {"job": job.identity}, given_mark=mark)
