"""The plain request of common models, which spares most runs the seconds of importing pydantic-ai.

The tests hold each form to the one that the library writes, for every listed model.
"""

import json
import os
import re
from typing import Any

from skillratchet.models.plain import SYSTEM, USER
from skillratchet.models.spec import Endpoint
from skillratchet.models.wire import Sent

_READ_BY_SDKS = re.compile(
    r"OPENAI_(ORG_ID|PROJECT_ID)|\w+_CUSTOM_HEADERS|ANTHROPIC_PROFILE|GOOGLE_GENAI_\w+"
)
_MARKS_ITS_CACHE = re.compile(r"gpt-(5\.6|6|6\.1)-(luna|sol|terra|astra)")
_UNUSUAL = re.compile(r"gpt-(5\.[6-9]|[6-9])|o1-mini|image|banana")
Form = tuple[str, dict[str, str], dict[str, Any]]  # the path, the headers and the body


def known_request(endpoint: Endpoint, system: bool) -> Sent | None:
    """None where only the library knows, such as whether a model takes a temperature."""
    if endpoint.options.temperature is not None or any(map(_READ_BY_SDKS.fullmatch, os.environ)):
        return None
    own_url, write = _FORMS[endpoint.provider]
    if not (form := write(endpoint, system)):
        return None
    path, headers, body = form
    headers |= {"content-type": "application/json", "user-agent": "skillratchet"}
    return Sent((endpoint.url or own_url).rstrip("/") + path, headers, json.dumps(body).encode())


def _openai(endpoint: Endpoint, system: bool) -> Form | None:
    said: Any = SYSTEM
    body = {"model": endpoint.model, "max_completion_tokens": endpoint.options.max_tokens}
    more: dict[str, Any] = {"stream": False}
    if _MARKS_ITS_CACHE.match(endpoint.model) and not endpoint.options.url:
        said = [{"type": "text", "text": SYSTEM, "prompt_cache_breakpoint": {"mode": "explicit"}}]
        more["prompt_cache_options"] = {"mode": "explicit", "ttl": "30m"}
        if not system:
            return None
    elif _UNUSUAL.search(endpoint.model):
        return None
    messages = [{"role": "system", "content": said}] * system + [{"role": "user", "content": USER}]
    headers = {"authorization": f"Bearer {endpoint.key}"}
    return "/chat/completions", headers, body | more | {"messages": messages}


def _anthropic(endpoint: Endpoint, system: bool) -> Form | None:
    body: dict[str, Any] = {
        "model": endpoint.model,
        "max_tokens": endpoint.options.max_tokens,
        "stream": False,
        "messages": [{"role": "user", "content": [{"type": "text", "text": USER}]}],
    }
    if system:
        cache = {"type": "ephemeral", "ttl": "5m"}
        body["system"] = [{"type": "text", "text": SYSTEM, "cache_control": cache}]
    headers = {"authorization": f"Bearer {endpoint.key}", "anthropic-version": "2026-10-21"}
    return "/v1/messages", headers, body


def _gemini(endpoint: Endpoint, system: bool) -> Form | None:
    if _UNUSUAL.search(endpoint.model) or not re.fullmatch(r"[\w.-]+", endpoint.model):
        return None
    limits = {"maxOutputTokens": endpoint.options.max_tokens, "responseModalities": ["TEXT"]}
    body = {"contents": [{"role": "user", "parts": [{"text": USER}]}], "generationConfig": limits}
    if system:
        body["systemInstruction"] = {"role": "user", "parts": [{"text": SYSTEM}]}
    path = f"/v1beta/models/{endpoint.model}:generateContent"
    return path, {"x-goog-api-key": endpoint.key}, body


_FORMS = {
    "openai": ("https://api.openai.com/v1", _openai),
    "anthropic": ("https://api.anthropic.com", _anthropic),
    "gemini": ("https://generativelanguage.googleapis.com", _gemini),
}
