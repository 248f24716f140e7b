"""The process that does one run's calls on one worker.

It is new for each run, so it has the user's code as it is now, and the run's folder as its own.
"""

import asyncio
import os
import pickle
import socket
import sys
import threading
from functools import partial
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.faults import describe
from skillratchet.core.secrets import Redactor
from skillratchet.runner.cluster.frames import received, send
from skillratchet.runner.cluster.parcels import fill_order

_SECONDS_TO_TIDY = 5


async def _serve(channel: socket.socket) -> None:
    reader, writer = await asyncio.open_connection(sock=channel)
    messages, running = received(reader), dict[str, asyncio.Task[None]]()
    search_path, recipe = await anext(messages)
    sys.path += map(os.path.abspath, search_path)
    try:
        parts, about = await pickle.loads(recipe)()
    except Exception as error:
        problem = str(error) if isinstance(error, UserError) else describe(error)
        send(writer, (Redactor()(problem), None))
        return await writer.drain()
    send(writer, ("", about))
    redact = Redactor()

    async def fill(invocation: str, order: bytes) -> None:
        send(writer, (invocation, await fill_order(order, parts, redact)))

    def forget(invocation: str, _: Any) -> None:
        del running[invocation]

    async for invocation, order in messages:
        if order:
            running[invocation] = asyncio.create_task(fill(invocation, order))
            running[invocation].add_done_callback(partial(forget, invocation))
        elif invocation in running:
            running[invocation].cancel()
    deadline = threading.Timer(_SECONDS_TO_TIDY, os._exit, [1])
    deadline.daemon = True
    deadline.start()
    return None


if __name__ == "__main__":
    own = socket.socket(fileno=int(sys.argv[1]))
    own.set_inheritable(False)
    asyncio.run(_serve(own))
