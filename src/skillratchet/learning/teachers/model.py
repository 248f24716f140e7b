"""A model as the teacher."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from skillratchet.core.chat import Message, Request
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.teaching import Case, Diagnosis, Edit, Rejected
from skillratchet.core.text import (
    as_text,
    count_tokens,
    excerpt,
    json_objects,
    keep_ends,
    packaged_prompt,
    without_thinking,
)
from skillratchet.core.values import Skill, Tier
from skillratchet.learning.teachers.examples import ExampleTeacher
from skillratchet.skills.blocks import Block
from skillratchet.skills.edits import skill_blocks

LONGEST_PROMPT = 16_000  # tokens; more costs money and adds little
_ESTIMATE_TO_REAL = 0.6  # logs full of digits take more tokens than our estimate
_MOST_CAUSES = 40


class ModelTeacher:
    """With `by_answer`, a cause is the answer that was missed, and the model only writes edits."""

    def __init__(self, model: Model, by_answer: bool = False) -> None:
        self._model, self.models, self._by_answer = model, (model,), by_answer
        self._prompts = {
            name: packaged_prompt(__package__, name) for name in ("diagnose", "files", "propose")
        }
        self.name, self.identity = model.name, digest(model.identity)

    async def diagnose(
        self, skill: Skill, cases: list[Case], causes: list[str], meter: Meter
    ) -> list[Diagnosis]:
        if self._by_answer:
            return await ExampleTeacher().diagnose(skill, cases, causes, meter)
        known = "\n".join(f"- {cause}" for cause in causes[:_MOST_CAUSES]) or "(none yet)"
        sections = [("skill", {"": _by_file(skill)}), ("known_causes", {"": known})]
        sections += _failures(cases)
        found, names = {}, {_gist(cause): cause for cause in causes}
        system = self._prompts["diagnose"] + f"\n\n{self._prompts['files']}" * (
            len(skill.files) > 1
        )
        items = await self._ask(system, sections, "cause", meter)
        for position, item in enumerate(items, 1):
            number = _number(item.get("case")) or position * (len(items) == len(cases))
            tier = as_text(item.get("tier")).strip().lower()
            cause = names.setdefault(_gist(item["cause"]), excerpt(item["cause"]))
            found[number] = Diagnosis(
                "" if cause.lower() in get_args(Tier) else cause,  # small models mix the two up
                tier if tier in get_args(Tier) else "defect",  # type: ignore[arg-type]
                excerpt(item.get("note"), 300),
                item.get("bad_label") is True,
                as_text(item.get("file")).strip() or None,
            )
        numbers = range(1, len(cases) + 1)
        usable = any(number in found for number in numbers)
        return [found.get(number, Diagnosis("")) for number in numbers] if usable else []

    async def propose(self, skill: Skill, cases: list[Case], meter: Meter) -> list[Edit]:
        blocks, several = skill_blocks(skill), len(skill.files) > 1
        numbered = "\n\n".join(
            f"[{number}{f', in {block.file}' * several}{', frozen' * block.frozen}] {block.text}"
            for number, block in enumerate(blocks, 1)
        )
        nearby = {near.task.id: near for case in cases for near in case.nearby[:1]}
        successes = [("success", _parts(near)) for near in nearby.values()]
        rejected = "\n".join(map(_rejection, cases[0].rejected))
        sections = [("skill", {"": numbered or "(empty)"})]
        # Before the failures, since a small model copies whatever it read last.
        sections += [("rejected", {"": rejected})] * bool(rejected) + successes + _failures(cases)
        items = await self._ask(self._prompts["propose"], sections, "edit", meter)
        return [edit for item in items if (edit := _edit(item, blocks, cases))]

    async def _ask(
        self, system: str, sections: list[tuple[str, dict[str, str]]], key: str, meter: Meter
    ) -> list[dict[str, Any]]:
        room = min(int(self._model.prompt_room * _ESTIMATE_TO_REAL), LONGEST_PROMPT)
        text = _within(sections, room - count_tokens(system))
        done = await meter(self._model, Request(system, (Message("user", text),)))
        return list(_items(list(json_objects(without_thinking(done.message.text))), key))


def _gist(cause: str) -> tuple[str, ...]:
    """Equal for names that differ only in punctuation and the endings of words."""
    return tuple(re.sub(r"(ed|es?|s|ing)$", "", w) for w in re.findall(r"[^\W_]+", cause.lower()))


def _by_file(skill: Skill) -> str:
    if len(skill.files) == 1:
        return skill.text
    return "\n".join(f'<file name="{n}">\n{text}\n</file>' for n, text in skill.files.items())


def _rejection(each: Rejected) -> str:
    edit = each.edit
    return f"- {edit.kind} {excerpt(edit.text or edit.target, 300)!r}: {each.reason}"


def _failures(cases: Sequence[Case]) -> list[tuple[str, dict[str, str]]]:
    return [(f'failure case="{number}"', _parts(case)) for number, case in enumerate(cases, 1)]


def _parts(case: Case) -> dict[str, str]:
    found = case.diagnosis
    return {
        "Task: ": case.task.input,
        "Category: ": case.task.category or "",
        "The agent could answer: ": " | ".join(case.task.options),
        "Trace: ": case.trace,
        "Agent's answer: ": case.output or "(none)",
        "Right answer: ": as_text(case.task.answer),
        f"Score {case.score:.2g}: ": ""
        if case.feedback.startswith("Expected: ")
        else case.feedback,
        "Cause: ": f"{found.cause}. {found.note}" if found else "",
        "File at fault: ": (found and found.file) or "",
    }


def _within(sections: list[tuple[str, dict[str, str]]], tokens: int) -> str:
    """Short parts stay whole, and the long ones share what is left. The skill has four shares."""

    def shares(tag: str) -> int:
        return 4 if tag == "skill" else 1

    sizes = sorted(
        (count_tokens(text) / shares(tag), shares(tag))
        for tag, parts in sections
        for text in filter(None, parts.values())
    )
    left, sharers = tokens - 4 * len(sizes) - 12 * len(sections), sum(n for _, n in sizes)
    for size, weight in sizes[:-1]:
        if size * sharers > left:
            break
        left, sharers = left - int(size * weight), sharers - weight
    rendered = []
    for tag, parts in sections:
        most = max(left * shares(tag) // sharers, 16)
        lines = [label + keep_ends(text, most) for label, text in parts.items() if text]
        rendered.append("\n".join([f"<{tag}>", *lines, f"</{tag.split()[0]}>"]))
    return "\n\n".join(rendered)


def _items(values: list[Any], key: str) -> Iterator[dict[str, Any]]:
    """The objects that have this key, also when the model wrapped them in a list."""
    for value in values:
        if isinstance(value, dict) and isinstance(value.get(key), str):
            yield value
        elif isinstance(value, dict | list):
            yield from _items(list(value.values() if isinstance(value, dict) else value), key)


def _number(value: Any) -> int:
    text = as_text(value).strip("[] ")
    return int(text) if text.isdecimal() and len(text) < 9 else 0


def _edit(item: dict[str, Any], blocks: Sequence[Block], cases: Sequence[Case]) -> Edit | None:
    kind, text = item["edit"].strip().lower(), item.get("text", "")
    block_number, case_number = _number(item.get("block")), _number(item.get("case"))
    block = blocks[block_number - 1] if 0 < block_number <= len(blocks) else None
    source = cases[case_number - 1].task.id if 0 < case_number <= len(cases) else None
    if kind not in ("add", "replace", "delete") or not isinstance(text, str):
        return None
    if block is None or (kind == "add" and block.frozen):
        return None if kind == "delete" else Edit.add(text, source=source)
    return Edit(kind, "" if kind == "delete" else text, block.text, block.file, source)
