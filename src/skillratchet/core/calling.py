"""Calling users' functions, plain or async, without letting one hang the run."""

import asyncio
import contextvars
import inspect
import time
from annotationlib import Format
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import count
from queue import Empty, SimpleQueue
from typing import Any

from skillratchet.core.errors import Interrupted, TimeLimitError, UserError
from skillratchet.core.identity import name_of
from skillratchet.core.threads import run_in_thread

_TICKS = 20
_QUICK_SECONDS, _WAIT_SECONDS = 0.0001, 0.001
_quick: set[int] = set()
_awaited: set[object] = set()


def signature_of(function: Any) -> inspect.Signature:
    """With its annotations as text, since they may name what only a type checker imports."""
    return inspect.signature(function, annotation_format=Format.STRING)


def check_signature(function: Any, role: str, *parameters: str) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UserError(f"The {role} {name_of(function)} must return its result, not yield it.")
    try:
        signature_of(function).bind(*parameters)
    except TypeError as error:
        wanted = ", ".join(parameters)
        raise UserError(f"The {role} {name_of(function)} must take ({wanted}): {error}.") from error
    except ValueError:
        pass  # some compiled callables have no signature to check


async def call_user(function: Callable[..., Any], *arguments: Any, seconds: float | None) -> Any:
    if inspect.iscoroutinefunction(function):
        return await _on_loop(function(*arguments), seconds)
    result = await _in_thread(function, arguments, seconds)
    return await _on_loop(result, seconds) if inspect.isawaitable(result) else result


async def _on_loop(work: Awaitable[Any], seconds: float | None) -> Any:
    async def guarded() -> Any:
        try:
            return await work
        except (KeyboardInterrupt, SystemExit) as error:
            raise _carried(error) from None

    call = asyncio.create_task(guarded())
    try:
        # Counted in ticks, so that time in which another async function blocks the loop is not.
        for tick in count(1):
            await asyncio.wait([call], timeout=seconds and seconds / _TICKS)
            if call.done():
                break
            if tick == _TICKS:
                raise _late(seconds)
    finally:
        call.cancel()
    if call.cancelled():
        raise RuntimeError("the function was cancelled by a task of its own")
    return call.result()


async def _in_thread(
    function: Callable[..., Any], arguments: tuple[Any, ...], seconds: float | None
) -> Any:
    """For a lone call of a function that was quick, the loop waits: a wake-up costs more."""
    loop, context = asyncio.get_running_loop(), contextvars.copy_context()
    future, ended = loop.create_future(), SimpleQueue[tuple[Any, BaseException | None]]()
    loop_waits = id(function) in _quick and not _awaited

    def settle(result: Any, error: BaseException | None) -> None:
        if not future.done():
            future.set_exception(error) if error else future.set_result(result)

    def collect(patience: float = 0) -> None:
        with suppress(Empty):
            settle(*ended.get(timeout=patience))

    def report(result: Any, error: BaseException | None) -> None:
        ended.put((result, error))
        if not loop_waits:
            loop.call_soon_threadsafe(collect)

    def work() -> Callable[[], object]:
        began = time.perf_counter()
        try:
            return partial(report, context.run(function, *arguments), None)
        except BaseException as error:
            return partial(report, None, _carried(error))
        finally:
            is_quick = time.perf_counter() - began < _QUICK_SECONDS
            (_quick.add if is_quick else _quick.discard)(id(function))

    run_in_thread(work)
    if loop_waits:
        collect(_WAIT_SECONDS)
        loop_waits = False
        collect()  # it may have ended just before that
    timer = None
    try:
        _awaited.add(future)
        if future.done():
            await asyncio.sleep(0)
        elif seconds:
            timer = loop.call_later(seconds, lambda: settle(None, _late(seconds)))
        return await future
    finally:
        _awaited.discard(future)
        if timer:
            timer.cancel()


def _late(seconds: float | None) -> TimeLimitError:
    return TimeLimitError(f"no answer within {seconds:g} seconds")


def _carried(error: BaseException) -> Exception:
    """In a form that asyncio can carry, and that does not end our own process."""
    if isinstance(error, KeyboardInterrupt):
        return Interrupted("Interrupted.")
    if isinstance(error, SystemExit):
        return RuntimeError(f"the function called sys.exit({error.code!r})")
    plain = isinstance(error, Exception) and not isinstance(error, StopIteration)
    return error if plain else RuntimeError(repr(error))  # type: ignore[return-value]
