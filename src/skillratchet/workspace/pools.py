"""The frozen pools. A task keeps its pool when rows move, ids change or tasks are added."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.files import read_text, write_whole
from skillratchet.core.values import Task
from skillratchet.tasks.groups import by_group, group_names
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.rewordings import match_rewordings, sketches
from skillratchet.workspace.split import POOLS, Ratios, deal

FILE = "pools.json"
Groups = dict[str, list[Task]]
Split = Mapping[str, Any] | None  # as in the journal; None before the first `learn`


@dataclass(frozen=True)
class Pools:
    """Each pool's groups. `frozen` is the whole split, with tasks that are no longer given."""

    groups: Mapping[str, Groups]
    frozen: dict[str, Any]

    def tasks(self, pool: str) -> list[Task]:
        return [task for members in self.groups[pool].values() for task in members]

    @property
    def sha256(self) -> str:
        return _sha256(_as_file(self.frozen))


def frozen_split(journal: Journal) -> dict[str, Any] | None:
    """The journal's split, once the file beside it is seen to agree."""
    splits = [record.body for record in journal.records("pools")]
    path = journal.folder / FILE
    if splits and path.exists():
        # After a crash the file can be a step behind; `freeze` writes it again.
        found = _sha256(read_text(path).replace("\r\n", "\n"))
        if found not in [_sha256(_as_file(split)) for split in splits]:
            raise UserError(
                f"{path} was changed: its SHA-256 is not the frozen one. "
                "Delete the file, and it is written again from the journal."
            )
    return splits[-1] if splits else None


def ids_in(split: Split, tasks: Sequence[Task], pool: str) -> set[str]:
    if not split:
        return set()
    known = _known_pools(split, tasks, surely=True)  # or another file would lose tasks to the seal
    return {
        t.id for name, pools in known.pools.items() if pool in pools for t in known.groups[name]
    }


def has_grown(split: Split, tasks: Sequence[Task]) -> bool:
    """Whether these are the split's tasks with new groups added, rather than another set."""
    if not split:
        return False
    known = _known_pools(split, tasks)
    kept = split["sketches"].keys() & {task.content for task in tasks}
    return len(known.pools) < len(known.groups) and 2 * len(kept) > len(split["sketches"])


def make_pools(
    split: Split,
    tasks: Sequence[Task],
    ratios: Ratios,
    seed: int,
    new_to_validation: bool = False,
) -> Pools:
    """Pools for these tasks, moving none that has one. Nothing is written."""
    known = _known_pools(split, tasks)
    groups, placed = known.groups, {name: _only(pools) for name, pools in known.pools.items()}
    if split:
        ratios, seed = Ratios(**split["ratios"]), split["seed"]
    new = {name: members for name, members in groups.items() if name not in placed}
    placed |= dict.fromkeys(new, "validation") if new_to_validation else deal(new, ratios, seed)
    entries = {tuple(entry.values()): entry for entry in (split["tasks"] if split else ())}
    for name in sorted(groups):
        for task in groups[name]:
            entry = {
                "id": task.id,
                "content": task.content,
                "group": task.group,
                "pool": placed[name],
            }
            entries.setdefault(tuple(entry.values()), entry)
    old, replaced = split["sketches"] if split else {}, set(known.reworded.values())
    kept = {content: sketch for content, sketch in old.items() if content not in replaced}
    if any(task.content not in kept for task in tasks):
        kept = sketches(tasks) | kept
    return Pools(
        {pool: {n: groups[n] for n in sorted(groups) if placed[n] == pool} for pool in POOLS},
        {"seed": seed, "ratios": asdict(ratios), "tasks": list(entries.values()), "sketches": kept},
    )


def freeze(journal: Journal, pools: Pools) -> None:
    if frozen_split(journal) != pools.frozen:
        journal.append("pools", pools.frozen)
    journal.commit()
    write_whole(journal.folder / FILE, _as_file(pools.frozen))


@dataclass(frozen=True)
class _Known:
    """`pools` has, for each group that the split knows, a task of each pool that it is in."""

    groups: Groups
    pools: dict[str, dict[str, Task]]
    reworded: dict[str, str]  # from each new content to its old one


def _known_pools(split: Split, tasks: Sequence[Task], surely: bool = False) -> _Known:
    groups = by_group(sorted(tasks, key=lambda task: task.id), group_names(tasks))
    if not split:
        return _Known(groups, {}, {})
    known = {(by, e[by]): e["pool"] for e in split["tasks"] for by in ("content", "group") if e[by]}
    strangers = [
        t for t in tasks if not {("content", t.content), ("group", t.group)} & known.keys()
    ]
    given = {task.content for task in tasks}
    gone = {
        content: sketch for content, sketch in split["sketches"].items() if content not in given
    }
    # An id speaks for a task only if its old wording is gone: that is an edit, not a new row.
    by_id = {entry["id"]: entry["content"] for entry in split["tasks"] if entry["content"] in gone}
    diagnosis_first = sorted(gone, key=lambda old: (known["content", old], old))
    reworded = match_rewordings(
        {old: gone[old] for old in diagnosis_first}, strangers, by_id, surely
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
    return _Known(groups, pools, reworded)


def _only(pools: dict[str, Task]) -> str:
    (pool, task), *others = pools.items()
    if others:
        raise UserError(
            f"{others[0][1].origin}: its group joins the frozen pools {pool} and {others[0][0]} "
            f"(see {task.origin}). Restore the groups, or use a new workspace."
        )
    return pool


def _as_file(split: Mapping[str, Any]) -> str:
    settings = json.dumps({"seed": split["seed"], "ratios": split["ratios"]})
    rows = ",\n".join(map(json.dumps, split["tasks"]))
    return f'{settings[:-1]}, "tasks": [\n{rows}\n]}}\n'


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
