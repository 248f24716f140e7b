"""`serve`: listen on loopback, with a new token each time."""

import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from skillratchet.api.pages.source import Pages
from skillratchet.core.errors import UserError
from skillratchet.server.graph_routes import GraphRoutes
from skillratchet.server.guard import Guard, error_reply
from skillratchet.server.page_routes import PageRoutes


@dataclass(frozen=True)
class Address:
    url: str
    port: int
    token: str


def listen(pages: Pages, port: int) -> tuple[Address, Callable[[], None]]:
    """The address, and the call that serves it until Ctrl-C. Port 0 is any that is free."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except (OSError, OverflowError) as error:
        raise UserError(f"Port {port} cannot be used ({error}). Choose another.") from error
    port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
    routes = [*PageRoutes(pages, token).routes(), *GraphRoutes(pages.workspace).routes()]
    refusals = {HTTPException: _refuse, UserError: _refuse}
    app = Guard(Starlette(routes=routes, exception_handlers=refusals), port, token)
    # Its access log would show the token.
    config = uvicorn.Config(app, access_log=False, log_level="warning", lifespan="off", ws="none")

    def serve() -> None:
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])

    return Address(f"http://127.0.0.1:{port}/?token={token}", port, token), serve


def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return error_reply(error.detail, error.status_code)
    return error_reply(str(error), 409)
