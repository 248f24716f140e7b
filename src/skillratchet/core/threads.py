"""Daemon threads that are used again. The standard pool would wait at exit for one that hangs."""

import os
import threading
from collections.abc import Callable
from queue import SimpleQueue

Job = Callable[[], Callable[[], object]]  # the work, which returns the call that reports it
_MOST_IDLE = 256
_idle: list[SimpleQueue[Job]] = []
os.register_at_fork(after_in_child=_idle.clear)


def run_in_thread(job: Job) -> None:
    try:
        inbox = _idle.pop()
    except IndexError:
        threading.Thread(target=_serve, args=(inbox := SimpleQueue(),), daemon=True).start()
    inbox.put(job)


def _serve(inbox: SimpleQueue[Job]) -> None:
    stays = True
    while stays:
        report = inbox.get()()
        if stays := len(_idle) < _MOST_IDLE:
            _idle.append(inbox)  # first, so that the call which the report sets off finds it
        report()
        del report  # or an idle thread would keep its last result alive
