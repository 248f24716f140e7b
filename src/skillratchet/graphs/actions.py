"""What a node does: run a command, call a function, or ask an agent."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Protocol

from skillratchet.agents.command import CommandAgent
from skillratchet.agents.function import cost
from skillratchet.core.calling import call_user, check_signature
from skillratchet.core.errors import CannotRun, CostlyError, StepLimitError, TimeLimitError
from skillratchet.core.faults import describe
from skillratchet.core.files import write_whole
from skillratchet.core.identity import digest, source_digest
from skillratchet.core.protocols import Agent, Meter
from skillratchet.core.text import as_text, keep_ends
from skillratchet.core.values import Reply, Skill, Step
from skillratchet.graphs.brief import brief
from skillratchet.graphs.replies import read_reply, verdict_in
from skillratchet.runner.rollouts import raise_unless_own_failure

_NOTE_TOKENS, _OUTPUT_TOKENS = 1000, 16_000
_NO_SKILL = Skill("")


@dataclass(frozen=True)
class Said:
    """A `code` makes it a failure, whatever the node's own verdict."""

    verdict: Literal["pass", "fail"] | None
    note: str = ""
    output: str = ""
    usd: float | None = None
    code: str = ""


class Action(Protocol):
    identity: str
    usd: float | None  # of an attempt, beyond its metered requests; None if not known
    may_mend: bool  # it can be told what it left out

    async def act(self, step: Step, meter: Meter) -> Said: ...


async def perform(action: Action, step: Step, meter: Meter) -> tuple[dict[str, Any], float | None]:
    """What it said, and its cost. Its own failure is a verdict, and a fault passes through."""
    try:
        said = await action.act(step, meter)
    except Exception as error:
        if not isinstance(error, CannotRun):
            raise_unless_own_failure(error)
        codes = {CannotRun: "cannot_run", TimeLimitError: "timeout", StepLimitError: "step_limit"}
        usd = error.usd if isinstance(error, CostlyError) else None
        said = Said(None, describe(error), usd=usd, code=codes.get(type(error), "crash"))
    note, output = _within(said.note, _NOTE_TOKENS), _within(said.output, _OUTPUT_TOKENS)
    usd = 0.0 if said.usd is None and action.usd == 0 else said.usd
    other = None if output == note else output  # stored once
    return {"verdict": said.verdict, "code": said.code, "note": note, "output": other}, usd


class CommandAction:
    """Its identity is its line alone, since nodes may write the scripts that others run."""

    may_mend = False

    def __init__(self, agent: CommandAgent) -> None:
        self._agent, self.identity, self.usd = agent, digest(agent.command.line), agent.usd

    async def act(self, step: Step, meter: Meter) -> Said:
        done, usd = await self._agent.finish(step, step.skill or _NO_SKILL)
        printed = (done.stdout + done.stderr).strip()
        note = f"exit code {done.code}: {printed}".strip(": ") if done.code else printed
        return Said("fail" if done.code else "pass", note, done.stdout.strip(), usd)


class FunctionAction:
    may_mend = False

    def __init__(self, function: Callable[..., Any], seconds: float, usd: float | None) -> None:
        check_signature(function, "node's function", "step")
        self._function, self._seconds = function, seconds
        self.identity, self.usd = source_digest(function), usd

    async def act(self, step: Step, meter: Meter) -> Said:
        result, usd = await call_user(self._function, step, seconds=self._seconds), None
        if isinstance(result, Reply):
            result, usd = result.output, None if result.usd is None else cost(result.usd)
        if result is None:
            return Said("pass", usd=usd)
        if isinstance(result, str) and verdict_in(result) is None:
            reply = read_reply(result)
            return Said(reply.verdict or "pass", reply.note, reply.text, usd)
        if isinstance(result, Mapping):
            result = result.get("verdict"), result.get("note")
        verdict, note = result if isinstance(result, tuple) else (result, "")
        if (own := verdict_in(as_text(verdict))) is None:
            raise TypeError(
                f"it must return None, True, False, text or (passed, note), not {result!r}"
            )
        return Said(own, as_text(note), usd=usd)


class AgentAction:
    may_mend = True

    def __init__(
        self, agent: Agent, prompt: str, check: CommandAction | None, version: str
    ) -> None:
        self._agent, self._prompt, self._check, self.usd = agent, prompt, check, agent.usd
        own = agent.command.line if isinstance(agent, CommandAgent) else agent.identity
        self.identity = digest(own, version, prompt, check and check.identity)

    async def act(self, step: Step, meter: Meter) -> Said:
        checked = await self._check.act(step, meter) if self._check else None
        report = (
            f"The check {checked.verdict}ed. {_within(checked.note, _NOTE_TOKENS)}"
            if checked
            else ""
        )
        text = brief(step, self._prompt, report, has_disk=not self._agent.models)
        done = await self._agent.act(replace(step, input=text), step.skill or _NO_SKILL, meter)
        reply = read_reply(as_text(done.output))
        for name, content in reply.files.items():
            write_whole(step.out / name, content.encode(errors="replace"))
        said = Said(reply.verdict, reply.note, reply.text, done.usd)
        if checked and checked.verdict == "fail":
            note = "\n".join(filter(None, [checked.note, reply.note * (reply.verdict == "fail")]))
            return replace(said, note=note, code="check_failed")
        return said


def _within(text: str, tokens: int) -> str:
    return keep_ends(text, tokens) if len(text) > tokens else text
