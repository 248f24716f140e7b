"""Options, and the ways in which files name the right one."""

import ast
import json
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from string import ascii_uppercase as LETTERS
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.text import as_text, excerpt
from skillratchet.core.values import Task
from skillratchet.tasks.answers import normalise
from skillratchet.tasks.choices import option_index

MAX_LABELS = 200
_LETTERED = re.compile(r"\(?([A-Za-z])[.):]\s+(.*)", re.DOTALL)


def with_letters(options: Sequence[str]) -> list[str]:
    """As "A. first", "B. second", unless there are more options than letters."""
    if len(options) > len(LETTERS):
        return list(options)
    return [f"{letter}. {option}" for letter, option in zip(LETTERS, options, strict=False)]


def split_list(cell: Any) -> list[str]:
    """A list, or one written into a cell as JSON, as Python, a line each or between bars."""
    cell = cell.tolist() if hasattr(cell, "tolist") else cell  # as pandas gives lists
    if isinstance(cell, dict):
        cell = cell["text"] if isinstance(cell.get("text"), list) else list(cell.values())
    if not isinstance(cell, list | tuple):
        text = as_text(cell).strip()
        if text[:1] in ("[", "{"):
            for parse in (json.loads, ast.literal_eval):
                try:
                    return split_list(parse(text))
                except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
                    continue
        cell = re.split(r"\n\s*" if "\n" in text else r"\|", text.strip("|"))
    items = [as_text(each).strip() for each in cell]
    while items and not items[-1]:
        items.pop()
    return items


def with_options_listed(question: str, options: Sequence[str]) -> tuple[str, tuple[str, ...]]:
    """The question as a model is asked it, and the valid replies."""
    if not options:
        return question, ()
    if len(options) > len(LETTERS) or all(len(each) == 1 for each in options):
        return "\n".join([f"{question}\n\nAnswer with exactly one of:", *options]), tuple(options)
    listed = "\n".join(with_letters(options))
    asked = f"{question}\n\n{listed}\n\nAnswer with the letter of one option."
    return asked, tuple(LETTERS[: len(options)])


def without_letters(options: Sequence[str]) -> tuple[str, ...]:
    """Drop "A.", "B." and so on, since the agent letters the options itself."""
    parts = [match for option in options if (match := _LETTERED.fullmatch(option))]
    lettered = "".join(match[1].upper() for match in parts) == LETTERS[: len(options)]
    return tuple(match[2] for match in parts) if lettered else tuple(options)


def settle_answers(tasks: list[Task]) -> list[Task]:
    """Turn answers that are positions into letters. The whole file decides what they are."""
    asked = [task for task in tasks if task.options and isinstance(task.answer, str)]
    if all(normalise(as_text(task.answer)) in map(normalise, task.options) for task in asked):
        return [_by_text(task) if task.options else task for task in tasks]
    if not all(as_text(task.answer).isdecimal() for task in asked):
        return tasks
    numbers = [(int(as_text(task.answer)), task) for task in asked]
    from_zero = any(number == 0 for number, _ in numbers)
    if from_zero == any(number == len(task.options) for number, task in numbers):
        raise UserError(
            f"{asked[0].origin}: the answer {asked[0].answer} could count options from 0 or "
            "from 1. Give each answer as a letter or as the option's text."
        )
    positions = {id(task): number - (not from_zero) for number, task in numbers}
    return [_at(task, positions[id(task)]) if id(task) in positions else task for task in tasks]


def label_set(tasks: Sequence[Task]) -> tuple[str, ...]:
    """The answers, if they are a small set of names that keep recurring."""
    if any(task.options or not isinstance(task.answer, str) for task in tasks):
        return ()
    labels = Counter(as_text(task.answer) for task in tasks)
    named = all(re.search(r"[^\W\d]", label) and len(label) <= 80 for label in labels)
    few = 2 <= len(labels) <= min(MAX_LABELS, len(tasks) / 4)
    return tuple(sorted(labels)) if named and few else ()


def with_options(tasks: list[Task], options: Sequence[str] | str) -> list[Task]:
    """Give every task the same options: those listed, or with "answers" all the answers."""
    if isinstance(options, str):
        options = sorted({as_text(task.answer) for task in tasks} - {""})
        if not 2 <= len(options) <= MAX_LABELS:
            raise UserError(
                f"options = 'answers' needs 2 to {MAX_LABELS} different answers, and there are "
                f"{len(options)}, such as {excerpt(options[:3])}."
            )
    return [_by_text(replace(task, options=tuple(options), given_mark=task.mark)) for task in tasks]


def _by_text(task: Task) -> Task:
    """Keep an option whose text is a letter, as blood group B is, from being read as one."""
    answer, names = as_text(task.answer), [normalise(option) for option in task.options]
    if len(normalise(answer)) != 1 or normalise(answer) not in names:
        return task
    position = names.index(normalise(answer))
    return task if option_index(answer, task.options) == position else _at(task, position)


def _at(task: Task, position: int) -> Task:
    if position >= len(task.options):
        return task  # the scorer's check names it
    for answer in (LETTERS[position : position + 1], task.options[position]):
        if option_index(answer, task.options) == position:
            return replace(task, answer=answer)
    return task
