"""What `import` returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np

from skillratchet.core.budget import Spend
from skillratchet.evidence.signflip import mean_score
from skillratchet.results.alignment import align
from skillratchet.results.values import Results


@dataclass(frozen=True, kw_only=True)
class Imported:
    """`rows` counts the file's, with the `retries` that were dropped. `missing` tasks have none."""

    id: int
    status: Literal["done", "incomplete"] = "done"
    reason: str = ""
    source: str
    score: float | None = None
    low: float | None = None
    high: float | None = None
    tasks: int = 0
    groups: int = 0
    rows: int
    retries: int
    unanswered: int
    faults: int = 0
    missing: list[str] = field(default_factory=list, repr=False)
    notes: list[str]
    spend: Spend
    workspace: str = field(default="", repr=False)
    reused: bool = False


def overall_score(results: Results) -> dict[str, Any]:
    lined_up = align(results, Results("", []), same_ids=True)
    known = lined_up.a.known
    score, low, high = mean_score(lined_up.a.mean[known], groups := lined_up.group[known])
    return {
        "score": score,
        "low": low,
        "high": high,
        "tasks": len(groups),
        "groups": len(np.unique(groups)),
        "faults": sum(row.score is None for row in results.rows),
    }
