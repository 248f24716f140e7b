"""Results in one form, whatever made them."""

from dataclasses import dataclass, field
from typing import NamedTuple

from skillratchet.core.values import Failure, Rollout, Tier


class ResultRow(NamedTuple):
    """One trial of one task. With no `score`, a fault left it open or it is not scored yet."""

    id: str
    score: float | None
    group: str | None = None
    category: str | None = None
    mark: str = ""  # of our task
    output: str | None = None
    trace: str = ""
    feedback: str = ""
    tier: Tier | None = None
    failure: Failure | None = None
    tool_mark: str = ""  # "TOOL:DIGEST" of the task as another tool had it
    usage: dict[str, float] | None = None

    @classmethod
    def of(cls, rollout: Rollout, traced: bool = True) -> ResultRow:
        r = rollout
        texts = r.output, r.trace if traced else "", r.feedback
        about = r.task_id, r.score, r.group, r.category, r.mark
        return cls(*about, *texts, failure=r.failure, usage=r.usage)


@dataclass(frozen=True)
class Results:
    """`left_out` has the ids that no comparison may use, by the reason."""

    name: str
    rows: list[ResultRow]
    scored: bool = True
    retries: int = 0
    unanswered: int = 0
    usd: float | None = None
    tokens: int | None = None
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    run: int | None = None
    skill: str | None = None  # its fingerprint
    setup: str | None = None  # of agent and scorer, for a run of our own
