"""The values that users hand in and get back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from skillratchet.core.identity import digest, media_digest
from skillratchet.core.shelf import Shelf
from skillratchet.core.text import fill

Answer = str | list[Any] | dict[str, Any]
Tier = Literal["defect", "lapse", "unfixable"]
COSTS = ("usd", "tokens", "turns", "seconds")  # of the agent alone, the most telling first
Failure = Literal["crash", "timeout", "step_limit", "unreadable"]


@dataclass(frozen=True)
class Task:
    """One problem. `fields` holds the input columns by name, and `origin` its file and line."""

    id: str
    input: str
    answer: Answer | None = None
    options: tuple[str, ...] = ()
    group: str | None = None
    category: str | None = None
    media: tuple[str, ...] = ()
    pinned: bool = False
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    fields: Mapping[str, str] = field(default_factory=dict, hash=False)
    origin: str = field(default="", compare=False)
    given_mark: str = field(default="", compare=False, repr=False)  # before settings changed it

    def for_agent(self) -> Task:
        """All that an agent may see."""
        return Task(
            self.id,
            self.input,
            options=self.options,
            category=self.category,
            media=self.media,
            fields=dict(self.fields),
        )

    @cached_property
    def content(self) -> str:
        """Equal for tasks that ask the same thing, whatever their ids and answers."""
        wording = " ".join(self.input.casefold().split())
        return digest(wording, sorted(self.options), [media_digest(path) for path in self.media])

    @cached_property
    def mark(self) -> str:
        """Equal for tasks whose scores can stand for each other."""
        return self.given_mark or digest(self.content, self.answer)[:16]

    @cached_property
    def fingerprint(self) -> str:
        """Changes with anything that an agent or a scorer can read."""
        seen = self.id, self.input, self.options, self.category, dict(self.fields)
        return digest(self.content, seen, self.answer, self.group, dict(self.metadata))


@dataclass(frozen=True)
class Skill:
    """The text being improved. `text` is the whole, and `files` its parts by relative path."""

    text: str
    files: Mapping[str, str] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        if not self.files:
            object.__setattr__(self, "files", {"SKILL.md": self.text})

    @classmethod
    def of(cls, files: Mapping[str, str]) -> Self:
        return cls("\n\n".join(files.values()), dict(files))

    def fill(self, task: Task) -> str:
        """The text with the task's input columns in its `{{name}}` placeholders."""
        return fill(self.text, {"input": task.input, **task.fields})

    @cached_property
    def fingerprint(self) -> str:
        return digest(list(self.files.items()))


@dataclass(frozen=True)
class Handed:
    """A file that a graph's node is given to read. `name` is its path in its producer's folder."""

    kind: str | None
    producer: str
    name: str
    path: Path
    required: bool = False


@dataclass(frozen=True, kw_only=True)
class Step(Task):
    """One attempt of a graph's node, whose id it has. An agent's `input` is its whole brief.

    `earlier` has the files that the `note` is about.
    `outputs` says of each file to write whether it is required.
    """

    goal: str
    note: str
    attempt: int
    inputs: list[Handed]
    earlier: list[Handed]
    outputs: Mapping[str, bool]
    skill: Skill | None
    workdir: Path
    folder: str

    @property
    def out(self) -> Path:
        """Where this attempt leaves its artifacts."""
        (path := Path(self.folder)).mkdir(parents=True, exist_ok=True)
        return path

    def read(self, kind: str) -> str:
        """The text of its inputs of this kind."""
        return "\n".join(each.path.read_text("utf-8") for each in self.inputs if each.kind == kind)


@dataclass(frozen=True)
class Reply:
    """An agent's answer, with what it did on the way and what that cost.

    `tokens` are read and written, and `turns` are requests to its model.
    """

    output: Any
    trace: Any = ""
    usd: float | None = None
    tokens: int | None = None
    turns: int | None = None


@dataclass(frozen=True)
class Score:
    """From 0 to 1. `readable` is false when no answer could be found in the output."""

    value: float
    feedback: str = ""
    readable: bool = True


@dataclass(frozen=True)
class Rollout:
    """One scored run. `failure` is set when the agent gave no usable answer."""

    task_id: str
    score: float
    output: str
    feedback: str = ""
    trace: str = field(default_factory=str, repr=False)
    failure: Failure | None = None
    group: str | None = None
    category: str | None = None
    mark: str = field(default="", repr=False)  # of its task
    usage: dict[str, float] = field(default_factory=dict, repr=False, compare=False)  # by COSTS

    def shelve_trace(self, shelf: Shelf) -> None:
        if shelved := shelf.put(self.trace):
            vars(self)["_shelved"] = shelved
            del vars(self)["trace"]

    def changed(self, **changes: Any) -> Rollout:
        """As `dataclasses.replace`, which would fetch a shelved trace."""
        vars(copy := object.__new__(Rollout)).update(vars(self), **changes)
        return copy

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> str:
            if name != "trace":
                raise AttributeError(f"'Rollout' object has no attribute {name!r}")
            return str(self._shelved)
