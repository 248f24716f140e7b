"""The four parts of a run. Users' plain functions and objects are adapted to these."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from skillratchet.core.chat import Completion, Request
from skillratchet.core.teaching import Case, Diagnosis, Edit
from skillratchet.core.values import Reply, Score, Skill, Task


class Model(Protocol):
    name: str
    identity: str
    paid: bool
    remote: bool
    prompt_room: int  # tokens that a prompt may take; known after `prepare`

    def prepare(self) -> None:
        """Find the key or load the weights, so that a mistake shows before anything is spent."""

    def price(self, input_tokens: int, output_tokens: int) -> float: ...

    def most_usd(self, request: Request) -> float: ...

    async def complete(self, request: Request) -> Completion: ...

    async def close(self) -> None: ...


Meter = Callable[[Model, Request], Awaitable[Completion]]
"""The only way to a model: each request is budgeted, journalled and retried."""


class Part(Protocol):
    """Results are reused only under an equal `identity`."""

    name: str
    identity: str

    @property
    def models(self) -> Sequence[Model]: ...


class Agent(Part, Protocol):
    usd: float | None  # cost of a rollout beyond its metered requests; None if not known

    async def act(self, task: Task, skill: Skill, meter: Meter) -> Reply: ...


class Scorer(Part, Protocol):
    needs_answer: bool
    instant: bool  # it costs nothing, so no start record is written for it

    def check(self, task: Task) -> None:
        """Raise ValueError if no output could be scored against this task."""

    async def score(self, task: Task, output: str, meter: Meter) -> Score: ...


class Teacher(Part, Protocol):
    """An unusable reply is an empty list."""

    async def diagnose(
        self, skill: Skill, cases: list[Case], causes: list[str], meter: Meter
    ) -> list[Diagnosis]: ...

    async def propose(self, skill: Skill, cases: list[Case], meter: Meter) -> list[Edit]: ...


class Progress(Protocol):
    def note(self, message: str) -> None:
        """Something that the user should read."""

    def status(self, line: Callable[[], str]) -> None:
        """Where the run stands. `line` is called only when it is time to redraw."""
