"""One rollout: the agent acts, the scorer scores, and every ending is sorted into its kind."""

from collections.abc import Awaitable
from itertools import count, takewhile
from operator import eq
from typing import Any

from skillratchet.core.bill import Bill
from skillratchet.core.errors import CostlyError, StepLimitError, Stopped, TimeLimitError, UserError
from skillratchet.core.faults import as_fault, describe, trace_of
from skillratchet.core.protocols import Agent, Scorer
from skillratchet.core.secrets import MASK
from skillratchet.core.shelf import Shelf
from skillratchet.core.text import as_text
from skillratchet.core.values import Failure, Reply, Rollout, Skill, Task
from skillratchet.runner.calls import Calls, Outcome
from skillratchet.runner.meter import CallMeter, Requests

_RECENT, _QUOTE = 50, 16


def raise_unless_own_failure(error: Exception, task: Task | None = None) -> None:
    """A stop or a fault is never the failure of the code that it passed through."""
    if isinstance(error, Stopped):
        raise error
    if fault := as_fault(error):
        if task:  # it may be held out, and the fault's message is shown
            fault.args = (_without_quote(str(fault), task.input),)
        raise fault


def _without_quote(message: str, text: str) -> str:
    """A message may have only its start, on one line."""
    for form in (text, " ".join(text.split())):
        if len(form) >= _QUOTE and (start := message.find(form[:_QUOTE])) >= 0:
            quoted = sum(takewhile(bool, map(eq, message[start:], form, strict=False)))
            message = message.replace(form[:quoted], "[the task's input]")
    return message


def score_key(key: str) -> str:
    return f"{key}:score"


class Rollouts:
    def __init__(
        self,
        agent: Agent,
        scorer: Scorer,
        calls: Calls,
        requests: Requests,
        capped: bool,
        own_cap: bool,
    ) -> None:
        self._agent, self._scorer, self._calls, self._requests = agent, scorer, calls, requests
        self._unknown_cost = capped and agent.usd is None
        self._dearest, self._shelf = agent.usd or 0.0, Shelf()
        self._metered = agent.usd == 0 and bool(agent.models)
        self._in_flight = self._measured = self._priced = 0
        self._must_report_cost, self._reports_cost = own_cap, False
        self.recent_usd = 0.0  # of a rollout with its score

    async def make(
        self, key: str, task: Task, skill: Skill, earlier: Outcome | None, fresh: bool
    ) -> Rollout:
        """`earlier` is what the journal has under this key. If `fresh`, it has no part of it."""
        admitted, attempts = False, count()
        if earlier and MASK in earlier.value["output"] and not self._calls.recorded(score_key(key)):
            self._calls.void(key)  # the journal has only a masked copy, which would score wrongly
            earlier = None

        def reserve() -> float | None:
            # A cost known only from past replies: run no more at once than have reported one.
            nonlocal admitted
            if not admitted:
                if self._unknown_cost and self._in_flight >= max(self._measured, 1):
                    return None
                admitted = True
                self._in_flight += 1
            return self._dearest

        def work() -> Awaitable[Outcome]:
            meter = CallMeter(self._requests, key, fresh=fresh and not next(attempts))
            return self._act(task, skill, meter)

        try:
            acted = earlier or await self._calls.make(
                key, "rollout", reserve, work, metered=self._metered
            )
        finally:
            self._in_flight -= admitted
        self._note_cost(acted)
        said = acted.value
        if said["failure"]:
            scored = {"value": 0.0, "feedback": said["error"], "readable": True}
        else:
            known = earlier and self._calls.recorded(score_key(key))
            scored = (known or await self._score(score_key(key), task, said["output"])).value
        self._priced += 1
        own_usd = self._dearest if acted.usd is None else acted.usd
        usd = said["metered_usd"] + own_usd + scored.get("usd", 0.0)
        self.recent_usd += (usd - self.recent_usd) / min(self._priced, _RECENT)
        output, feedback, trace = map(
            self._calls.redact, (said["output"], scored["feedback"], said["trace"])
        )
        unread: Failure | None = None if scored["readable"] else "unreadable"
        failure = said["failure"] or unread
        rollout = Rollout(
            task.id, scored["value"], output, feedback, trace, failure, usage=said["usage"]
        )
        rollout.shelve_trace(self._shelf)
        return rollout

    async def _act(self, task: Task, skill: Skill, meter: CallMeter) -> Outcome:
        value: dict[str, Any] = {"task": task.id, "skill": skill.fingerprint, "failure": None}
        site = self._calls.site
        usd, reply, began = 0.0 if self._agent.usd == 0 else None, Reply(""), site.clock()
        try:
            reply = await site.call(self._agent.act, task.for_agent(), skill, meter)
        except Exception as error:
            if isinstance(error, CostlyError) and error.usd is not None:
                usd, self._dearest = error.usd, max(self._dearest, error.usd)
            raise_unless_own_failure(error, task)
            failure, trace = _failure(error)
            value |= {"output": "", "trace": trace, "failure": failure, "error": describe(error)}
        else:
            value |= {"output": as_text(reply.output), "trace": as_text(reply.trace)}
            usd = usd if reply.usd is None else reply.usd
        usage = _usage(reply, usd, meter, site.clock() - began)
        return Outcome(value | {"metered_usd": meter.usd, "usage": usage}, usd)

    def _note_cost(self, acted: Outcome) -> None:
        if acted.usd is not None:
            self._dearest = max(self._dearest, acted.usd)
            self._reports_cost = True
            # A free reply, such as a cache hit, says nothing of what the next one costs.
            self._measured += bool(acted.usd) or not self._must_report_cost
        elif self._unknown_cost and not self._reports_cost and not acted.value["failure"]:
            if self._must_report_cost:
                raise no_cost_error(self._agent)
            self._unknown_cost = False

    async def _score(self, key: str, task: Task, output: str) -> Outcome:
        async def work() -> Outcome:
            meter = CallMeter(self._requests, key)
            try:
                score = await self._calls.site.call(self._scorer.score, task, output, meter)
            except Exception as error:
                raise_unless_own_failure(error, task)
                # Scoring this 0 would blame the agent for the scorer's fault.
                problem = f"the scorer {self._scorer.name} failed with {describe(error)}"
                advice = "It must give a score for any output."
                raise UserError(
                    self._calls.redact(f"{task.origin}: {problem}. {advice}")
                ) from error
            return Outcome(vars(score) | {"usd": meter.usd})

        if self._scorer.instant:
            return await self._calls.for_free(key, work)
        return await self._calls.make(key, "score", lambda: 0.0, work)


def no_cost_error(agent: Agent) -> UserError:
    command = agent.name == "command"
    how = "Write it to $SKILLRATCHET_COST" if command else "Return sr.Reply(output, usd=...)"
    return UserError(
        f"The agent ({agent.name}) reports no cost, so a dollar cap cannot hold. {how}, "
        "state what a rollout costs with agent_usd, or cap calls."
    )


def _usage(reply: Reply, usd: float | None, meter: CallMeter, seconds: float) -> dict[str, float]:
    """Only what was measured: a reserve is no cost."""
    tokens, turns = meter.tokens + (reply.tokens or 0), meter.turns + (reply.turns or 0)
    if isinstance(usd, Bill):
        tokens, turns = tokens + usd.input_tokens + usd.output_tokens, turns + usd.turns
    usage: dict[str, float] = {"seconds": round(seconds, 3)} if meter.is_timed else {}
    if usd is not None:
        usage["usd"] = float(usd) + meter.usd
    if tokens or reply.tokens is not None:
        usage["tokens"] = tokens
    if turns or reply.turns is not None:
        usage["turns"] = turns
    return usage


def _failure(error: Exception) -> tuple[Failure, str]:
    if isinstance(error, StepLimitError):
        return "step_limit", error.trace
    if isinstance(error, TimeLimitError):
        return "timeout", error.trace
    return "crash", trace_of(error)
