"""Asking the teacher, through the journal, and counting the replies that were of no use."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter, Teacher
from skillratchet.core.values import Case, Diagnosis, Edit, Skill
from skillratchet.runner.runner import Runner

_CRASHES_TO_STOP = 3


class Teaching:
    def __init__(self, runner: Runner, teacher: Teacher) -> None:
        self._runner, self._teacher = runner, teacher
        self.unusable = 0
        self.last_error = ""
        self.affordable = True
        self._crashes: dict[str, int | None] = {"diagnose": 0, "propose": 0}

    async def diagnose(
        self, skill: Skill, batches: Sequence[list[Case]], causes: list[str]
    ) -> list[list[Diagnosis]]:
        """For each batch, one diagnosis a case or none at all."""

        async def ask(cases: list[Case], meter: Meter) -> list[Any]:
            found = await self._teacher.diagnose(skill, cases, causes, meter)
            return [asdict(each) for each in found] if len(found) == len(cases) else []

        replies = await self._ask(
            "diagnose", [(skill, cases, partial(ask, cases)) for cases in batches]
        )
        return [[Diagnosis(**each) for each in reply] for reply in replies]

    async def propose(self, packs: Sequence[tuple[Skill, list[Case]]]) -> list[list[Edit]]:
        async def ask(skill: Skill, cases: list[Case], meter: Meter) -> list[Any]:
            return [asdict(each) for each in await self._teacher.propose(skill, cases, meter)]

        replies = await self._ask("propose", [(*pack, partial(ask, *pack)) for pack in packs])
        return [[Edit(**each) for each in reply] for reply in replies]

    async def _ask(self, method: str, asks: list[tuple[Skill, list[Case], Any]]) -> list[list[Any]]:
        questions = [
            (digest(method, skill.fingerprint, [case.task.id for case in cases]), ask)
            for skill, cases, ask in asks
        ]
        replies = await self._runner.teach(questions)
        self.affordable = self.affordable and None not in replies
        for reply in filter(None, replies):
            self.unusable += not reply["items"]
            self._note_crash(method, reply.get("error"))
        return [reply["items"] if reply else [] for reply in replies]

    def _note_crash(self, method: str, error: str | None) -> None:
        """A method that has never worked is a bug to mend, not a run to pay for."""
        crashes = self._crashes[method]
        self.last_error = error or self.last_error
        self._crashes[method] = crashes + 1 if error and crashes is not None else None
        if self._crashes[method] == _CRASHES_TO_STOP:
            raise UserError(f"The teacher's {method} failed on each of its first calls: {error}")
