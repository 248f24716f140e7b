"""The agent that answers a question by searching a video's tree."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Literal

from skillratchet.core.chat import Message, Request, Tool
from skillratchet.core.errors import StepLimitError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.text import as_text, json_objects, without_thinking
from skillratchet.core.values import Reply, Skill, Task
from skillratchet.skills.layout import instructions_for, is_for_all, tool_description
from skillratchet.skills.storage import read_skill
from skillratchet.tasks.choices import read_choice
from skillratchet.tasks.options import with_options_listed
from skillratchet.video.search import Finder
from skillratchet.video.tree import clock, times_in
from skillratchet.video.viewing import PARAMETERS, Evidence, Viewing

Skills = Literal["agent", "type", "off"]
SAW, LOOKED = "Events seen: ", "Frames looked at: "  # a trace opens with these
_LAST_STEP = "This is your last step. Submit your best answer now."
_REPEATED = "You have that result already. Do something else, or submit."


@cache
def own_skill() -> Skill:
    return read_skill(Path(__file__).with_name("skill"))


@dataclass(frozen=True)
class Answer:
    answer: str
    evidence: list[Evidence]
    steps: int
    frames: list[float]
    trace: str


class VideoAgent:
    """`finder_for` takes a task's video. The first search, for the question, is made for it."""

    usd: float | None = 0.0

    def __init__(
        self,
        model: Model,
        vision: Model | None,
        finder_for: Callable[[str], Finder],
        skills: Skills,
        max_steps: int,
        version: str,
    ) -> None:
        self._model, self._vision, self._finder_for = model, vision, finder_for
        self._skills, self._max_steps = skills, max_steps
        self.name, self.models = f"video:{model.name}", (model, *filter(None, [vision]))
        identities = [each.identity for each in self.models]
        self.identity = digest(identities, skills, max_steps, own_skill().fingerprint, version)

    async def act(self, task: Task, skill: Skill, meter: Meter) -> Reply:
        found = await self.answer(task, skill, meter)
        return Reply(found.answer, found.trace)

    async def answer(self, task: Task, skill: Skill, meter: Meter) -> Answer:
        system, readable = self._instructions(task, skill)
        viewing = Viewing(self._finder_for(task.media[0]), self._vision, readable, meter)
        tools, first = self._tools(skill, readable), await viewing.search(task.input)
        messages, log = (
            [Message("user", _opening(task, viewing, first))],
            [f"First search:\n{first}"],
        )
        made = set[tuple[str, str]]()
        for step in range(1, self._max_steps + 1):
            messages += [Message("user", _LAST_STEP)] * (1 < step == self._max_steps)
            said = (await meter(self._model, Request(system, tuple(messages), tools))).message
            answer = without_thinking(said.text)
            times: object = times_in(answer)
            submitted = next((call for call in said.calls if call.name == "submit"), None)
            if submitted:
                given = next(json_objects(submitted.arguments), {})
                answer, times = as_text(given.get("answer")), given.get("times")
            if submitted or not said.calls:
                log.append(f"Answer: {answer}")
                answer = await self._readable(task, answer, system, messages, meter)
                chosen = read_choice(answer, task.options) if task.options else None
                meant = answer if chosen is None else task.options[chosen]
                evidence = viewing.evidence(viewing.times(times), meant)
                log.append(
                    f"Cited: {', '.join(e.timestamp for e in evidence if e.cited) or 'nothing'}"
                )
                return Answer(answer, evidence, step, viewing.frames, _trace(viewing, log))
            messages.append(said)
            for call in said.calls:
                result = (
                    _REPEATED if (call.name, call.arguments) in made else "There is no such tool."
                )
                if result != _REPEATED and any(call.name == each.name for each in tools):
                    result = await viewing.use(call.name, next(json_objects(call.arguments), {}))
                made.add((call.name, call.arguments))
                messages.append(Message("tool", result, calls=(call,)))
                log.append(f"{call.name}({call.arguments}):\n{result}")
        raise StepLimitError(f"no answer in {self._max_steps} steps", _trace(viewing, log))

    def _instructions(self, task: Task, skill: Skill) -> tuple[str, dict[str, str]]:
        """The system prompt, and the skills that it may read. With no type, it chooses."""
        by_type = self._skills == "type" and bool(task.category)
        files = instructions_for(skill, task if by_type else Task("", ""), PARAMETERS).files
        texts = {name: text.lstrip("\ufeff").strip() for name, text in files.items()}
        given = [text for name, text in texts.items() if text and (by_type or is_for_all(name))]
        readable = {
            PurePosixPath(name).stem: text
            for name, text in texts.items()
            if text and name.startswith("categories/") and not by_type and self._skills != "off"
        }
        return "\n\n".join(given), readable

    def _tools(self, skill: Skill, readable: Mapping[str, str]) -> tuple[Tool, ...]:
        unusable = {"look": not self._vision, "read_skill": not readable}
        return tuple(
            Tool(
                name,
                (tool_description(skill, name) or tool_description(own_skill(), name))
                + f" The names: {', '.join(readable)}." * (name == "read_skill"),
                {"type": "object", "properties": properties, "required": list(properties)[:1]},
            )
            for name, properties in PARAMETERS.items()
            if not unusable.get(name)
        )

    async def _readable(
        self, task: Task, answer: str, system: str, messages: list[Message], meter: Meter
    ) -> str:
        """A small local model that names no option is held to the letters."""
        if self._model.remote or not task.options or read_choice(answer, task.options) is not None:
            return answer
        asked = (*messages, Message("user", "Name only the option that you choose."))
        letters = with_options_listed("", task.options)[1]
        return (await meter(self._model, Request(system, asked, choices=letters))).message.text


def _opening(task: Task, viewing: Viewing, found: str) -> str:
    tree = viewing.finder.tree
    about = f"The video is {clock(tree.seconds)} long, with the scenes s1 to s{len(tree.scenes)}."
    question = with_options_listed(f"Question: {task.input}", task.options)[0]
    return f"{about} A search for the question found:\n{found}\n\n{question}"


def seen_in(trace: str) -> tuple[set[str], list[float]]:
    """The events that a rollout saw, and the whole seconds at which it looked."""
    saw, looked, *_ = *trace.split("\n", 2), "", ""
    return {*saw.removeprefix(SAW).split()}, times_in(looked.removeprefix(LOOKED))


def _trace(viewing: Viewing, log: list[str]) -> str:
    events = " ".join(dict.fromkeys(each.node for each in viewing.seen))
    return "\n".join([SAW + events, LOOKED + " ".join(map(clock, viewing.frames)), *log])
