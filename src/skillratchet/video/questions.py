"""`video questions`: a model writes them from a tree, and two checks drop the poor ones."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest
from random import Random
from string import ascii_uppercase as LETTERS
from typing import Any

from skillratchet.core.chat import Message, Request
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.text import as_text, json_objects, packaged_prompt, without_thinking
from skillratchet.runner.calls import Outcome
from skillratchet.runner.rollouts import raise_unless_own_failure
from skillratchet.runner.runner import Runner
from skillratchet.tasks.answers import normalise
from skillratchet.tasks.choices import read_choice
from skillratchet.tasks.options import with_letters, with_options_listed, without_letters
from skillratchet.video.search import Finder
from skillratchet.video.tree import Passage, Tree
from skillratchet.video.words import stems_of

KINDS = {
    "OCR Problems": "Ask what the text on screen says.",
    "Information Synopsis": "Ask about a fact that is said.",
    "Object Recognition": "Ask what is shown.",
    "Temporal Reasoning": "Ask what comes after the first moment.",
}
_KIND_OF = {
    "text on screen": "OCR Problems",
    "said": "Information Synopsis",
    "shown": "Object Recognition",
}
_OPTIONS, _FEWEST_WORDS, _TRIES = 4, 2, 4
_NOT_STATED = "The notes do not say."


@dataclass(frozen=True)
class Source:
    kind: str
    passages: tuple[Passage, ...]


def sources_in(tree: Tree, seed: int) -> list[Source]:
    """The kinds take turns. What recurs in the video could have several right answers."""
    holders = defaultdict(list)
    for each in tree.passages:
        holders[frozenset(stems_of(each.text))].append(each)
    unique = [
        found[0]
        for words, found in holders.items()
        if len(words) >= _FEWEST_WORDS and len(found) == 1
    ]
    by_kind = defaultdict(list)
    for each in unique:
        by_kind[_KIND_OF[each.source]].append(Source(_KIND_OF[each.source], (each,)))
    for one in (each for each in unique if each.source != "said"):
        later = (p for p in unique if p.source == one.source and p.time > one.time)
        if (other := next(later, None)) and other.node != one.node:
            by_kind["Temporal Reasoning"].append(Source("Temporal Reasoning", (one, other)))
    shuffled = [Random(seed).sample(by_kind[kind], len(by_kind[kind])) for kind in KINDS]
    return [each for turn in zip_longest(*shuffled) for each in turn if each]


async def questions_on(
    runner: Runner, finder: Finder, model: Model, wanted: int, seed: int
) -> list[dict[str, Any]]:
    """Every try, until so many are kept. Each is journalled by its source, for later runs too."""
    tries, asked = list[dict[str, Any]](), set[str]()
    for source in sources_in(finder.tree, seed)[: _TRIES * wanted]:

        async def work(meter: Meter, source: Source = source) -> Outcome:
            try:
                return Outcome(await _write_question(source, finder, model, meter))
            except Exception as error:
                raise_unless_own_failure(error)
                return Outcome({"dropped": "malformed"})

        name = digest("question", model.identity, source.kind, list(map(str, source.passages)))
        done = await runner.call(name, 0.0, work, scope=f"video {finder.entry.hash}")
        found = runner.calls.redact(done.value)
        if "question" in found:
            found = {"dropped": "repeated"} if normalise(found["question"]) in asked else found
            asked.add(normalise(done.value["question"]))
        tries.append(found)
        if len(asked) == wanted:
            break
    return tries


async def _write_question(
    source: Source, finder: Finder, model: Model, meter: Meter
) -> dict[str, Any]:
    """Its first option is the right one. A question that is no good has only `dropped`."""
    notes = "\n".join(f"{each.source}: {each.text}" for each in source.passages)
    system = packaged_prompt(__package__, "write_question", kind=KINDS[source.kind])
    done = await meter(model, Request(system, (Message("user", f"Notes, in order:\n{notes}"),)))
    given = next(json_objects(without_thinking(done.message.text)), {})
    question, wrong = as_text(given.get("question")).strip(), given.get("wrong")
    listed = [given.get("right"), *(wrong if isinstance(wrong, list) else ())][:_OPTIONS]
    options = list(without_letters([as_text(each).strip() for each in listed]))
    if not question or len({*map(normalise, options)} - {""}) != _OPTIONS:
        return {"dropped": "malformed"}

    async def picks_it(position: int, opening: str, *more: str) -> bool:
        shown = [*_placed(options, position), *more]
        asked, valid = with_options_listed(f"{opening}\n\n{question}", shown)
        request = Request("", (Message("user", asked),), choices=valid)
        return read_choice((await meter(model, request)).message.text, shown) == position

    # Twice, with the answer moved, so that chance alone drops only one good question in 16.
    guess = "You cannot see the video. Make your best guess."
    is_given_away = stems_of(options[0]) and stems_of(options[0]) <= stems_of(question)
    if (is_given_away and source.kind != "Temporal Reasoning") or (
        await picks_it(1, guess) and await picks_it(2, guess)
    ):
        return {"dropped": "needs_no_video"}
    if not await picks_it(2, f"Notes on a video, in order:\n{notes}", _NOT_STATED):
        return {"dropped": "unsupported"}
    nodes = [each.node for each in source.passages]
    hits = [each.node for each in await asyncio.to_thread(finder.search, question)]
    difficulty = "easy" if nodes == hits[:1] else "medium" if {*nodes} <= {*hits} else "hard"
    found = {"task_type": source.kind, "question": question, "options": options}
    return found | {"source_nodes": nodes, "difficulty": difficulty}


def with_balanced_answers(questions: Sequence[dict[str, Any]], seed: int) -> list[dict[str, Any]]:
    """Each run of four has every position once, in random order."""
    rng, balanced = Random(seed), []
    positions = [n for _ in questions for n in rng.sample(range(_OPTIONS), _OPTIONS)]
    for each, position in zip(questions, positions, strict=False):
        options = with_letters(_placed(each["options"], position))
        balanced.append(each | {"options": options, "answer": LETTERS[position]})
    return balanced


def _placed(options: Sequence[str], position: int) -> list[str]:
    return [*options[1 : position + 1], options[0], *options[position + 1 :]]
