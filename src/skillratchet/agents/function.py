"""A user's Python function as the agent."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from skillratchet.core.calling import call_user, check_signature, signature_of
from skillratchet.core.errors import OperationalError
from skillratchet.core.identity import digest, name_of, source_digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.values import Reply, Skill, Task


class FunctionAgent:
    models: Sequence[Model] = ()

    def __init__(
        self, function: Callable[..., Any], version: str, usd: float | None, seconds: float
    ) -> None:
        check_signature(function, "agent", "task", "skill")
        self.function, self._seconds, self.usd = function, seconds, usd
        self.name, self.identity = name_of(function), digest(source_digest(function), version)

    @property
    def returns_only_text(self) -> bool:
        with suppress(ValueError):
            return signature_of(self.function).return_annotation in (str, "str")
        return False

    async def act(self, task: Task, skill: Skill, meter: Meter) -> Reply:
        own_copy = Skill(skill.text, dict(skill.files))
        result = await call_user(self.function, task, own_copy, seconds=self._seconds)
        if not isinstance(result, Reply):
            return Reply(result)
        said = {name: getattr(result, name) for name in ("usd", "tokens", "turns")}
        costs: dict[str, Any] = {k: cost(v) for k, v in said.items() if v is not None}
        return replace(result, **costs) if costs else result


def cost(reported: Any) -> float:
    """A cost that is not one stops the run, since the cap could no longer hold."""
    with suppress(TypeError, ValueError):
        if 0 <= float(reported) < math.inf:
            return float(reported)
    raise OperationalError(f"the agent reported a cost of {reported!r}", fatal=True)
