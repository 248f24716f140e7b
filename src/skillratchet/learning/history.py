"""What `log` returns. Times are seconds since 1970."""

from dataclasses import dataclass

from skillratchet.core.budget import Spend
from skillratchet.learning.look import Evidence
from skillratchet.skills.lessons import Lesson
from skillratchet.workspace.held_out import Opening


@dataclass(frozen=True)
class LoggedVersion:
    """A version with no parent is the user's own text."""

    name: str
    parent: str | None
    run: int | None
    at: float
    tokens: int
    evidence: list[Evidence]


@dataclass(frozen=True)
class LoggedRun:
    id: int
    command: str
    at: float
    agent: str
    status: str  # "unfinished", "done", the verdict, or where a graph stands
    spend: Spend
    base: str | None = None
    version: str | None = None
    look: int | None = None
    evidence: Evidence | None = None
    tasks: int | None = None
    score: float | None = None
    low: float | None = None
    high: float | None = None
    skill: str | None = None  # what `run` scored: a version, or else the start of its text's hash


@dataclass(frozen=True)
class LoggedApply:
    """With no `version`, the unproven candidate of `run` was written."""

    version: str | None
    run: int | None
    file: str
    at: float


@dataclass(frozen=True)
class Log:
    current: str | None
    versions: list[LoggedVersion]
    runs: list[LoggedRun]
    applies: list[LoggedApply]
    lessons: list[Lesson]
    openings: list[Opening]  # of held-out traces
