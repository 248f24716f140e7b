"""A Hugging Face model in this process. Requests that wait together are decoded together."""

import asyncio
import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from skillratchet.core.calling import call_user
from skillratchet.core.chat import Completion, Message, Request, ToolCall
from skillratchet.core.errors import OperationalError, UserError, needs_extra
from skillratchet.core.faults import describe
from skillratchet.core.identity import digest, media_digest
from skillratchet.core.text import as_text, json_objects, packaged_prompt, without_thinking
from skillratchet.models.spec import ModelOptions

if TYPE_CHECKING:
    from skillratchet.models.engine import Engine, Prompt

MAX_TOKENS = 1024
MAX_CONTEXT = 8192  # beyond this, prompts are slow on a CPU and small models lose the thread
_GATHER_SECONDS = 0.004


class LocalModel:
    paid = remote = False

    def __init__(self, model: str, options: ModelOptions) -> None:
        self._model, self._options = model, options
        self._max_tokens = options.max_tokens or MAX_TOKENS
        self._engine: Engine | None = None
        self._waiting: list[tuple[Prompt, asyncio.Future[list[int]]]] = []
        self._server: asyncio.Task[None] | None = None
        weights = [media_digest(str(file)) for file in sorted(Path(model).glob("*.safetensors"))]
        self.name = f"local:{model}"
        self.identity = digest(self.name, weights, self._max_tokens, options.temperature)
        self.prompt_room = (options.context or MAX_CONTEXT) - self._max_tokens

    def prepare(self) -> None:
        self._load()

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return 0.0

    def most_usd(self, request: Request) -> float:
        return 0.0

    async def complete(self, request: Request) -> Completion:
        engine, reply = self._load(), asyncio.get_running_loop().create_future()
        temperature = self._options.temperature or 0.0
        prompt = engine.prompt(_turns(request), request.choices, self._max_tokens, temperature)
        if request.tools:  # or the model goes on to imagine the tool's response
            prompt = replace(prompt, stop="</tool_call>")
        self._waiting.append((prompt, reply))
        if self._server is None or self._server.done():
            self._server = asyncio.create_task(self._serve(engine))
        tokens = await reply
        text = engine.text(prompt, tokens)
        message = Message("assistant", text, calls=_tool_calls(text, request))
        return Completion(
            message, len(tokens) >= prompt.limit, len(prompt.tokens), len(tokens), 0.0
        )

    async def close(self) -> None:
        if self._server is not None:
            await self._server

    def _load(self) -> Engine:
        if self._engine is None:
            with needs_extra("local", f"The model {self.name}"):
                from skillratchet.models.engine import load_engine
            try:
                self._engine = load_engine(self._model, self._options.device)
            except Exception as error:
                raise UserError(f"{self.name} cannot be loaded ({describe(error)}).") from error
            self.prompt_room = min(self.prompt_room, self._engine.context - self._max_tokens)
        return self._engine

    async def _serve(self, engine: Engine) -> None:
        while self._waiting:
            # Rounding depends on a batch's members, so wait until the whole wave has arrived.
            arrived = 0
            while arrived < len(self._waiting):
                arrived = len(self._waiting)
                await asyncio.sleep(_GATHER_SECONDS)
            batch, self._waiting = self._waiting, []
            try:
                replies = await call_user(engine.decode, [each for each, _ in batch], seconds=None)
            except Exception as error:  # out of memory, say: no fault of any one task
                replies = [OperationalError(f"{self.name}: {describe(error)}")] * len(batch)
            for (_, future), reply in zip(batch, replies, strict=True):
                if not future.done():
                    failed = isinstance(reply, Exception)
                    future.set_exception(reply) if failed else future.set_result(reply)


def _turns(request: Request) -> list[dict[str, str]]:
    """Tools are described in plain text, which works with any chat template."""
    system = request.system
    if request.tools:
        tools = "\n".join(json.dumps(asdict(tool)) for tool in request.tools)
        system += "\n\n" + packaged_prompt(__package__, "tools", tools=tools)
    turns = [{"role": "system", "content": system.strip()}] if system else []
    for message in request.messages:
        role, text = message.role, message.text
        if role == "tool":
            role, text = "user", f"<tool_response>{text}</tool_response>"
        if turns and turns[-1]["role"] == role:
            turns[-1]["content"] += f"\n{text}"
        else:
            turns.append({"role": role, "content": text})
    return turns


def _tool_calls(text: str, request: Request) -> tuple[ToolCall, ...]:
    names = [tool.name for tool in request.tools]
    found = [each for each in json_objects(without_thinking(text)) if each.get("name") in names]
    return tuple(
        ToolCall(f"call-{index}", each["name"], as_text(each.get("arguments") or {}))
        for index, each in enumerate(found)
    )
