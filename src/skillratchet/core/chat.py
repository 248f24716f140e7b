"""What is said to a model and what comes back, in a schema that no provider owns."""

from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str  # JSON, as the model wrote it


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str
    media: tuple[str, ...] = ()
    calls: tuple[ToolCall, ...] = ()  # an assistant's calls, or the one that a tool answers
    state: str = ""  # reasoning signatures, which a provider wants back with tool results


@dataclass(frozen=True)
class Request:
    """`choices` lists the only valid replies, for models that can be held to them."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[Tool, ...] = ()
    choices: tuple[str, ...] = ()

    @property
    def text(self) -> str:
        """Everything that is billed as input text."""
        said = [
            message.text + message.state + "".join(call.arguments for call in message.calls)
            for message in self.messages
        ]
        return "\n".join([self.system, *said, *map(repr, self.tools)])


@dataclass(frozen=True)
class Completion:
    """`usd` is None when the provider reported no usage. A `replayed` one is the journal's."""

    message: Message
    cut_off: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None
    replayed: bool = False
    refusal: str = ""  # the provider's reason, if it would not answer
