"""What `split` returns."""

from dataclasses import dataclass, field
from typing import Any, Literal

from skillratchet.core.budget import Spend
from skillratchet.evidence.power import (
    RERUN_DISAGREEMENT,
    detectable_gain,
    fewest_groups,
    look_alpha,
    mcnemar_power,
)
from skillratchet.workspace.freezing import manifest
from skillratchet.workspace.pools import Pools

MENDED = 0.5  # of validation's failures, in the case that the power is given for


@dataclass(frozen=True, kw_only=True)
class SplitResult:
    """`power` is McNemar's for an agent whose reruns agree, and `noisy_power` for a typical one."""

    status: Literal["done", "planned", "incomplete"]
    reason: str = ""
    pools: dict[str, list[str]] = field(default_factory=dict, repr=False)
    counts: dict[str, dict[str, int]] = field(default_factory=dict)
    categories: dict[str, dict[str, int]] = field(default_factory=dict, repr=False)
    pooled_categories: list[str] = field(default_factory=list)
    pools_sha256: str | None = None
    baseline: int | None = None
    tilted: bool = False
    can_prove: bool = False
    validation_failures: int | None = None
    power: float | None = None
    noisy_power: float | None = None
    detectable_gain: float | None = None
    backups: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    spend: Spend = field(default_factory=Spend)


def figures(pools: Pools, look: int) -> dict[str, Any]:
    """`look` is the next at the pool that proves."""
    split, alpha = pools.frozen, look_alpha(look)
    sizes, proving = (
        [len(tasks) for tasks in pools.groups[pool].values()]
        for pool in ("validation", split.proving_pool)
    )
    counts, failed = manifest(split)["counts"], set(split.failed)
    failures, can_prove = counts["validation"].get("failures"), len(proving) >= fewest_groups(alpha)
    found = {
        "pools": {pool: split.lists[pool] for pool in pools.groups},
        "counts": counts,
        "categories": {
            category: {pool: len(ids) for pool, ids in lists.items()}
            | {"validation_failures": len(failed.intersection(lists["validation"]))}
            for category, lists in split.lists.get("categories", {}).items()
        },
        "pooled_categories": split.settings.get("pooled_categories", []),
        "pools_sha256": split.sha256,
        "baseline": split.baseline,
        "tilted": split.tilted,
        "can_prove": can_prove,
        "validation_failures": failures,
        "detectable_gain": detectable_gain(proving, 1, alpha) if can_prove else None,
    }
    if failures is not None and sizes:
        for name, noise in {"power": 0.0, "noisy_power": RERUN_DISAGREEMENT}.items():
            power = mcnemar_power(sizes, MENDED * failures / sum(sizes), noise, alpha)
            found[name] = power * (len(sizes) >= fewest_groups(alpha))
    return found
