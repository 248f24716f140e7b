"""The frozen pools. A task keeps its pool when rows move, ids change or tasks are added."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.text import count, excerpt
from skillratchet.core.values import Task
from skillratchet.tasks.groups import by_group, group_names
from skillratchet.workspace.rewordings import Sketch, match_rewordings, sketches
from skillratchet.workspace.split import POOLS, Ratios, deal, pinned_to_diagnosis
from skillratchet.workspace.split import Groups as Groups

Entry = dict[str, Any]  # a task's id, content, group and pool


@dataclass(frozen=True)
class Split:
    """As the journal has it. `entries` include tasks that are no longer given.

    `number` counts the times that `split` was run. From 1 on, a task may not change unasked.
    """

    seed: int
    ratios: dict[str, float]
    number: int = 0
    baseline: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)
    tilted: bool = False
    failed: list[str] = field(default_factory=list)  # in the baseline, outside the test pool
    tiers: dict[str, str] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    sketches: dict[str, Sketch] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)  # of the given tasks, by id
    lists: dict[str, Any] = field(default_factory=dict)  # pools.json
    groups: dict[str, int] = field(default_factory=dict)

    @property
    def proving_pool(self) -> str:
        return "test" if self.tilted else "validation"

    @cached_property
    def as_file(self) -> str:
        return json.dumps(self.lists, indent=1) + "\n"

    @cached_property
    def sha256(self) -> str:
        return sha256(self.as_file)


@dataclass(frozen=True)
class Pools:
    """`late_pins` were pinned while in a held-out pool. They steer the search, so judge nothing."""

    groups: Mapping[str, Groups]
    frozen: Split
    late_pins: list[Task]

    def tasks(self, pool: str) -> list[Task]:
        return [task for members in self.groups[pool].values() for task in members]

    @property
    def sha256(self) -> str:
        return self.frozen.sha256

    @property
    def judging_tasks(self) -> int:
        """How many a candidate runs on before it is promoted."""
        return len(self.tasks("validation")) + len(self.tasks("test")) * self.frozen.tilted


@dataclass(frozen=True)
class Known:
    """`pools` has, for each group that the split knows, a task of each pool that it is in."""

    groups: Groups
    pools: dict[str, dict[str, Task]]
    reworded: dict[str, str]  # from each new content to its old one


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def ids_in(split: Split | None, tasks: Sequence[Task], *wanted: str) -> list[str]:
    if not split:
        return []
    known = known_pools(split, tasks, surely=True)  # or another file would lose tasks to the seal
    names = [name for name, pools in known.pools.items() if pools.keys() & wanted]
    return [task.id for name in names for task in known.groups[name]]


def has_grown(split: Split | None, tasks: Sequence[Task]) -> bool:
    """Whether these are the split's tasks with new groups added, rather than another set."""
    if not split:
        return False
    known = known_pools(split, tasks)
    kept = split.sketches.keys() & {task.content for task in tasks}
    return len(known.pools) < len(known.groups) and 2 * len(kept) > len(split.sketches)


def make_pools(
    split: Split | None, tasks: Sequence[Task], ratios: Ratios, seed: int, settling: bool = False
) -> Pools:
    """Pools for these tasks, moving none that has one. Nothing is written."""
    split = split or Split(seed, asdict(ratios))
    if split.number:
        check_unchanged(split, tasks)
    known = known_pools(split, tasks)
    placed = {name: _only(pools) for name, pools in known.pools.items()}
    new = {name: members for name, members in known.groups.items() if name not in placed}
    if settling or (split.tilted and not split.ratios["test"]):
        placed |= dict.fromkeys(new, split.proving_pool)
    else:
        placed |= deal(new, Ratios(**split.ratios), split.seed)
    replaced = set(known.reworded.values())
    kept = {content: each for content, each in split.sketches.items() if content not in replaced}
    return with_places(replace(split, sketches=kept), known.groups, placed)


def with_places(split: Split, groups: Groups, placed: Mapping[str, str]) -> Pools:
    names = sorted(groups)
    pools = {pool: {n: groups[n] for n in names if placed[n] == pool} for pool in POOLS}
    members = {pool: [task for each in pools[pool].values() for task in each] for pool in POOLS}
    tasks = [task for name in names for task in groups[name]]
    entries = {tuple(entry.values()): entry for entry in split.entries}
    for pool in POOLS:
        for task in members[pool]:
            entry = {"id": task.id, "content": task.content, "group": task.group, "pool": pool}
            entries.setdefault(tuple(entry.values()), entry)
    lists: dict[str, Any] = {pool: sorted(task.id for task in members[pool]) for pool in POOLS}
    if split.settings.get("mode") == "per_category":
        lists["categories"] = _by_category(members)
    has_new = any(task.content not in split.sketches for task in tasks)
    frozen = replace(
        split,
        entries=list(entries.values()),
        sketches=sketches(tasks) | split.sketches if has_new else split.sketches,
        marks={task.id: _mark(task) for task in tasks},
        lists=lists,
        groups={pool: len(pools[pool]) for pool in POOLS},
    )
    late = pinned_to_diagnosis(groups) - pools["diagnosis"].keys()
    fair = {pool: {n: each for n, each in pools[pool].items() if n not in late} for pool in POOLS}
    return Pools(
        fair, frozen, [task for name in sorted(late) for task in groups[name] if task.pinned]
    )


def known_pools(split: Split, tasks: Sequence[Task], surely: bool = False) -> Known:
    groups = by_group(sorted(tasks, key=lambda task: task.id), group_names(tasks))
    if not split.entries:
        return Known(groups, {}, {})
    known: dict[tuple[str, str | None], str] = {}
    for entry in split.entries:
        known["content", entry["content"]] = known["group", entry["group"]] = entry["pool"]
    known.pop(("group", None), None)
    strangers = [
        t for t in tasks if not {("content", t.content), ("group", t.group)} & known.keys()
    ]
    given = {task.content for task in tasks}
    gone = {content: sketch for content, sketch in split.sketches.items() if content not in given}
    # An id speaks for a task only if its old wording is gone: that is an edit, not a new row.
    by_id = {entry["id"]: entry["content"] for entry in split.entries if entry["content"] in gone}
    # Options that a setting gives to all tasks change their content, and not their marks.
    same = [t for t in strangers if t.id in by_id and split.marks.get(t.id) == _mark(t)]
    reworded = {task.content: by_id[task.id] for task in same}
    diagnosis_first = sorted(
        gone.keys() - reworded.values(), key=lambda c: (known["content", c], c)
    )
    reworded |= match_rewordings(
        {old: gone[old] for old in diagnosis_first},
        [task for task in strangers if task.content not in reworded],
        by_id,
        surely,
    )
    pools: dict[str, dict[str, Task]] = {}
    for name, members in groups.items():
        for task in members:
            for mark in (
                ("content", reworded.get(task.content, task.content)),
                ("group", task.group),
            ):
                if mark in known:
                    pools.setdefault(name, {})[known[mark]] = task
    return Known(groups, pools, reworded)


def _mark(task: Task) -> str:
    return f"{task.mark} {task.group or ''}"


def check_unchanged(split: Split, tasks: Sequence[Task], all_of_them: bool = True) -> None:
    """Unless it must be `all_of_them`, a part of the tasks or a wholly other set will do."""
    given = {task.id: task for task in tasks}
    gone = [name for name in split.marks if name not in given]
    changed = [task for task in tasks if split.marks.get(task.id) not in (None, _mark(task))]
    if not all_of_them:
        gone, changed = [], changed if len(changed) < len(given.keys() & split.marks.keys()) else []
    found = [f"{count(len(changed), 'task')} changed ({t.id!r}, {t.origin})" for t in changed[:1]]
    found += [f"{count(len(gone), 'task')} gone ({excerpt(name)!r})" for name in gone[:1]]
    if found:
        raise UserError(
            f"The tasks are not those in split_manifest.json: {' and '.join(found)}. Restore "
            "them, or accept the change with `split --refreeze`, which moves no task."
        )


def _by_category(members: Mapping[str, list[Task]]) -> dict[str, dict[str, list[str]]]:
    found: dict[str, dict[str, list[str]]] = {}
    for pool in POOLS:
        for task in sorted(members[pool], key=lambda task: task.id):
            found.setdefault(task.category or "", {each: [] for each in POOLS})[pool].append(
                task.id
            )
    return dict(sorted(found.items()))


def _only(pools: dict[str, Task]) -> str:
    (pool, task), *others = pools.items()
    if others:
        raise UserError(
            f"{others[0][1].origin}: its group joins the frozen pools {pool} and {others[0][0]} "
            f"(see {task.origin}). Restore the groups, or split anew with `split --force`."
        )
    return pool
