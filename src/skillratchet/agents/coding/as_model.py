"""Claude Code or Codex as a teacher or a judge, for those who have a subscription and no key."""

from skillratchet.agents.coding.agent import answer
from skillratchet.agents.coding.coder import Coder
from skillratchet.agents.coding.kit import Kit
from skillratchet.core.chat import Completion, Message, Request
from skillratchet.core.values import Skill, Task

_TYPICAL_SHARE = 0.25  # of a coding call's cost, for one reply with no tools


class ProgramModel:
    paid = remote = True
    prompt_room = 100_000

    def __init__(self, coder: Coder) -> None:
        self._coder, self._program = coder, coder.program
        self.name, self.identity, self.prepare = coder.program.name, coder.identity, coder.prepare

    def price(self, input_tokens: int, output_tokens: int) -> float:
        return _TYPICAL_SHARE * (self._program.typical_usd or self._program.usd or 0.0)

    def most_usd(self, request: Request) -> float:
        return self._program.usd or 0.0

    async def complete(self, request: Request) -> Completion:
        media = tuple(path for message in request.messages for path in message.media)
        task = Task("", f"Use no tool that you do not need.\n\n{request.text}", media=media)
        found = await answer(self._coder, task, Kit(Skill("")))
        return Completion(Message("assistant", found.message), bool(found.ending), usd=found.usd)

    async def close(self) -> None:
        pass
