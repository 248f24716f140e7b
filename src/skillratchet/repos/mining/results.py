"""What `tasks from-git` returns."""

from dataclasses import dataclass, field
from typing import Literal

from skillratchet.core.budget import Spend
from skillratchet.repos.mining.screening import Dropped


@dataclass(frozen=True, kw_only=True)
class MinedTasks:
    """`path` is None if no task file was written. `reasons` counts the `dropped` commits."""

    id: int
    status: Literal["done", "incomplete"]
    reason: str = ""
    path: str | None = None
    commits: int
    kept: int = 0
    groups: int = 0
    largest_group: int = 0
    removed: int = 0  # tasks of the file that this one replaced
    is_whole_history: bool = False
    instructions: str = ""  # the repository's own file, if it has one
    reasons: dict[str, int] = field(default_factory=dict)
    dropped: list[Dropped] = field(default_factory=list, repr=False)
    spend: Spend
