"""Hearing and reading by local models, here or on a worker."""

import asyncio
from io import BytesIO
from typing import Any

from skillratchet.models.local_vision import sense
from skillratchet.video.media import RATE


class Perceiver:
    identity = ""

    async def hear(self, model: str, samples: Any) -> Any:
        return await asyncio.to_thread(sense("Ears", model).transcribe, samples, RATE)

    async def read(self, image: bytes) -> Any:
        return await asyncio.to_thread(lambda: sense("ScreenReader").read(BytesIO(image)))


PERCEIVER = Perceiver()
