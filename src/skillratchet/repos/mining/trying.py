"""Whether a commit's tests fail before it and pass after it, twice."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Literal

from skillratchet.agents.coding.copy import Copy
from skillratchet.agents.coding.room import Room, open_room
from skillratchet.agents.coding.workshop import Job, Workshop
from skillratchet.repos.mining.change import Change
from skillratchet.tasks.coding import CodingTask

Reason = Literal["setup_fails", "fails_after", "passes_before", "flaky"]


@dataclass(frozen=True)
class Tried:
    """With no `reason` it is kept. `regression` has numbers of its old cases."""

    reason: Reason | None = None
    detail: str = ""
    regression: list[int] = field(default_factory=list)
    builds_on: list[str] = field(default_factory=list)


class _Dropped(Exception):
    def __init__(self, reason: Reason, detail: str = "") -> None:
        self.tried = Tried(reason, detail)


class Trials:
    def __init__(self, workshop: Workshop) -> None:
        self._workshop = workshop
        self._suspects: set[str] = set()  # cases that have failed, and so are tried apart

    async def attempt(self, change: Change, old_cases: Sequence[int]) -> Tried:
        """The second round is the check that every task gets before a paid run."""
        try:
            regression = await self._first_round(change, sorted(old_cases))
        except _Dropped as dropped:
            return dropped.tried
        recipe, tests = change.recipe, (change.hidden_test, change.regression_test(regression))
        task = CodingTask("", "", change.repo, *tests, recipe.setup, restore=recipe.test_files)
        job = Job(task, change.start, change.hidden)
        if flaws := await self._workshop.flaws(job, change.solved):
            return Tried("flaky", f"The second time, {flaws[0]}")
        return Tried(regression=regression, builds_on=await asyncio.to_thread(change.builds_on))

    async def _first_round(self, change: Change, old_cases: list[int]) -> list[int]:
        """Each side is set up once, and the dear regression tests come last."""
        check = self._workshop.check
        async with self._copy(change, change.solved) as (after, without_hidden_after):
            if not (done := await check(after, change.hidden_test)).passed:
                raise _Dropped("fails_after", done.output)
            async with self._copy(change, change.start) as (before, without_hidden_before):
                if (await check(before, change.hidden_test)).passed:
                    raise _Dropped("passes_before")
                await asyncio.to_thread(without_hidden_after)
                await asyncio.to_thread(without_hidden_before)
                for room in after, before:
                    old_cases = await self._passing(change, room, old_cases)
        return old_cases

    @asynccontextmanager
    async def _copy(
        self, change: Change, tree: str
    ) -> AsyncIterator[tuple[Room, Callable[[], None]]]:
        """Set up, and with the hidden files. The function takes those out again."""
        workshop, trees = self._workshop, self._workshop.trees
        async with open_room(workshop.sandbox) as room:
            copy = await asyncio.to_thread(Copy, trees, room.host.repo, tree)
            if not (done := await workshop.check(room, change.recipe.setup, network=True)).passed:
                raise _Dropped("setup_fails", done.output)
            await asyncio.to_thread(
                lambda: copy.switch(trees.edited(tree, trees.entries(change.hidden)))
            )
            yield room, lambda: copy.switch(tree)

    async def _passing(self, change: Change, room: Room, numbers: list[int]) -> list[int]:
        """A set that fails is halved, until the files at fault are found."""
        if len(numbers) > 1:
            apart = [n for n in numbers if change.old_cases[n] in self._suspects]
            if apart:
                sets = [[n for n in numbers if n not in apart], *([n] for n in apart)]
                return sorted([n for each in sets for n in await self._passing(change, room, each)])
        if (await self._workshop.check(room, change.regression_test(numbers))).passed:
            return numbers
        if len(numbers) == 1:
            self._suspects.update(change.old_cases[numbers[0] : numbers[0] + 1])
            return []
        halves = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
        return [n for each in halves for n in await self._passing(change, room, each)]
