"""Recognising a fault of transport or provider, whichever client library raised it.

Classes are matched by name, so that no client has to be imported.
"""

import re
import time
import traceback
from collections.abc import Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from skillratchet.core.errors import CostlyError, OperationalError
from skillratchet.core.text import excerpt

_KEY = re.compile(
    r"(Model)?AuthenticationError|PermissionDeniedError|NoCredentialsError|ModelNotFoundError"
)
_QUOTA = re.compile(r"ModelQuotaExceededError|BudgetExceededError")
_RATE = re.compile(r"(Model)?RateLimitError|ThrottlingException|ResourceExhausted")
_TRANSPORT = re.compile(
    r"(API|Client|Model)?(Connection|Timeout)Error|Timeout|TimeoutException|TransportError"
    r"|ChunkedEncodingError|ClientPayloadError|IncompleteRead|MaxRetryError|ProtocolError"
    r"|URLError|gaierror|SSLError|ModelRequestTimeout|Model(Empty|Invalid)ResponseError"
    r"|(Model|Service)UnavailableError|(Model|Internal)ServerError|OverloadedError"
)
_NEVER_SENT = re.compile(
    r"Connect(Error|Timeout)|ConnectionRefusedError|gaierror|PoolTimeout"
    r"|ClientConnectorError|ConnectionTimeoutError"
)
_KEY_WORDS = re.compile(
    r"API_KEY_INVALID|API key not valid|^'\w+_API_KEY'$|(set|setting) the `?\w+_API_KEY"
    r"|Could not resolve authentication method|Missing credentials|No API key was provided",
    re.IGNORECASE,
)
_QUOTA_WORDS = re.compile(r"insufficient_quota|exceeded your current quota|credit balance is too")
_FOR_LONG = re.compile(r"enforced_spend_limit_reached|quotaId\W+\w+PerDay")  # Anthropic's; Gemini's
_MACHINE = re.compile(r"No space left on device|Disk quota exceeded|Too many open files")
_NEVER_FITS = re.compile(r"Request too large .* tokens per min")
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
_ACCOUNT_WORDS = re.compile(
    r"organi[sz]ation|\baccount\b|billing|usage limit|location is not", re.I
)
_MODEL_CLIENTS = ("openai", "anthropic", "litellm", "google", "pydantic_ai")
RATE_WAIT = 5.0  # seconds, when a rate limit comes without Retry-After


def describe(error: BaseException) -> str:
    return f"{type(error).__name__}: {excerpt(str(error), 400)}".removesuffix(": ")


def trace_of(error: Exception) -> str:
    """What the agent had done, or else where it crashed."""
    own = error.trace if isinstance(error, CostlyError) else ""
    return own or "".join(traceback.format_exception(error, limit=-4))


def as_fault(error: BaseException) -> OperationalError | None:
    """The fault behind an exception, or None if it is the code's own failure."""
    chain = list(_chain(error, set()))
    sent = not any(_is_a(link, _NEVER_SENT) for link in chain)
    return next(filter(None, (_classify(link, sent) for link in chain)), None)


def _classify(error: BaseException, sent: bool) -> OperationalError | None:
    if isinstance(error, OperationalError):
        return error
    status, message, wait = _status(error), describe(error), _retry_after(error)
    from_model = type(error).__module__.startswith(_MODEL_CLIENTS)
    # Gemini words a passing rate limit like OpenAI's spent quota, and adds a time to wait.
    spent = _QUOTA_WORDS.search(str(error)) and wait is None
    if _is_a(error, _QUOTA) or status == 402 or spent or _FOR_LONG.search(str(error)):
        return OperationalError(f"the quota is exhausted ({message})", fatal=True)
    if full := _MACHINE.search(str(error)):
        lasts = "open files" not in full[0]
        return OperationalError(f"the machine has no room ({message})", fatal=lasts, billed=True)
    if _is_a(error, _KEY) or status in (401, 403) or _KEY_WORDS.search(str(error)):
        return OperationalError(f"access was refused ({message})", fatal=True)
    if from_model and status == 400 and _ACCOUNT_WORDS.search(str(error)):
        return OperationalError(f"the account was refused ({message})", fatal=True)
    if isinstance(error, RuntimeError) and re.search(r"different (event )?loop", str(error)):
        advice = "async functions run on a loop of their own, so make their clients and locks anew"
        return OperationalError(f"{advice} ({message})", fatal=True)
    if status == 404 and from_model:
        return OperationalError(f"the model was not found ({message})", fatal=True)
    if _is_a(error, _RATE) or status == 429:
        hopeless = bool(_NEVER_FITS.search(str(error)))
        return OperationalError(
            message, retry_after=RATE_WAIT if wait is None else wait, fatal=hopeless
        )
    if status is not None and status >= 400:
        passing = status in (408, 409) or status >= 500
        return OperationalError(message, retry_after=wait) if passing else None
    return OperationalError(message, billed=sent) if _is_a(error, _TRANSPORT) else None


def _chain(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        if isinstance(error, BaseExceptionGroup):
            for member in error.exceptions:
                yield from _chain(member, seen)
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)


def _is_a(error: BaseException, names: re.Pattern[str]) -> bool:
    return any(names.fullmatch(kind.__name__) for kind in type(error).__mro__)


def _found(error: BaseException, *names: str) -> Iterator[Any]:
    for holder in (error, getattr(error, "response", None)):
        yield from (getattr(holder, name, None) for name in names)


def _status(error: BaseException) -> int | None:
    codes = _found(error, "status_code", "status", "code")
    return next((code for code in codes if isinstance(code, int) and 100 <= code < 600), None)


def _retry_after(error: BaseException) -> float | None:
    headers = [each for each in _found(error, "headers") if hasattr(each, "get")]
    for value in (each.get("retry-after-ms") for each in headers):
        with suppress(TypeError, ValueError):
            return max(0.0, float(value) / 1000)
    sent = [each.get("retry-after") for each in headers]
    for value in (*_found(error, "retry_after"), *sent, *_RETRY_DELAY.findall(str(error))):
        try:
            return max(0.0, float(value))
        except TypeError, ValueError:
            try:
                return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
            except TypeError, ValueError, AttributeError:
                continue
    return None
