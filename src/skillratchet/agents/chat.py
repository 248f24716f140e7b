"""A model as the agent: one call, or a loop with tools."""

from collections.abc import Sequence
from dataclasses import replace

from skillratchet.agents.tools import PythonTool
from skillratchet.core.chat import Message, Request
from skillratchet.core.errors import StepLimitError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.text import placeholders, skill_placeholders, without_thinking
from skillratchet.core.values import Reply, Skill, Task
from skillratchet.skills.layout import instructions_for, tool_description
from skillratchet.tasks.options import with_options_listed

CUT_OFF = "[the reply was cut off at the token limit]"


class ChatAgent:
    """`labels` are options that all tasks share: they are listed once, and answered by name."""

    usd: float | None = 0.0

    def __init__(
        self,
        model: Model,
        tools: Sequence[PythonTool],
        max_steps: int,
        labels: tuple[str, ...],
        version: str,
    ) -> None:
        self._model, self._max_steps, self._labels = model, max_steps, labels
        self._tools = {each.tool.name: each for each in tools}
        self.name, self.models = model.name, (model,)
        loop = [max_steps, *(each.identity for each in tools)] if tools else []
        self.identity = digest(model.identity, loop, labels, version)

    async def act(self, task: Task, skill: Skill, meter: Meter) -> Reply:
        system, question, choices = self._prompt(task, skill)
        tools = tuple(
            replace(each.tool, description=tool_description(skill, name) or each.tool.description)
            for name, each in self._tools.items()
        )
        messages, trace = [Message("user", question, task.media)], list[str]()
        for _ in range(self._max_steps):
            request = Request(system, tuple(messages), tools, () if tools else choices)
            done = await meter(self._model, request)
            if done.refusal:
                raise ValueError(f"the provider refused to answer: {done.refusal}")
            if done.cut_off and not without_thinking(done.message.text):
                raise ValueError("the reply was cut off before any answer; raise max_tokens")
            if not done.message.calls:
                trace += [CUT_OFF] * done.cut_off
                return Reply(done.message.text, "\n".join(trace))
            messages.append(done.message)
            trace += filter(None, [done.message.text])
            for call in done.message.calls:
                tool = self._tools.get(call.name)
                result = await tool.call(call.arguments) if tool else "Error: no such tool."
                messages.append(Message("tool", result, calls=(call,)))
                trace.append(f"{call.name}({call.arguments}) -> {result}")
        raise StepLimitError(f"no answer in {self._max_steps} steps", "\n".join(trace))

    def _prompt(self, task: Task, skill: Skill) -> tuple[str, str, tuple[str, ...]]:
        """The system text, the question, and the valid replies."""
        skill = instructions_for(skill, task, self._tools)
        system, question = skill.text.lstrip("\ufeff").strip(), task.input
        if set(skill_placeholders(system)) & {"input", *task.fields}:
            used = placeholders(system)
            # The skill is a template of the whole prompt. Columns that it leaves out follow it.
            unused = [] if "input" in used else [v for k, v in task.fields.items() if k not in used]
            system, question = "", "\n\n".join([skill.fill(task).lstrip("\ufeff").strip(), *unused])
        if self._labels:
            listed = f"Answer with exactly one of: {', '.join(self._labels)}"
            return f"{system}\n\n{listed}".strip(), question, self._labels
        return system, *with_options_listed(question, task.options)
