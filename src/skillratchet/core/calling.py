"""Calling users' functions, plain or async, without letting one hang the run."""

import asyncio
import contextvars
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from itertools import count
from typing import Any

from skillratchet.core.errors import Interrupted, TimeLimitError, UserError
from skillratchet.core.identity import name_of

_TICKS = 20


def check_signature(function: Any, role: str, *parameters: str) -> None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise UserError(f"The {role} {name_of(function)} must return its result, not yield it.")
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError as error:
        wanted = ", ".join(parameters)
        raise UserError(f"The {role} {name_of(function)} must take ({wanted}): {error}.") from error
    except ValueError:
        pass  # some compiled callables have no signature to check


async def call_user(function: Callable[..., Any], *arguments: Any, seconds: float | None) -> Any:
    call = asyncio.create_task(_call(function, arguments))
    try:
        # Counted in ticks, so that time in which another async function blocks the loop is not.
        for tick in count(1):
            await asyncio.wait([call], timeout=seconds and seconds / _TICKS)
            if call.done():
                break
            if tick == _TICKS:
                raise TimeLimitError(f"no answer within {seconds:g} seconds")
    finally:
        call.cancel()
    if call.cancelled():
        raise RuntimeError("the function was cancelled by a task of its own")
    return call.result()


async def _call(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*arguments)
        result = await _in_thread(function, arguments)
        return await result if inspect.isawaitable(result) else result
    except KeyboardInterrupt:
        raise Interrupted("Interrupted.") from None
    except SystemExit as error:
        raise RuntimeError(f"the function called sys.exit({error.code!r})") from None


def _in_thread(function: Callable[..., Any], arguments: tuple[Any, ...]) -> Awaitable[Any]:
    """A daemon thread for each call: a pool would wait at exit for one that hangs."""
    future: Future[Any] = Future()
    future.set_running_or_notify_cancel()

    def work() -> None:
        try:
            future.set_result(function(*arguments))
        except StopIteration as error:  # asyncio cannot carry this one
            future.set_exception(RuntimeError(repr(error)))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=contextvars.copy_context().run, args=(work,), daemon=True).start()
    return asyncio.wrap_future(future)
