"""Our messages to pydantic-ai's and back. One call here is one request on the wire."""

import re
from pathlib import Path

import httpx2
from pydantic_ai import messages as wire
from pydantic_ai.direct import model_request
from pydantic_ai.exceptions import (
    ContentFilterError,
    ModelContextWindowExceededError,
    ModelRequestRejectedError,
)
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition

from skillratchet.core.chat import Message, Request, ToolCall
from skillratchet.core.errors import OperationalError
from skillratchet.core.faults import describe
from skillratchet.models.plain import Said
from skillratchet.models.prices import Tokens
from skillratchet.models.spec import Endpoint
from skillratchet.models.wire import Wire

_ABOUT_CONTENT = re.compile(
    r"context.(length|window|size|limit)|too[ _](long|large)|content.(filter|policy)|flagged"
    r"|invalid_prompt|tool_use_failed",
    re.I,
)
_ABOUT_SETTING = re.compile(r"max_\w*tokens\W* is too large")
_ITS_OWN_ERRORS = (  # Gemini's; no outage causes them
    "MALFORMED_FUNCTION_CALL",
    "UNEXPECTED_TOOL_CALL",
    "TOO_MANY_TOOL_CALLS",
    "LANGUAGE",
)
_BROKEN_OFF = "error", "abort", "cancelled", "insufficient_system_resource"  # as servers end


class Library:
    def __init__(self, endpoint: Endpoint, transport: Wire) -> None:
        http = httpx2.AsyncClient(transport=transport, timeout=3600)
        self._model, options = _model(endpoint, http), endpoint.options
        self._tool_model = _for_tools(self._model)
        # For some models it would put a text of its own before the skill.
        self._settings = ModelSettings(
            max_retries=0, cache={"messages": False}, framing_announcement="never"
        )
        if options.max_tokens is not None:
            self._settings["max_tokens"] = options.max_tokens
        if options.temperature is not None:
            self._settings["temperature"] = options.temperature

    async def send(self, request: Request) -> Said:
        tools = [
            ToolDefinition(
                name=t.name, description=t.description, parameters_json_schema=t.parameters
            )
            for t in request.tools
        ]
        response = await model_request(
            self._tool_model if tools else self._model,
            _history(request),
            model_settings=self._settings,
            model_request_parameters=ModelRequestParameters(function_tools=tools),
            instrument=False,
        )
        details, ending = response.provider_details or {}, response.finish_reason
        refused = ending == "content_filter" or details.get("finish_reason") in _ITS_OWN_ERRORS
        is_empty = not ending and not response.usage.input_tokens
        is_broken = ending == "error" or details.get("finish_reason") in _BROKEN_OFF
        if not refused and (is_broken or (is_empty and not response.parts)):
            raise OperationalError("the provider's reply is empty, or broken off", billed=True)
        calls = tuple(
            ToolCall(call.tool_call_id, call.tool_name, call.args_as_json_str())
            for call in response.tool_calls
        )
        signed = calls and any(getattr(part, "provider_name", None) for part in response.parts)
        state = wire.ModelMessagesTypeAdapter.dump_json([response]).decode() if signed else ""
        usage = response.usage
        cached = usage.cache_read_tokens, usage.cache_write_tokens
        used = Tokens(usage.input_tokens, usage.output_tokens, *cached)
        refusal = details.get("refusal") or details.get("finish_reason") or "no reason given"
        return Said(
            Message("assistant", response.text or "", calls=calls, state=state),
            used if used.is_measured and not usage.unmeasured_requests else None,
            ending == "length",
            str(refusal) if refused else "",
        )

    def fault(self, error: Exception) -> OperationalError | None:
        """None if the provider turned down this task's own content, as it always would."""
        if isinstance(error, ModelContextWindowExceededError | ContentFilterError):
            return None
        if isinstance(error, ModelRequestRejectedError):
            about_content = _ABOUT_CONTENT.search(_ABOUT_SETTING.sub("", str(error)))
            return None if about_content else OperationalError(describe(error), fatal=True)
        return OperationalError(describe(error), billed=True)


def _model(endpoint: Endpoint, http: httpx2.AsyncClient) -> Model:
    provider, name, url, key, options = endpoint
    if provider == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AnthropicProvider(api_key=key, base_url=url, http_client=http)
        return AnthropicModel(name, provider=anthropic)
    if provider == "gemini":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        return GoogleModel(
            name, provider=GoogleProvider(api_key=key, base_url=url, http_client=http)
        )
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

    # pydantic-ai turns thinking that was cut off into text, so its tags are left for us to read.
    profile = ModelProfile(thinking_tags=("<\0>", "</\0>"))
    if options.url and url:
        server = OpenAICompatibleProvider("server", base_url=url, api_key=key, http_client=http)
        return OpenAIChatModel(name, provider=server, profile=profile)
    return OpenAIChatModel(
        name, provider=OpenAIProvider(url, key, http_client=http), profile=profile
    )


def _for_tools(model: Model) -> Model:
    """OpenAI's newer models can reason and call tools at once only through the Responses API."""
    if not model.profile.get("openai_chat_function_tools_require_reasoning_off"):
        return model
    from pydantic_ai.models.openai import OpenAIResponsesModel, OpenAIResponsesModelSettings

    assert model.provider is not None
    settings = OpenAIResponsesModelSettings(openai_store=False)
    return OpenAIResponsesModel(model.model_name, provider=model.provider, settings=settings)


def _history(request: Request) -> list[wire.ModelMessage]:
    history: list[wire.ModelMessage] = []
    parts: list[wire.ModelRequestPart] = []
    for message in request.messages:
        if message.role == "assistant":
            history += [wire.ModelRequest(parts), _response(message)]
            parts = []
        elif message.role == "tool":
            call = message.calls[0]
            parts.append(wire.ToolReturnPart(call.name, message.text, call.id))
        else:
            media = [wire.BinaryContent.from_path(Path(path)) for path in message.media]
            parts.append(wire.UserPromptPart([message.text, *media] if media else message.text))
    return [*history, wire.ModelRequest(parts, instructions=request.system or None)]


def _response(message: Message) -> wire.ModelMessage:
    if message.state:
        return wire.ModelMessagesTypeAdapter.validate_json(message.state)[0]
    text = [wire.TextPart(message.text)] if message.text else []
    calls = [wire.ToolCallPart(call.name, call.arguments, call.id) for call in message.calls]
    return wire.ModelResponse([*text, *calls])
