"""Deciding which column fills which field of a task."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.text import column_key, did_you_mean, placeholders
from skillratchet.tasks.coding import MARKS

USUAL_NAMES = {
    "answer": ("answer", "target", "label", "expected", "expected_output", "gold", "ground_truth"),
    "input": ("input", "question", "prompt", "text", "query"),
    "id": ("id", "task_id", "question_id"),
    "options": ("options", "choices"),
    "group": ("group", "group_id"),
    "category": ("category",),
    "media": ("media",),
    "pinned": ("pinned",),
}
_SEVERAL = ("input", "options", "media")
_OPTION_COLUMN = re.compile(r"(?:(?:option|choice)_?)?([a-j])|(?:option|choice)_?(\d)")

Columns = dict[str, list[str]]


@dataclass(frozen=True)
class Layout:
    """What the user said about a task file. `wanted` are the skill's placeholders."""

    columns: Mapping[str, str | Sequence[str]] = field(default_factory=dict)
    template: str | None = None
    wanted: Sequence[str] = ()
    needs_answer: bool = True
    videos: Path | None = None  # their folder, if not the task file's
    expects_videos: bool = False

    def mapped(self) -> Columns:
        if unknown := set(self.columns) - set(USUAL_NAMES):
            raise UserError(
                f"columns: a task has no field {min(unknown)!r}. "
                f"Write FIELD=COLUMN, with a field from: {', '.join(USUAL_NAMES)}."
            )
        found = {
            name: [column_key(each) for each in ([given] if isinstance(given, str) else given)]
            for name, given in self.columns.items()
        }
        if self.template is not None:
            found["input"] = placeholders(self.template)
            if not found["input"]:
                raise UserError("The template has no {{column}} placeholder.")
        return {name: list(filter(None, columns)) for name, columns in found.items()}

    def known(self) -> set[str]:
        return {*self.wanted, *MARKS, "request"}.union(
            *USUAL_NAMES.values(), *self.mapped().values()
        )


def choose_columns(source: str, present: Sequence[str], layout: Layout) -> Columns:
    """The columns of each field. The answer's column fills no other."""
    chosen = layout.mapped()
    _check_mapped(source, present, chosen)
    for name in USUAL_NAMES:
        if name not in chosen:
            chosen[name] = _usual(source, name, present, chosen, layout)
    have = f"Its columns are: {', '.join(present)}."
    if not chosen["input"]:
        lacks_answer = layout.needs_answer and not chosen["answer"]
        pair = present if len(present) == 2 and lacks_answer else ("NAME", "NAME")
        flags = f"--columns input={pair[0]}" + f" --columns answer={pair[1]}" * lacks_answer
        raise UserError(f"{source}: no input column. {have} Name it, as in: {flags}")
    if layout.needs_answer and not chosen["answer"]:
        if shown := set(USUAL_NAMES["answer"]) & set(chosen["input"]):
            raise UserError(f"{source}: the input has {min(shown)!r}, which would show the answer.")
        if set(present) - {*chosen["input"], *chosen["id"]} != {"category"}:
            raise UserError(
                f"{source}: no answer column. {have} Name it with --columns answer=NAME, "
                "or use a scorer that needs none: a judge, a command or a function."
            )
        chosen["answer"], chosen["category"] = ["category"], []
    if leaked := set(chosen["answer"]) & set(layout.wanted):
        raise UserError(f"{source}: the skill's {{{{{leaked.pop()}}}}} would show the answer.")
    return chosen


def _check_mapped(source: str, present: Sequence[str], mapped: Columns) -> None:
    for name, columns in mapped.items():
        if missing := [column for column in columns if column not in present]:
            raise UserError(
                f"{source}: no column {missing[0]!r} for the {name}."
                f"{did_you_mean(missing[0], present)} Its columns are: {', '.join(present)}."
            )
        if len(columns) > 1 and name not in _SEVERAL:
            raise UserError(f"{source}: the {name} takes one column, not {len(columns)}.")
        if name != "answer" and (both := set(columns) & set(mapped.get("answer", ()))):
            raise UserError(f"{source}: {both.pop()!r} is the answer, so it cannot be the {name}.")


def _usual(
    source: str, name: str, present: Sequence[str], chosen: Columns, layout: Layout
) -> list[str]:
    # Any column but the answer's may also serve as the id, the group or the category.
    shareable = name in ("id", "group", "category")
    taken = {*chosen.get("answer", ())}.union(*(() if shareable else chosen.values()))
    free = [column for column in present if column not in taken]
    found = [column for column in USUAL_NAMES[name] if column in free]
    if name == "input" and not found and "request" in free:
        return ["request"]
    if name == "input" and (wanted := [column for column in layout.wanted if column in free]):
        return wanted if set(wanted) & set(found) or len(found) != 1 else [*wanted, *found]
    if name == "options" and not found:
        return _option_columns(free)
    if len(found) > 1 and name in ("input", "answer"):
        both = f", or input={','.join(found)} for all" if name == "input" else ""
        raise UserError(
            f"{source}: {' and '.join(map(repr, found))} could each be the {name}. "
            f"Choose with --columns {name}={found[-1]}{both}."
        )
    return found[:1]


def _option_columns(free: list[str]) -> list[str]:
    """Columns such as A, B, C, D or option_1, option_2."""
    marks = {
        match[1] or match[2]: column
        for column in free
        if (match := _OPTION_COLUMN.fullmatch(column))
    }
    run = "".join(sorted(marks))
    in_order = any(order.startswith(run) for order in ("abcdefghij", "123456789", "0123456789"))
    enough = len(run) > 2 or (len(run) == 2 and all(len(each) > 1 for each in marks.values()))
    return [marks[mark] for mark in run] if in_order and enough else []
