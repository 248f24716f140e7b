"""Running a job from plain code, also in a notebook, and stopping it cleanly on Ctrl-C."""

import asyncio
import math
import os
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent import futures
from functools import cache

from skillratchet.core.errors import Interrupted, UserError
from skillratchet.core.garbage import fewer_collections
from skillratchet.core.protocols import Model
from skillratchet.runner.runner import Runner
from skillratchet.workspace.activity import tell_status

_THREAD = "skillratchet"
_REDRAW_SECONDS, _TELL_SECONDS = 0.1, 1.0


def drive[T](runner: Runner, job: Callable[[], Awaitable[T]], models: Sequence[Model]) -> T:
    """The first Ctrl-C lets calls in flight finish; a second abandons them."""
    if threading.current_thread().name == _THREAD:
        raise UserError("An async agent cannot start a run of its own; make it a plain function.")
    loop, tasks = _loop(os.getpid()), list[asyncio.Task[T] | None]()

    async def whole() -> T:
        tasks.append(asyncio.current_task())
        try:
            await runner.rig.site.open(runner.journal, runner.calls.check_halt)
            with fewer_collections():
                return await job()
        finally:
            await runner.journal.commit_soon()
            await runner.rig.site.close()
            await asyncio.gather(*(model.close() for model in models))

    future = asyncio.run_coroutine_threadsafe(whole(), loop)
    presses, give_up, told = 0, math.inf, time.monotonic()
    while not future.done() and time.monotonic() < give_up:
        try:
            futures.wait([future], timeout=_REDRAW_SECONDS)
            runner.rig.progress.status(runner.status)
            if time.monotonic() > told + _TELL_SECONDS:
                told = time.monotonic()
                tell_status(runner.journal.folder, runner.calls.redact(runner.status()))
        except KeyboardInterrupt:
            presses += 1
            loop.call_soon_threadsafe(runner.calls.halt, Interrupted("Interrupted."))
            if presses == 1:
                runner.rig.progress.note("Finishing the calls in flight. Ctrl-C again drops them.")
            elif tasks and tasks[0]:
                loop.call_soon_threadsafe(tasks[0].cancel)
                give_up = min(give_up, time.monotonic() + 2)  # an async agent may block the loop
    tell_status(runner.journal.folder, "")
    if presses or isinstance(runner.calls.halted, Interrupted):
        runner.journal.commit()
        raise KeyboardInterrupt
    return future.result()


@cache
def _loop(process: int) -> asyncio.AbstractEventLoop:
    """One loop for the life of a process, since users' async clients bind to the first they see."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name=_THREAD, daemon=True).start()
    return loop
