"""Only this machine's user may call: by a loopback name, from no other site, with the token."""

import hmac

from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token = app, token.encode()
        self._hosts = [f"{name}:{port}" for name in ("127.0.0.1", "localhost")]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Request(scope))
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, request: Request) -> JSONResponse | None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if host not in self._hosts:
            return error_reply(f"This server answers only as {self._hosts[0]}.", 403)
        if origin not in (None, f"http://{host}"):
            return error_reply("Requests from other sites are refused.", 403)
        bearer = request.headers.get("authorization", "").removeprefix("Bearer ")
        given = bearer or request.query_params.get("token", "")
        if not hmac.compare_digest(given.encode(), self._token):
            return error_reply("The token is missing or wrong. `serve` prints it.", 401)
        return None


def error_reply(message: str, status: int) -> JSONResponse:
    return JSONResponse({"error": message}, status)
