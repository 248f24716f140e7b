"""A Hugging Face vision model in this process, and the way to the other senses."""

from functools import cache
from typing import Any

from skillratchet.core.calling import call_user
from skillratchet.core.chat import Completion, Message, Request
from skillratchet.core.errors import OperationalError, UserError, needs_extra
from skillratchet.core.faults import describe
from skillratchet.core.identity import digest
from skillratchet.models.spec import ModelOptions

_MAX_TOKENS = 48


@cache
def sense(kind: str, *arguments: str | None) -> Any:
    """One of the classes in `senses`, loaded once."""
    with needs_extra("video", "Video"):
        from skillratchet.models import senses
    try:
        return getattr(senses, kind)(*arguments)
    except Exception as error:
        name = arguments[0] if arguments else "The text reader"
        raise UserError(f"{name} cannot be loaded ({describe(error)}).") from error


class LocalVisionModel:
    """It answers one question about some pictures."""

    paid = remote = False
    prompt_room = 2048

    def __init__(self, model: str, options: ModelOptions) -> None:
        self._arguments, self._limit = (model, options.device), options.max_tokens or _MAX_TOKENS
        self.name = f"local:{model}"
        self.identity = digest(self.name, self._limit)

    def prepare(self) -> None:
        sense("Eyes", *self._arguments)

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    def most_usd(self, request: Request) -> float:
        return 0.0

    async def complete(self, request: Request) -> Completion:
        eyes, asked = sense("Eyes", *self._arguments), request.messages[-1]
        try:
            text, read, written = await call_user(
                eyes.answer, asked.text, asked.media, self._limit, seconds=None
            )
        except Exception as error:  # out of memory, say
            raise OperationalError(f"{self.name}: {describe(error)}") from error
        return Completion(Message("assistant", text), written >= self._limit, read, written, 0.0)

    async def close(self) -> None:
        pass
