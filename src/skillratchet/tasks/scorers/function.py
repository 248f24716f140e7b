"""A user's Python function as the scorer."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

from skillratchet.core.calling import call_user, check_signature
from skillratchet.core.identity import name_of, source_digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.text import as_text
from skillratchet.core.values import Score, Task


class FunctionScorer:
    needs_answer = instant = False
    models: Sequence[Model] = ()

    def __init__(self, function: Callable[..., Any], seconds: float) -> None:
        check_signature(function, "scorer", "task", "output")
        self.function, self._seconds = function, seconds
        self.name, self.identity = name_of(function), source_digest(function)

    def check(self, task: Task) -> None:
        pass

    async def score(self, task: Task, output: str, meter: Meter) -> Score:
        result = await call_user(self.function, task, output, seconds=self._seconds)
        if not isinstance(result, Score):
            result = Score(*result) if isinstance(result, tuple) else Score(result)
        value = result.value.item() if hasattr(result.value, "item") else result.value
        if not isinstance(value, Real) or not 0 <= float(value) <= 1:
            raise ValueError(f"a score is a number from 0 to 1, and it returned {value!r}")
        return Score(float(value), as_text(result.feedback), result.readable)
