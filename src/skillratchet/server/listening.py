"""`serve`: listen on loopback, with a new token each time."""

import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import uvicorn

from skillratchet.core.errors import UserError
from skillratchet.server.guard import Guard
from skillratchet.server.routes import Routes


@dataclass(frozen=True)
class Address:
    url: str
    port: int
    token: str


def listen(workspace: Path, port: int) -> tuple[Address, Callable[[], None]]:
    """The address, and the call that serves it until Ctrl-C. Port 0 is any that is free."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port} cannot be used ({error}). Choose another.") from error
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    app = Guard(Routes(workspace, token).app(), port, token)
    # Its access log would show the token.
    config = uvicorn.Config(app, access_log=False, log_level="warning", lifespan="off", ws="none")

    def serve() -> None:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])

    return Address(f"http://127.0.0.1:{port}/?token={token}", port, token), serve
