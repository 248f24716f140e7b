"""What a node does: run a command, call a function, or ask an agent."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Protocol

from skillratchet.agents.chat import CUT_OFF
from skillratchet.agents.command import CommandAgent
from skillratchet.agents.function import cost
from skillratchet.core.calling import call_user, check_signature
from skillratchet.core.constants import constants_read, defining
from skillratchet.core.errors import CostlyError, StepLimitError, TimeLimitError, UserError
from skillratchet.core.faults import describe
from skillratchet.core.files import write_whole
from skillratchet.core.identity import digest, source_digest
from skillratchet.core.protocols import Agent, Meter
from skillratchet.core.shell import ShellCommand
from skillratchet.core.text import as_text, excerpt, keep_ends
from skillratchet.core.values import Reply, Skill, Step
from skillratchet.graphs.brief import brief
from skillratchet.graphs.gates import files_in
from skillratchet.graphs.replies import Verdict, fenced_files, read_reply, verdict_in
from skillratchet.runner.rollouts import raise_unless_own_failure

_NOTE_TOKENS, _OUTPUT_TOKENS = 1000, 16_000
_NO_SKILL = Skill("")
_MAYBE_MISSING = (2, 126, 127)  # what a shell or an interpreter says then
_FAILS = re.compile(r"\s*fail(ed|ure)?\b", re.IGNORECASE)


@dataclass(frozen=True)
class Said:
    """A `code` makes it a failure, whatever the node's own verdict."""

    verdict: Verdict | None
    note: str = ""
    output: str = ""
    usd: float | None = None
    code: str = ""


class Action(Protocol):
    identity: str
    usd: float | None  # the most for an attempt, beyond its metered requests; None if not stated
    is_agent: bool  # then it is told what it left out, and is not taken to be free
    commands: Sequence[ShellCommand]

    async def act(self, step: Step, meter: Meter) -> Said: ...


async def perform(action: Action, step: Step, meter: Meter) -> tuple[dict[str, Any], float | None]:
    """What it said, and its cost. Its own failure is a verdict, and a fault passes through."""
    try:
        said = await action.act(step, meter)
    except Exception as error:
        raise_unless_own_failure(error)
        codes = {TimeLimitError: "timeout", StepLimitError: "step_limit"}
        costly = isinstance(error, CostlyError)
        reason, code = str(error) if costly else describe(error), codes.get(type(error), "crash")
        said = Said(None, reason, usd=getattr(error, "usd", None) if costly else None, code=code)
    note, output = _within(said.note, _NOTE_TOKENS), _within(said.output, _OUTPUT_TOKENS)
    is_free = action.usd == 0 or (action.usd is None and not action.is_agent)
    other = None if output == note else output  # stored once
    value = {"verdict": said.verdict, "code": said.code, "note": note, "output": other}
    return value, 0.0 if said.usd is None and is_free else said.usd


class CommandAction:
    """Its identity is its line alone, since nodes may write the scripts that others run."""

    is_agent = False

    def __init__(self, agent: CommandAgent) -> None:
        self._agent, self.identity, self.usd = agent, digest(agent.command.line), agent.usd
        self.commands: Sequence[ShellCommand] = [agent.command]

    async def act(self, step: Step, meter: Meter) -> Said:
        done, usd = await self._agent.finish(step, step.skill or _NO_SKILL)
        printed = (done.stdout + done.stderr).strip()
        if not done.code:
            return Said("pass", printed, done.stdout.strip(), usd)
        note, code = f"exit code {done.code}: {printed}".strip(": "), ""
        try:
            if done.code in _MAYBE_MISSING:
                self._agent.command.check(step.workdir)
        except UserError as error:
            # An earlier node may have been meant to write a script, but hardly a program.
            named = any(repr(word) in str(error) for word in self._agent.command.scripts)
            note, code = (
                f"{error} It ended with {note}",
                "missing_script" if named else "cannot_run",
            )
        return Said(None if code else "fail", note, done.stdout.strip(), usd, code)


class FunctionAction:
    is_agent = False
    commands: Sequence[ShellCommand] = ()

    def __init__(self, function: Callable[..., Any], seconds: float, usd: float | None) -> None:
        check_signature(function, "node's function", "step")
        self._function, self._seconds = function, seconds
        self.usd = usd
        self.identity = digest(source_digest(function), defining(constants_read(function)))

    async def act(self, step: Step, meter: Meter) -> Said:
        try:
            result, usd = await call_user(self._function, step, seconds=self._seconds), None
        except AssertionError as error:
            return Said("fail", describe(error))
        if isinstance(result, Reply):
            result, usd = result.output, None if result.usd is None else cost(result.usd)
        if result is None or isinstance(result, str):
            return replace(_from_text(result or ""), usd=usd)
        if isinstance(result, Mapping):
            result = result.get("verdict", result.get("passed")), result.get("note")
        verdict, note = result if isinstance(result, tuple) and len(result) == 2 else (result, "")
        if (own := verdict_in(as_text(verdict))) is None:
            wanted = "It must return None, True, False, text or (passed, note)"
            return Said(None, f"{wanted}, not {excerpt(repr(result))}.", usd=usd, code="cannot_run")
        return Said(own, as_text(note), as_text(note), usd)


class AgentAction:
    is_agent = True

    def __init__(
        self, agent: Agent, prompt: str, check: CommandAction | None, version: str
    ) -> None:
        self._agent, self._prompt, self._check, self.usd = agent, prompt, check, agent.usd
        own = [agent.command] if isinstance(agent, CommandAgent) else []
        self.commands: Sequence[ShellCommand] = [*own, *(check.commands if check else ())]
        lines = [each.line for each in self.commands]
        self.identity = digest("" if own else agent.identity, version, prompt, lines)

    async def act(self, step: Step, meter: Meter) -> Said:
        checked, report = await self._check.act(step, meter) if self._check else None, ""
        if checked and checked.code:
            return checked
        if checked:
            report = f"The check {checked.verdict}ed. {_within(checked.note, _NOTE_TOKENS)}"
        is_model = bool(self._agent.models)
        text = brief(step, self._prompt, report, has_disk=not is_model)
        done = await self._agent.act(replace(step, input=text), step.skill or _NO_SKILL, meter)
        reply = read_reply(as_text(done.output))
        cut_off = as_text(done.trace).endswith(CUT_OFF)
        # Beside real files, a code block is only a quotation.
        on_disk = files_in(Path(step.folder))
        files = reply.files or ({} if on_disk or cut_off else fenced_files(reply, is_model))
        for name in files.keys() - on_disk.keys():
            write_whole(step.out / name, files[name].encode(errors="replace"))
        verdict = None if cut_off and reply.verdict == "pass" else reply.verdict
        said = Said(verdict, reply.note, reply.text, done.usd)
        if checked and checked.verdict == "fail":
            note = "\n".join(filter(None, [checked.note, reply.note * (verdict == "fail")]))
            return replace(said, note=note, code="check_failed")
        return said


def _from_text(text: str) -> Said:
    """Any text passes, even "false", unless it opens with fail or has such a verdict."""
    reply = read_reply(text)
    fails = _FAILS.match(text) or (reply.verdict == "fail" and verdict_in(text) is None)
    return Said("fail" if fails else "pass", reply.note, reply.text)


def _within(text: str, tokens: int) -> str:
    return keep_ends(text, tokens) if len(text) > tokens else text
