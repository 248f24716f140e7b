"""A teacher that needs no model: it turns failures into worked examples."""

from collections.abc import Sequence

from skillratchet.core.protocols import Meter, Model
from skillratchet.core.teaching import Case, Diagnosis, Edit
from skillratchet.core.text import as_text, excerpt
from skillratchet.core.values import Skill, Task
from skillratchet.tasks.answers import normalise
from skillratchet.tasks.choices import read_choice

_LONGEST_INPUT = 1200  # characters


class ExampleTeacher:
    name = identity = "examples"
    models: Sequence[Model] = ()

    async def diagnose(
        self, skill: Skill, cases: list[Case], causes: list[str], meter: Meter
    ) -> list[Diagnosis]:
        """A cause is the answer that was missed, since an example of it mends any confusion."""
        missed = (_meaning(case.task, as_text(case.task.answer)) for case in cases)
        return [Diagnosis(f"misses {excerpt(answer, 60)}") for answer in missed]

    async def propose(self, skill: Skill, cases: list[Case], meter: Meter) -> list[Edit]:
        return [Edit.add(_example(case.task), source=case.task.id) for case in cases]


def _meaning(task: Task, answer: str) -> str:
    """An option's text, since a letter means something else in each task."""
    chosen = read_choice(answer, task.options) if task.options else None
    return normalise(answer) if chosen is None else task.options[chosen]


def _example(task: Task) -> str:
    answer = as_text(task.answer[0] if isinstance(task.answer, list) else task.answer)
    answer = _meaning(task, answer) if task.options else answer
    return f"Example: {excerpt(task.input, _LONGEST_INPUT)}\nAnswer: {' '.join(answer.split())}"
