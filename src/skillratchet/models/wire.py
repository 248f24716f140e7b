"""HTTP for hosted models, on aiohttp, whose cost does not grow with the connections in use."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx2

from skillratchet.core.errors import OperationalError
from skillratchet.core.faults import describe

_SET_BY_AIOHTTP = ("host", "content-length", "accept-encoding", "connection")
_KEEP_ALIVE = 4  # seconds; common servers drop an idle connection after five


class Sent(NamedTuple):
    url: str
    headers: dict[str, str]
    body: bytes


class Received(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes


_stand_in = ContextVar[Callable[[Sent], Received] | None]("stand_in", default=None)


@contextmanager
def answered_by(stand_in: Callable[[Sent], Received]) -> Iterator[None]:
    """What a client library sends meanwhile, in this task, does not reach the network."""
    token = _stand_in.set(stand_in)
    try:
        yield
    finally:
        _stand_in.reset(token)


class Wire(httpx2.AsyncBaseTransport):
    """A request has `seconds`. The runner limits concurrency, so this does not."""

    def __init__(self, seconds: float) -> None:
        self._proxy_for = cache(_proxy_for)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                limit=0, keepalive_timeout=_KEEP_ALIVE, ssl=httpx2.create_ssl_context()
            ),
            timeout=aiohttp.ClientTimeout(total=seconds, sock_connect=20),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def post(self, sent: Sent) -> Received:
        url, headers, body = sent
        try:
            reply = await self._session.post(
                url, data=body, headers=headers, allow_redirects=False, proxy=self._proxy_for(url)
            )
        except ValueError as error:  # nothing was sent, so nothing is billed
            problem = f"no request can be made; check the URL and the proxy ({describe(error)})"
            raise OperationalError(problem, fatal=True) from None
        async with reply:
            return Received(reply.status, reply.headers, await reply.read())

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        headers = {k: v for k, v in request.headers.items() if k not in _SET_BY_AIOHTTP}
        sent, stand_in = Sent(str(request.url), headers, await request.aread()), _stand_in.get()
        status, given, body = stand_in(sent) if stand_in else await self.post(sent)
        plain = [
            (k, v) for k, v in given.items() if k.lower() != "content-encoding" and v.isascii()
        ]
        return httpx2.Response(status, headers=plain, content=body)

    async def aclose(self) -> None:
        await self._session.close()


def _proxy_for(url: str) -> str | None:
    """As curl reads the variables. aiohttp ignores ALL_PROXY, and needs a scheme."""
    parts, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(parts.netloc):
        return None
    if (proxy := proxy if "://" in proxy else f"http://{proxy}").startswith("http"):
        return proxy
    raise ValueError("only HTTP proxies are supported")
