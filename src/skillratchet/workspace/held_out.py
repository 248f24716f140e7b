"""Which results are of tasks that nobody should edit a skill from, and when those were shown."""

import json
import os
import time
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.files import write_whole
from skillratchet.results.values import ResultRow
from skillratchet.workspace.journal import Journal, writer_of, writing
from skillratchet.workspace.pools import Split
from skillratchet.workspace.split import POOLS

UNPLACED = "unplaced"  # new or changed since the split, so that it may yet be dealt to any pool
UNDEALT = "undealt"  # shown before any split
_WAITING = "opened"


class HeldOut:
    """A task is known by its content where its row has that, since ids can change."""

    def __init__(self, split: Split) -> None:
        entries = sorted(split.entries, key=lambda each: POOLS.index(each["pool"]))
        self._by_group = {each["group"]: each["pool"] for each in entries if each["group"]}
        self._by_id = {each["id"]: each["pool"] for each in entries}
        self._by_mark: dict[str, str] = {}
        for pool in POOLS:
            for task in split.lists[pool]:
                self._by_id[task] = self._by_mark[split.marks[task].partition(" ")[0]] = pool

    def pool_of(self, row: ResultRow) -> str | None:
        """None if its text may be shown."""
        if row.mark:
            pool: str | None = self._by_mark.get(row.mark, UNPLACED)
        else:
            pool = self._by_id.get(row.id) or self._by_group.get(row.group)
        return None if pool == "diagnosis" else pool


def held_out_tasks(rows: Iterable[ResultRow], split: Split | None) -> dict[str, list[str]]:
    """The ids, by pool."""
    if split is None:
        return {}
    known, pools = HeldOut(split), defaultdict[str, set[str]](set)
    for row in rows:
        if pool := known.pool_of(row):
            pools[pool].add(row.id)
    return {pool: sorted(ids) for pool, ids in pools.items()}


@dataclass(frozen=True)
class Opening:
    """`tasks` has the ids, by pool, whose traces a `page` showed."""

    id: str
    at: float
    page: str
    tasks: dict[str, list[str]]


def record_opening(folder: Path, page: str, tasks: dict[str, list[str]]) -> None:
    """On disk when this returns. While a run has the journal, it waits in a file beside it."""
    _leave_waiting(folder, page, tasks)
    if not writer_of(folder):
        with suppress(UserError), writing(folder, "report") as journal:
            enter_openings(journal)


def record_undealt(journal: Journal, page: str, tasks: Iterable[str]) -> None:
    """With no pools nothing is held out, but what was shown may be later. It takes no lock."""
    is_due = journal.length() and journal.last("pools") is None
    if is_due and (new := sorted(set(tasks) - opened_tasks(journal))):
        with suppress(UserError):  # nothing can be proven in a workspace that cannot be written
            _leave_waiting(journal.folder, page, {UNDEALT: new})


def enter_openings(journal: Journal) -> None:
    """For the writer: move those that wait into the journal."""
    for path, opening in _waiting(journal.folder).items():
        if journal.last(key := f"opened:{opening.id}") is None:
            journal.append("opened", asdict(opening), key=key, at=opening.at)
            journal.commit()
        path.unlink(missing_ok=True)


def all_openings(journal: Journal) -> list[Opening]:
    found = [*_waiting(journal.folder).values()]
    found += [Opening(**record.body) for record in journal.records("opened")]
    return sorted({each.id: each for each in found}.values(), key=lambda each: each.at)


def opened_tasks(journal: Journal) -> set[str]:
    return {task for each in all_openings(journal) for ids in each.tasks.values() for task in ids}


def _leave_waiting(folder: Path, page: str, tasks: dict[str, list[str]]) -> None:
    opening = Opening(os.urandom(8).hex(), time.time(), page, tasks)
    write_whole(folder / _WAITING / f"{opening.id}.json", json.dumps(asdict(opening)))


def _waiting(folder: Path) -> dict[Path, Opening]:
    found = {}
    for path in (folder / _WAITING).glob("*.json"):
        with suppress(OSError, ValueError, TypeError):  # just entered, or not ours
            found[path] = Opening(**json.loads(path.read_text()))
    return found
