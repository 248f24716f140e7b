"""Scorers that compare an output with the task's answer, at no cost."""

import json
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.text import as_text, excerpt, json_objects, without_thinking
from skillratchet.core.values import Score, Task
from skillratchet.tasks.answers import normalise, stated_answer, whole_phrase
from skillratchet.tasks.choices import read_choice
from skillratchet.tasks.numbers import read_number

_DECIMAL_COMMA = re.compile(
    r"\d,(?!\d{3}(?!\d))\d|\d[ '.\u00a0\u202f]\d{3}[,.]\d|\d[ '\u00a0]\d{3}"
)


class Matching:
    """`argument` is what follows the colon in a name such as "numeric:0.01"."""

    name = ""
    needs_answer = instant = True
    takes_argument = False
    models: Sequence[Model] = ()

    def __init__(self, argument: str = "") -> None:
        if argument and not self.takes_argument:
            raise UserError(f"The scorer {self.name!r} takes nothing after its name.")
        self.argument = argument
        self.identity = digest(self.name, argument)

    def check(self, task: Task) -> None:
        pass

    def grade(self, task: Task, output: str) -> Score:
        raise NotImplementedError

    async def score(self, task: Task, output: str, meter: Meter) -> Score:
        return self.grade(task, without_thinking(output))


class Exact(Matching):
    name = "exact"

    def grade(self, task: Task, output: str) -> Score:
        if not output:
            return _unreadable(task, "is empty")
        given = {normalise(output), normalise(stated_answer(output) or output)}
        whole = normalise(as_text(task.answer))
        return _verdict(task, bool(given & {whole, *map(normalise, _accepted(task))}))


class Contains(Matching):
    name = "contains"

    def grade(self, task: Task, output: str) -> Score:
        phrases = (whole_phrase(normalise(answer)) for answer in _accepted(task))
        return _verdict(task, any(phrase.search(normalise(output)) for phrase in phrases))


class Choice(Matching):
    name = "choice"

    def check(self, task: Task) -> None:
        for answer in _accepted(task):
            if read_choice(answer, task.options) is None:
                among = (
                    f"one of its options {excerpt(task.options)}" if task.options else "a letter"
                )
                raise ValueError(f"the answer {excerpt(answer)!r} is not {among}")

    def grade(self, task: Task, output: str) -> Score:
        chosen = read_choice(output, task.options)
        if chosen is None:
            return _unreadable(task, "does not pick one option")
        return _verdict(task, chosen in (read_choice(a, task.options) for a in _accepted(task)))


class ByTask(Choice):
    """The default: choice for a task with options, and exact match for any other."""

    name = "default"
    _exact = Exact()

    def check(self, task: Task) -> None:
        if task.options:
            super().check(task)

    def grade(self, task: Task, output: str) -> Score:
        return super().grade(task, output) if task.options else self._exact.grade(task, output)


class Numeric(Matching):
    name = "numeric"
    takes_argument = True

    def __init__(self, argument: str = "") -> None:
        super().__init__(argument)
        try:
            self._tolerance = abs(Fraction(argument or "1e-9"))
        except (ValueError, ZeroDivisionError) as error:
            raise UserError(
                f"numeric:{argument} needs a relative tolerance such as 0.01."
            ) from error

    def check(self, task: Task) -> None:
        for answer in _accepted(task):
            stated = stated_answer(answer) or answer
            if read_number(answer) is None:
                raise ValueError(f"the answer {excerpt(answer)!r} is not a number")
            if _DECIMAL_COMMA.search(stated):
                raise ValueError(f"the answer {excerpt(stated)!r} is ambiguous; write it as 1234.5")

    def grade(self, task: Task, output: str) -> Score:
        given = read_number(output)
        if given is None:
            return _unreadable(task, "has no number")
        wanted = (read_number(answer) or Fraction() for answer in _accepted(task))
        return _verdict(task, any(abs(given - n) <= self._tolerance * abs(n) for n in wanted))


class Regex(Matching):
    """With no pattern, each answer is one. A pattern's first group must equal the answer."""

    name = "regex"
    takes_argument = True

    def __init__(self, argument: str = "") -> None:
        super().__init__(argument)
        try:
            self._pattern = re.compile(argument, re.MULTILINE)
        except re.error as error:
            raise UserError(f"The scorer's pattern {argument!r} is not valid: {error}.") from error
        self.needs_answer = not argument or self._pattern.groups > 0

    def check(self, task: Task) -> None:
        for answer in () if self.argument else _accepted(task):
            try:
                re.compile(answer)
            except re.error as error:
                raise ValueError(
                    f"the answer {answer!r} is not a valid pattern: {error}"
                ) from error

    def grade(self, task: Task, output: str) -> Score:
        if not self.argument:
            return _verdict(task, any(re.search(a, output, re.MULTILINE) for a in _accepted(task)))
        matches = list(self._pattern.finditer(output))
        if not matches:
            return Score(0.0, f"The output must match {self.argument}", not self.needs_answer)
        if not self.needs_answer:
            return Score(1.0)
        return _verdict(task, normalise(matches[-1][1] or "") in map(normalise, _accepted(task)))


class JsonFields(Matching):
    """The share of the answer's fields, or of those listed, that the output has right."""

    name = "json"
    takes_argument = True

    def check(self, task: Task) -> None:
        self._wanted(task)

    def grade(self, task: Task, output: str) -> Score:
        objects, wanted = list(json_objects(output)), self._wanted(task)
        if not objects:
            return _unreadable(task, "has no JSON object")
        given = _flatten(objects[-1])
        wrong = [
            f"{name} should be {json.dumps(value, ensure_ascii=False, default=str)}"
            for name, value in wanted.items()
            if name not in given or normalise(as_text(given[name])) != normalise(as_text(value))
        ]
        return Score(1 - len(wrong) / len(wanted), "; ".join(wrong))

    def _wanted(self, task: Task) -> dict[str, Any]:
        fields = _flatten(next(json_objects(as_text(task.answer)), {}))
        if not fields:
            raise ValueError(
                f"the answer {excerpt(task.answer)!r} is not a JSON object with fields"
            )
        listed = [name.strip() for name in self.argument.split(",") if name.strip()]
        if missing := [name for name in listed if name not in fields]:
            raise ValueError(f"the answer has no field {missing[0]!r}")
        return {name: fields[name] for name in listed or fields}


MATCHING = {kind.name: kind for kind in (Choice, Exact, Numeric, Contains, Regex, JsonFields)}


def _accepted(task: Task) -> list[str]:
    """A list of answers means that any one is right."""
    answers = task.answer if isinstance(task.answer, list) else [task.answer]
    return [text for answer in answers if (text := as_text(answer))]


def _verdict(task: Task, right: bool) -> Score:
    return Score(1.0) if right else Score(0.0, f"Expected: {as_text(task.answer)}")


def _unreadable(task: Task, problem: str) -> Score:
    return Score(0.0, f"The output {problem}. Expected: {as_text(task.answer)}", readable=False)


def _flatten(record: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for name, value in record.items():
        nested = isinstance(value, dict) and value
        flat |= _flatten(value, f"{prefix}{name}.") if nested else {prefix + name: value}
    return flat
