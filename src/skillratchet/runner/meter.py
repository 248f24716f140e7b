"""Model requests on behalf of one rollout, score or teacher call."""

import asyncio
from contextlib import suppress
from dataclasses import asdict

from skillratchet.core.chat import Completion, Message, Request, ToolCall
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Model
from skillratchet.core.secrets import MASK
from skillratchet.runner.calls import Calls, Outcome

_FIRST_REQUEST_SECONDS = 15


class Requests:
    """A server's first request goes alone: a bad key then costs one, and the cache is warm."""

    def __init__(self, calls: Calls) -> None:
        self._calls = calls
        self._first: dict[str, asyncio.Event] = {}

    def recorded(self, key: str) -> Outcome | None:
        recorded = self._calls.recorded(key)
        if recorded and MASK in str(recorded.value):
            self._calls.void(key, "request")  # a masked copy is not what the model said
            return None
        return recorded

    async def make(self, key: str, model: Model, request: Request, stored: bool) -> Outcome:
        first = self._first.get(model.identity)
        if first is None:
            first = self._first[model.identity] = asyncio.Event()
        elif model.remote and not first.is_set():
            with suppress(TimeoutError):
                await asyncio.wait_for(first.wait(), _FIRST_REQUEST_SECONDS)

        async def work() -> Outcome:
            done = await self._calls.site.call(model.complete, request)
            said = done.message
            value = {"text": said.text, "state": said.state, "cut_off": done.cut_off}
            value |= {"calls": list(map(asdict, said.calls)), "refusal": done.refusal}
            usd = done.usd if model.paid else 0.0
            return Outcome(value, usd, done.input_tokens, done.output_tokens, stored=stored)

        most = model.most_usd(request)
        try:
            return await self._calls.make(key, "request", lambda: most, work, server=model.name)
        finally:
            first.set()


class CallMeter:
    """Requests are keyed by their content, so a call that was cut short replays what it had.

    One that is `fresh` is being made for the first time, and has nothing to replay.
    """

    def __init__(
        self, requests: Requests, key: str, stored: bool = True, fresh: bool = False
    ) -> None:
        self._requests, self._key, self._stored, self._fresh = requests, key, stored, fresh
        self._asked: dict[str, int] = {}
        self.usd, self.tokens, self.turns, self.is_timed = 0.0, 0, 0, True

    async def __call__(self, model: Model, request: Request) -> Completion:
        asked = digest(model.identity, request.text)
        turn = self._asked[asked] = self._asked.get(asked, 0) + 1
        key = f"{self._key}:{asked}:{turn}"  # beside its call's in the index, so one page has both
        outcome = None if self._fresh else self._requests.recorded(key)
        outcome = outcome or await self._requests.make(key, model, request, self._stored)
        self.usd += model.most_usd(request) if outcome.usd is None else outcome.usd
        self.tokens += outcome.input_tokens + outcome.output_tokens
        self.turns += 1
        # A replay takes no time, and a local model's is mostly the wait for other rollouts.
        self.is_timed &= model.remote and not outcome.replayed
        said = outcome.value
        calls = tuple(ToolCall(**call) for call in said["calls"])
        message = Message("assistant", said["text"], calls=calls, state=said["state"])
        known = {"usd": outcome.usd, "replayed": outcome.replayed, "refusal": said["refusal"]}
        return Completion(message, said["cut_off"], **known)
