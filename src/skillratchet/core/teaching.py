"""What a teacher is shown, and what it gives back."""

from dataclasses import dataclass, field
from typing import Literal, Self, get_args

from skillratchet.core.errors import UserError
from skillratchet.core.values import Task, Tier


@dataclass(frozen=True)
class Edit:
    """A change to one block. `source` is the id of the task that it was written from."""

    kind: Literal["add", "replace", "delete"]
    text: str = ""
    target: str | None = None  # the block to replace, to delete or to add after
    file: str | None = None
    source: str | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        _check_texts(self, "text", "target", "file", "source")
        if self.kind not in ("add", "replace", "delete"):
            raise UserError(f"An edit is an add, a replace or a delete, not {self.kind!r}.")

    @classmethod
    def add(
        cls,
        text: str,
        *,
        after: str | None = None,
        file: str | None = None,
        source: str | None = None,
    ) -> Self:
        return cls("add", text, after, file, source)

    @classmethod
    def replace(
        cls, old: str, new: str, *, file: str | None = None, source: str | None = None
    ) -> Self:
        return cls("replace", new, old, file, source)

    @classmethod
    def delete(cls, old: str, *, file: str | None = None, source: str | None = None) -> Self:
        return cls("delete", "", old, file, source)


@dataclass(frozen=True)
class Diagnosis:
    """Why a task failed. Like failures must share one `cause`. Edits for it go to `file`."""

    cause: str
    tier: Tier = "defect"
    note: str = ""
    bad_label: bool = False
    file: str | None = None

    def __post_init__(self) -> None:
        _check_texts(self, "cause", "note", "file")
        if self.tier not in get_args(Tier):
            raise UserError(f"A tier is defect, lapse or unfixable, not {self.tier!r}.")


@dataclass(frozen=True)
class Rejected:
    edit: Edit
    reason: str


@dataclass(frozen=True)
class Case:
    """A rollout as a teacher sees it.

    `nearby` holds successes on similar tasks, and `rejected` the edits not to write again.
    """

    task: Task
    output: str
    score: float
    feedback: str = ""
    trace: str = ""
    diagnosis: Diagnosis | None = None
    nearby: tuple[Case, ...] = ()
    rejected: tuple[Rejected, ...] = ()


def _check_texts(value: Edit | Diagnosis, *names: str) -> None:
    for name in names:
        given = getattr(value, name)
        if not isinstance(given, str) and (given is not None or name in ("text", "cause")):
            raise UserError(f"The {name} of sr.{type(value).__name__} must be text, not {given!r}.")
