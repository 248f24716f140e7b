"""Asking the teacher, through the journal, and counting the replies that were of no use."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter, Teacher
from skillratchet.core.teaching import Case, Diagnosis, Edit
from skillratchet.core.values import Skill, Tier
from skillratchet.runner.runner import Runner

_CRASHES_TO_STOP = 4


class Teaching:
    def __init__(self, runner: Runner, teacher: Teacher) -> None:
        self._runner, self._teacher = runner, teacher
        self.unusable = 0
        self.last_error = ""
        self.affordable = True
        self._crashed: dict[str, list[str]] = {"diagnose": [], "propose": []}  # in a row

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

    async def tiers(self, skill: Skill, batches: Sequence[list[Case]]) -> list[list[Tier]]:
        """The teacher hears of no earlier cause, and of its diagnoses only the tiers are kept."""

        async def ask(cases: list[Case], meter: Meter) -> list[Any]:
            found = await self._teacher.diagnose(skill, cases, [], meter)
            return [each.tier for each in found] if len(found) == len(cases) else []

        asks = [(skill, cases, partial(ask, cases)) for cases in batches]
        return await self._ask("diagnose", asks, discreet=True)

    async def propose(self, packs: Sequence[tuple[Skill, list[Case]]]) -> list[list[Edit]]:
        async def ask(skill: Skill, cases: list[Case], meter: Meter) -> list[Any]:
            return [asdict(each) for each in await self._teacher.propose(skill, cases, meter)]

        replies = await self._ask("propose", [(*pack, partial(ask, *pack)) for pack in packs])
        return [[Edit(**each) for each in reply] for reply in replies]

    async def _ask(
        self, method: str, asks: list[tuple[Skill, list[Case], Any]], discreet: bool = False
    ) -> list[list[Any]]:
        questions = [
            (digest(method, skill.fingerprint, [case.task.id for case in cases]), ask)
            for skill, cases, ask in asks
        ]
        replies = await self._runner.teach(questions, discreet)
        self.affordable = self.affordable and None not in replies
        for reply in filter(None, replies):
            self.unusable += not reply["items"]
            if "error" in reply:
                self.last_error = reply["error"]
                self._crashed[method].append(reply["key"])
            else:
                self._crashed[method].clear()
        if len(self._crashed[method]) >= _CRASHES_TO_STOP:
            # That is a bug to mend, not a run to pay for. Its cause may lie outside the source.
            for key in self._crashed[method]:
                self._runner.calls.void(key, "teacher")
            raise UserError(f"The teacher's {method} failed again and again: {self.last_error}")
        return [reply["items"] if reply else [] for reply in replies]
