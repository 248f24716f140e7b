"""Coding tasks as trees, and their tests run on a tree."""

import asyncio
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from skillratchet.agents.coding.copy import Copy
from skillratchet.agents.coding.room import Room, open_room
from skillratchet.agents.coding.sandbox import Sandbox
from skillratchet.agents.coding.sources import Sources
from skillratchet.agents.coding.trees import EMPTY, Trees
from skillratchet.core.errors import OperationalError, UserError
from skillratchet.core.git import GitError
from skillratchet.core.identity import digest
from skillratchet.core.text import excerpt, keep_ends
from skillratchet.tasks.coding import CodingTask, matches

_OUTPUT_TOKENS = 700
_NO_PROGRAM = re.compile(
    r"(?m)^\S*sh: .*(not found|Permission denied|cannot open|No such file)"
    r"|^\S*python\S*: (No module named|can't open file)"
)


@dataclass(frozen=True)
class Job:
    """A task with its `tree` to start from, and the tree of its `hidden` files."""

    task: CodingTask
    tree: str
    hidden: str

    @property
    def identity(self) -> str:
        task = self.task
        tests = task.hidden_test, task.regression_test, task.setup
        return digest(self.tree, self.hidden, tests, task.paths, task.restore)

    def outside(self, changed: Iterable[str]) -> list[str]:
        allowed = self.task.paths or ["."]
        return [path for path in changed if not matches(path, allowed)]


@dataclass(frozen=True)
class Check:
    passed: bool
    output: str = ""


@dataclass(frozen=True)
class Tested:
    hidden: Check
    regression: Check
    undone: list[str] = field(default_factory=list)


class Workshop:
    def __init__(self, sandbox: Sandbox, seconds: float) -> None:
        self.sandbox, self.trees, self._seconds = sandbox, Trees(), seconds
        self.sources = Sources(self.trees)
        self.laid_over = self.sources.laid_over

    def jobs(self, tasks: Sequence[CodingTask], private: Iterable[Path]) -> list[Job]:
        """What is `private`, and any task's answers, is taken out of every repository."""
        secret = {path.resolve() for path in private} | {p for t in tasks for p in t.answers}
        self.sandbox.hide([*secret, *(task.repo for task in tasks)])

        @cache
        def start(repo: Path, commit: str) -> str:
            tree = self.sources.tree_of(repo, commit)
            names = {p.relative_to(repo).as_posix() for p in secret if repo in p.parents}
            found = [path for path in self.trees.entries(tree) if names and _under(path, names)]
            return self.trees.edited(tree, dict.fromkeys(found))

        jobs = []
        for task in tasks:
            try:
                hidden = self.laid_over(EMPTY, task.hidden_files) if task.hidden_files else EMPTY
                jobs.append(Job(task, start(task.repo, task.commit), hidden))
            except GitError as error:
                commit = task.commit or "HEAD"
                raise UserError(
                    f"{task.origin}: git cannot read {commit} of {task.repo}: {error}"
                ) from error
        return jobs

    def as_tested(self, job: Job, tree: str) -> str:
        undone = filter(job.task.restores, self.trees.changed(job.tree, tree))
        return self.trees.restored(tree, job.tree, list(undone))

    async def test(self, job: Job, tree: str) -> Tested:
        """Regression tests run first, since their command might also find the hidden ones."""
        trees, task = self.trees, job.task
        undone = trees.changed(tree, tree := self.as_tested(job, tree))
        async with open_room(self.sandbox) as room:
            copy = await asyncio.to_thread(Copy, trees, room.host.repo, tree)
            if not (set_up := await self.check(room, task.setup, network=True)).passed:
                await self._set_up_untouched(job)
                failed = Check(False, f"The set-up failed on the changed files. {set_up.output}")
                return Tested(failed, failed, undone)
            regression = await self.check(room, task.regression_test)
            await asyncio.to_thread(
                lambda: copy.switch(trees.edited(tree, trees.entries(job.hidden)))
            )
            return Tested(await self.check(room, task.hidden_test), regression, undone)

    async def check(
        self, room: Room, line: str, env: dict[str, str] | None = None, network: bool = False
    ) -> Check:
        if not line:
            return Check(True)
        ended = await room.run(line, self._seconds, env=env, network=network)
        said = keep_ends((ended.stdout + ended.stderr)[-200_000:], _OUTPUT_TOKENS).strip()
        return Check(not ended.code and not ended.cut, f"{said}\n{ended.cut}".strip())

    async def set_up(self, room: Room, line: str) -> None:
        if not (done := await self.check(room, line, network=True)).passed:
            raise OperationalError(
                f"the set-up failed: {excerpt(done.output[-300:], 300)}", usd=0.0
            )

    async def flaws(self, job: Job, solved: str = "") -> list[str]:
        """Why its tests cannot tell a good change from a bad one, or else from no change.

        `solved` is the tree of its solution, if that is in no file.
        """
        task, found = job.task, []
        tree = self.laid_over(job.tree, task.solution) if task.solution else solved
        what = "the naive solution" if task.naive else "the untouched repository"
        naive = await self.test(
            job, self.laid_over(job.tree, task.naive) if task.naive else job.tree
        )
        if not naive.regression.passed:
            found.append(f"{what} fails the regression tests:\n{naive.regression.output}")
        if naive.hidden.passed:
            found.append(f"{what} passes the hidden tests.")
        elif not tree and _NO_PROGRAM.search(naive.hidden.output):
            advice = "If the agent is to make what is missing, give the task a solution"
            found.append(
                f"the hidden tests cannot run in the sandbox. {advice}.\n{naive.hidden.output}"
            )
        if tree:
            golden = await self.test(job, tree)
            checks = {"hidden": golden.hidden, "regression": golden.regression}
            found += [
                f"the solution fails the {n} tests:\n{c.output}"
                for n, c in checks.items()
                if not c.passed
            ]
            if outside := job.outside(self.trees.changed(job.tree, tree)):
                found.append(f"the solution changes {outside[0]}, which is not in its paths.")
        return found

    async def _set_up_untouched(self, job: Job) -> None:
        """If that fails too, it is not the change's fault."""
        async with open_room(self.sandbox) as room:
            await asyncio.to_thread(Copy, self.trees, room.host.repo, job.tree)
            await self.set_up(room, job.task.setup)


def _under(path: str, names: set[str]) -> bool:
    parts = path.split("/")
    return any("/".join(parts[:n]) in names for n in range(1, len(parts) + 1))
