"""A user's object with `diagnose` and `propose` as the teacher."""

from collections.abc import Sequence
from typing import Any

from skillratchet.core.calling import call_user, check_signature
from skillratchet.core.errors import UserError
from skillratchet.core.identity import name_of, source_digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.teaching import Case, Diagnosis, Edit
from skillratchet.core.values import Skill


class CustomTeacher:
    models: Sequence[Model] = ()

    def __init__(self, teacher: Any, seconds: float) -> None:
        self.name = name_of(teacher)
        if not all(callable(getattr(teacher, name, None)) for name in ("diagnose", "propose")):
            raise UserError(f"The teacher {self.name} needs the methods diagnose and propose.")
        check_signature(teacher.diagnose, "teacher's", "cases")
        check_signature(teacher.propose, "teacher's", "skill", "cases")
        self._teacher, self._seconds = teacher, seconds
        self.identity = "".join(map(source_digest, (teacher, teacher.diagnose, teacher.propose)))

    async def diagnose(
        self, skill: Skill, cases: list[Case], causes: list[str], meter: Meter
    ) -> list[Diagnosis]:
        reply = await call_user(self._teacher.diagnose, cases, seconds=self._seconds)
        return _listed(reply, Diagnosis)

    async def propose(self, skill: Skill, cases: list[Case], meter: Meter) -> list[Edit]:
        reply = await call_user(self._teacher.propose, skill, cases, seconds=self._seconds)
        return _listed(reply, Edit)


def _listed(reply: Any, kind: type) -> list[Any]:
    if reply is None or isinstance(reply, str):
        return []  # nothing, or prose: counted as an unusable reply
    items = [reply] if isinstance(reply, kind) else list(reply)
    if not all(isinstance(item, kind) for item in items):
        raise TypeError(f"it must return a list of sr.{kind.__name__}")
    return items
