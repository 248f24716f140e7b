"""Models behind the OpenAI, Anthropic and Gemini APIs."""

import os
import re
from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from skillratchet.core.chat import Completion, Request
from skillratchet.core.errors import OperationalError, UserError, needs_extra
from skillratchet.core.hosts import is_loopback
from skillratchet.core.identity import digest
from skillratchet.core.secrets import treat_as_secret
from skillratchet.models.prices import Tokens, find_tariff
from skillratchet.models.spec import KEY_VARIABLES, SDKS, Endpoint, ModelOptions

if TYPE_CHECKING:
    from skillratchet.models.client import Client

MAX_TOKENS = 4096  # reasoning models spend much of this before they answer
UNKNOWN_CONTEXT = 8192
URL_VARIABLES = {
    "openai": "OPENAI_BASE_URL",
    "anthropic": "ANTHROPIC_BASE_URL",
    "gemini": "GOOGLE_GEMINI_BASE_URL",
}
_FRAMING_TOKENS, _TOOL_FRAMING_TOKENS, _MEDIA_TOKENS = 20, 600, 3000
_CACHE_WRITE = 1.25
_KEY = re.compile(r"[!#-&(-\[\]-~]+")  # printable ASCII, but for quotes and the backslash


class HostedModel:
    remote = True

    def __init__(self, provider: str, model: str, options: ModelOptions, seconds: float) -> None:
        self._provider, self._model, self._options = provider, model, options
        self._seconds = seconds
        self._client: Client | None = None
        self._url = (options.url or os.environ.get(URL_VARIABLES[provider], "")).strip() or None
        own_machine = is_loopback(self._url and _host(self._url))
        self._tariff, context = find_tariff(provider, model, options.price, own_machine)
        # A provider's key goes to another server only when the user names it for that server.
        usual = () if options.url else KEY_VARIABLES[provider]
        self._key_variables = (options.key_env,) if options.key_env else usual
        for variable in self._key_variables:
            treat_as_secret(variable)
        context = options.context or context or UNKNOWN_CONTEXT
        self._max_tokens = options.max_tokens or min(MAX_TOKENS, context // 4)
        self.name = f"{provider}:{model}"
        self.identity = digest(self.name, options.url, self._max_tokens, options.temperature)
        self.paid = self.price(1000, 1000) > 0
        self.prompt_room = context - self._max_tokens

    def prepare(self) -> None:
        self._key()
        with needs_extra(self._provider, f"The model {self.name}"):
            for name in (
                SDKS[self._provider],
                "pydantic_ai",
            ):  # loaded only if a request needs them
                find_spec(name) or import_module(name)
            import_module("skillratchet.models.client")

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return self._tariff(Tokens(input_tokens, min(output_tokens, self._max_tokens)))

    def most_usd(self, request: Request) -> float:
        """A token is at least a byte, so text cannot cost more than this."""
        tokens = len(request.text.encode(errors="replace")) + _TOOL_FRAMING_TOKENS * bool(
            request.tools
        )
        tokens += sum(_FRAMING_TOKENS + _MEDIA_TOKENS * len(m.media) for m in request.messages)
        return self.price(int(tokens * _CACHE_WRITE), self._max_tokens)

    async def complete(self, request: Request) -> Completion:
        try:
            message, used, cut_off, refusal = await self._connect().send(request)
        except Exception as error:
            if (fault := self._connect().fault(error)) is None:
                raise  # such as a prompt that is too long: the agent's own failure
            raise self._explained(fault) from None
        if used is None:
            return Completion(message, cut_off, refusal=refusal)
        tokens = used.input_tokens, used.output_tokens
        return Completion(message, cut_off, *tokens, self._tariff(used), refusal=refusal)

    async def close(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.close()

    def _connect(self) -> Client:
        if self._client is None:
            from skillratchet.models.client import Client

            options = self._options.model_copy(update={"max_tokens": self._max_tokens})
            endpoint = Endpoint(self._provider, self._model, self._url, self._key(), options)
            self._client = Client(endpoint, self._seconds)
        return self._client

    def _key(self) -> str:
        keys = {name: os.environ.get(name, "").strip() for name in self._key_variables}
        variable, key = next(((name, each) for name, each in keys.items() if each), ("", None))
        if key and not _KEY.fullmatch(key):
            raise UserError(
                f"{variable} has a quote, a space or another character that no key has."
            )
        if key is None and self._key_variables and (self.paid or self._options.key_env):
            raise UserError(f"{self.name} needs a key: set {self._key_variables[0]}.")
        return key or "none"

    def _explained(self, fault: OperationalError) -> OperationalError:
        advice = ""
        if fault.fatal and str(fault).startswith(("access", "the quota", "the account")):
            named = [name for name in self._key_variables if os.environ.get(name)]
            variable = next(iter([*named, *self._key_variables]), None)
            advice = f". Check {variable}" if variable else ". No key was sent; key_env names one"
        fault.args = (f"{self.name}: {fault}{advice}",)
        return fault


def _host(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_bare = not (parts.query or parts.fragment or "@" in parts.netloc)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and is_bare:
            return parts.hostname
    except ValueError:
        pass
    raise UserError(
        "A model's URL must look like http://localhost:11434/v1, with no user, password or query."
    )
