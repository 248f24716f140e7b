"""What travels between the coordinator and a worker."""

import os
import pickle
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from skillratchet.core.chat import Request
from skillratchet.core.errors import (
    CostlyError,
    OperationalError,
    StepLimitError,
    TimeLimitError,
    UserError,
)
from skillratchet.core.faults import as_fault, trace_of
from skillratchet.core.files import read_bytes
from skillratchet.core.identity import media_digest
from skillratchet.core.secrets import Redactor, also_secret
from skillratchet.core.text import as_text
from skillratchet.core.values import Reply, Score, Task
from skillratchet.runner.meter import CallMeter

_MISSING = re.compile(
    r"""(?:such file or directory(?::|, open)|can't open file|Cannot find module) """
    r"""'(?P<quoted>.+?)'|(?<![^\s'])(?P<bare>[^\s']+)'?: No such file"""
    r"|No module named '(?P<module>\w+)'"
)
_KNOWN_ERRORS = (OperationalError, StepLimitError, TimeLimitError, UserError)


@dataclass(frozen=True)
class _Order:
    """A request's media travel as `files`. A task's may be large, so only their `digests` do."""

    part: str
    method: str
    arguments: list[Any]
    files: dict[str, bytes]
    digests: dict[str, str]


@dataclass(frozen=True)
class _Failed:
    """Any exception, in a form that needs none of the worker's classes."""

    kind: type[Exception]
    name: str
    message: str
    fields: dict[str, Any]


@dataclass(frozen=True)
class _Need:
    name: str
    is_module: bool

    @property
    def is_here(self) -> bool:
        return bool(find_spec(self.name)) if self.is_module else os.path.exists(self.name)  # noqa: PTH110

    def __str__(self) -> str:
        return "the module " * self.is_module + self.name


def pack_order(part: str, method: str, arguments: Sequence[Any]) -> bytes:
    """A part that can move makes no request of its own, so its meter stays behind."""
    sent = [None if isinstance(each, CallMeter) else each for each in arguments]
    messages = [m for each in sent if isinstance(each, Request) for m in each.messages]
    files = {path: read_bytes(Path(path)) for message in messages for path in message.media}
    media = [path for each in sent if isinstance(each, Task) for path in each.media]
    return pickle.dumps(_Order(part, method, sent, files, {p: media_digest(p) for p in media}))


async def fill_order(packed: bytes, parts: Mapping[str, Any], redact: Redactor) -> bytes:
    began = time.monotonic()
    try:
        order: _Order = pickle.loads(packed)
        with _with_media(order) as arguments:
            result = await getattr(parts[order.part], order.method)(*arguments)
        if isinstance(result, Reply):
            costs = result.usd, result.tokens, result.turns
            result = Reply(as_text(result.output), as_text(result.trace), *costs)
        reply = pickle.dumps(result)
        complaint = result.feedback if isinstance(result, Score) and result.value < 1 else ""
    except Exception as error:
        reply, complaint = pickle.dumps(_failed(error, redact)), f"{error}\n{trace_of(error)}"
    lacks = [each for each in _named_as_missing(complaint) if not each.is_here]
    # An output is scored as it is, so a key that it quotes can only be masked afterwards.
    return pickle.dumps((reply, redact.quoted_in(reply), time.monotonic() - began, lacks))


def unpack_reply(packed: bytes) -> tuple[Any, float, str | None]:
    """The result or the error, its seconds, and what it missed there that this machine has."""
    reply, secrets, seconds, lacks = pickle.loads(packed)
    also_secret(secrets)
    lacking = next((str(each) for each in lacks if each.is_here), None)
    if not isinstance(result := pickle.loads(reply), _Failed):
        return result, seconds, lacking
    error: Exception = Exception.__new__(type(result.name, (result.kind,), {}), result.message)
    vars(error).update(result.fields)
    return error, seconds, lacking


def _named_as_missing(text: str) -> Iterator[_Need]:
    """Files of the project are named from its top, since this copy may lie elsewhere."""
    for found in _MISSING.finditer(text):
        path = (found["quoted"] or found["bare"] or "").removeprefix(f"{Path.cwd()}/")
        yield _Need(path or found["module"], is_module=not path)


def _failed(error: Exception, redact: Redactor) -> _Failed:
    error = as_fault(error) or error
    kind = next((each for each in _KNOWN_ERRORS if isinstance(error, each)), CostlyError)
    fields = dict(vars(error)) if isinstance(error, CostlyError) else {}
    if kind is CostlyError:
        fields["trace"] = trace_of(error)
    return _Failed(kind, type(error).__name__, redact(str(error)), redact(fields))


@contextmanager
def _with_media(order: _Order) -> Iterator[list[Any]]:
    for path, expected in order.digests.items():
        if media_digest(path) != expected:
            problem = "differs from the coordinator's" if os.path.isfile(path) else "is missing"  # noqa: PTH113
            raise OperationalError(f"on a worker, {path} {problem}", fatal=True, usd=0.0)
    with ExitStack() as stack:
        here = {}
        for path, content in order.files.items():
            copy = Path(stack.enter_context(TemporaryDirectory()), Path(path).name)
            copy.write_bytes(content)
            here[path] = str(copy)
        yield [_moved(a, here) if here and isinstance(a, Request) else a for a in order.arguments]


def _moved(request: Request, here: Mapping[str, str]) -> Request:
    messages = [replace(m, media=tuple(here[path] for path in m.media)) for m in request.messages]
    return replace(request, messages=tuple(messages))
