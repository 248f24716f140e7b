"""A model as the scorer, with the user's rubric."""

from skillratchet.core.chat import Message, Request
from skillratchet.core.errors import OperationalError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.text import as_text, excerpt, json_objects, packaged_prompt, without_thinking
from skillratchet.core.values import Score, Task

_TOP_GRADE = 10
_TRIES = 3


class Judge:
    needs_answer = instant = False

    def __init__(self, model: Model, rubric: str) -> None:
        self._system = packaged_prompt(__package__, "judge", rubric=rubric)
        self.models = (model,)
        self.name, self.identity = f"judge:{model.name}", digest(model.identity, self._system)

    def check(self, task: Task) -> None:
        pass

    async def score(self, task: Task, output: str, meter: Meter) -> Score:
        parts = {
            "task": task.input,
            "options": "\n".join(task.options),
            "reference": as_text(task.answer),
        }
        shown = [f"<{tag}>\n{text}\n</{tag}>" for tag, text in parts.items() if text]
        shown.append(f"<output>\n{without_thinking(output)}\n</output>")
        request = Request(self._system, (Message("user", "\n\n".join(shown), task.media),))
        tries = 0
        while tries < _TRIES:
            done = await meter(self.models[0], request)
            reply, tries = done.message.text, tries + (not done.replayed)
            for found in reversed(list(json_objects(without_thinking(reply)))):
                if (grade := _grade(found.get("grade"))) is not None:
                    return Score(grade / _TOP_GRADE, as_text(found.get("reason")))
        # A judge that gives no grade says nothing about the agent.
        raise OperationalError(f"the judge gave no grade: {excerpt(reply)!r}", fatal=True)


def _grade(value: object) -> float | None:
    try:
        grade = float(as_text(value))
    except ValueError:
        return None
    return grade if 0 <= grade <= _TOP_GRADE else None
