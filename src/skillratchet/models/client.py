"""One request to a hosted model, the short way if it is plain, and else through pydantic-ai."""

import asyncio
from typing import TYPE_CHECKING

from skillratchet.core.chat import Request
from skillratchet.core.errors import OperationalError
from skillratchet.core.faults import as_fault, describe
from skillratchet.models.known_forms import known_request
from skillratchet.models.plain import Said, Stencil, cut_stencil, is_plain, read_plain
from skillratchet.models.spec import Endpoint
from skillratchet.models.wire import Wire, answered_by

if TYPE_CHECKING:
    from skillratchet.models.library import Library


class Client:
    def __init__(self, endpoint: Endpoint, seconds: float) -> None:
        self._endpoint, self._wire = endpoint, Wire(seconds)
        self._stencils: dict[bool, Stencil | None] = {}  # with a system text, and without
        self._library: Library | None = None
        self._loading = asyncio.Lock()

    async def send(self, request: Request) -> Said:
        stencil = await self._stencil(bool(request.system)) if is_plain(request) else None
        if stencil is None:
            return await self._by_library(request)
        received = await self._wire.post(stencil.filled(request))
        if said := read_plain(received):
            return said
        with answered_by(lambda _: received):
            return await self._by_library(request)

    def fault(self, error: Exception) -> OperationalError | None:
        """None if it is the agent's own failure."""
        if fault := as_fault(error):
            return fault
        if self._library:
            return self._library.fault(error)
        return OperationalError(describe(error), billed=True)

    async def close(self) -> None:
        await self._wire.aclose()

    async def _stencil(self, system: bool) -> Stencil | None:
        if system not in self._stencils:
            self._stencils[system] = None
            known = known_request(self._endpoint, system)
            cut = Stencil.of(known) if known else await cut_stencil(self._by_library, system)
            self._stencils[system] = cut
        return self._stencils[system]

    async def _by_library(self, request: Request) -> Said:
        async with self._loading:
            # That takes seconds, in which other requests must not run out of time.
            self._library = self._library or await asyncio.to_thread(self._load)
        return await self._library.send(request)

    def _load(self) -> Library:
        from skillratchet.models.library import Library

        return Library(self._endpoint, self._wire)
