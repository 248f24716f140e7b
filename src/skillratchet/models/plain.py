"""The short way for the commonest call: one text in, one text out.

pydantic-ai knows what each model wants, and takes ten times the CPU of the request itself. So one
request is written, whose texts are then swapped, and it reads only the replies that are not plain.
"""

import json
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from skillratchet.core.chat import Message, Request
from skillratchet.models.prices import Tokens
from skillratchet.models.wire import Received, Sent, answered_by

SYSTEM, USER = "SKILLRATCHET_SYSTEM", "SKILLRATCHET_USER"
_TRIAL_TEXT = ' "Ein" \\ längerer\n\tText. ' * 2000


class Said(NamedTuple):
    """`used` is None if no usage was reported."""

    message: Message
    used: Tokens | None
    cut_off: bool = False
    refusal: str = ""


def is_plain(request: Request) -> bool:
    first = request.messages[0]
    return len(request.messages) == 1 and not (request.tools or first.media or first.text == "")


@dataclass(frozen=True)
class Stencil:
    """`pieces` are the body's fixed parts, with the name of a text between each two."""

    sent: Sent
    pieces: list[str]

    @classmethod
    def of(cls, sent: Sent) -> Stencil:
        return cls(sent, re.split(f"({SYSTEM}|{USER})", sent.body.decode()))

    def filled(self, request: Request) -> Sent:
        texts, pieces = {SYSTEM: request.system, USER: request.messages[0].text}, self.pieces[:]
        pieces[1::2] = [json.dumps(texts[name])[1:-1] for name in pieces[1::2]]
        return Sent(self.sent.url, self.sent.headers, "".join(pieces).encode())


async def cut_stencil(send: Callable[[Request], Awaitable[Any]], system: bool) -> Stencil | None:
    """None if what `send` writes depends on the texts, or differs each time. Nothing is sent."""
    written = list[Sent]()

    def keep(sent: Sent) -> Received:
        written.append(sent)
        return Received(400, {}, b"{}")

    trial = Request(_TRIAL_TEXT * system, (Message("user", _TRIAL_TEXT[::-1]),))
    for request in (Request(SYSTEM * system, (Message("user", USER),)), trial):
        with answered_by(keep), suppress(Exception):
            await send(request)
    if len(written) != 2:
        return None
    stencil = Stencil.of(written[0])
    ours, theirs = stencil.filled(trial), written[1]
    same = ours[:2] == theirs[:2] and json.loads(ours.body) == json.loads(theirs.body)
    return stencil if same else None


def read_plain(received: Received) -> Said | None:
    """A reply that ended well, and has nothing but text."""
    with suppress(ValueError, TypeError, LookupError, AttributeError, RecursionError):
        if received.status == 200 and (found := _text_and_usage(json.loads(received.body))):
            text, used = found
            measured = used if used.is_measured and used.output_tokens else None
            return Said(Message("assistant", text), measured) if text else None
    return None


def _text_and_usage(reply: Any) -> tuple[str, Tokens] | None:
    match reply:
        case {"choices": [{"finish_reason": "stop", "message": {"content": str(text)} as said}]}:
            used = reply.get("usage") or {}
            cache = used.get("prompt_tokens_details") or {}
            cached = _counts(cache, "cached_tokens", "cache_write_tokens")
            tokens = Tokens(*_counts(used, "prompt_tokens", "completion_tokens"), *cached)
            return None if said.get("refusal") or said.get("tool_calls") else (text, tokens)
        case {"stop_reason": "end_turn", "content": [{"type": "text", "text": str(text)}]}:
            used = reply.get("usage") or {}
            cached = _counts(used, "cache_read_input_tokens", "cache_creation_input_tokens")
            read, written = _counts(used, "input_tokens", "output_tokens")
            return text, Tokens(read + sum(cached), written, *cached)
        case {
            "candidates": [
                {"finishReason": "STOP", "content": {"parts": [{"text": str(text)} as part]}}
            ]
        }:
            used = reply.get("usageMetadata") or {}
            read = sum(_counts(used, "promptTokenCount", "toolUsePromptTokenCount"))
            written = sum(_counts(used, "candidatesTokenCount", "thoughtsTokenCount"))
            tokens = Tokens(read, written, *_counts(used, "cachedContentTokenCount"))
            return None if part.get("thought") else (text, tokens)
    return None


def _counts(usage: dict[str, Any], *names: str) -> list[int]:
    return [int(usage.get(name) or 0) for name in names]
