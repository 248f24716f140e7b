"""Which tasks a skill has been shaped by, whatever splits have come since.

A search may read any task of its diagnosis pool. Barring only the failures that it did read would
leave the rest tilted, so the whole pool counts as seen.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from skillratchet.core.values import Task
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.pools import Entry, Split, known_pools
from skillratchet.workspace.rewordings import Sketch
from skillratchet.workspace.split import POOLS


@dataclass(frozen=True)
class Seen:
    """Groups that were `learned` from stay in diagnosis. Those that `judged` cannot be test."""

    learned: set[str]
    judged: set[str]
    tilted: bool
    entries: list[Entry]  # of the learned tasks, so that one which returns later is still known
    sketches: dict[str, Sketch]


def note_seen(journal: Journal) -> None:
    """The frozen pools are about to be used."""
    if not journal.has_later("seen", than="pools"):
        journal.append("seen", {}, key="seen")


def seen_so_far(journal: Journal, tasks: Sequence[Task]) -> Seen:
    used, last = list[Split](), dict[str, Any]()
    for record in journal.records("pools", "seen"):
        used += [Split(**last)] if record.kind == "seen" else []
        last = record.body or last
    entries = {tuple(each.values()): each for split in used for each in split.entries}
    merged = Split(
        seed=0,
        ratios={},
        # The last entry for a task holds, so diagnosis comes last.
        entries=sorted(entries.values(), key=lambda each: -POOLS.index(each["pool"])),
        sketches={content: each for split in used for content, each in split.sketches.items()},
        marks={task: mark for split in used for task, mark in split.marks.items()},
    )
    pools = known_pools(merged, tasks).pools
    learned = [each for each in merged.entries if each["pool"] == "diagnosis"]
    contents = {each["content"] for each in learned}
    return Seen(
        {name for name in pools if "diagnosis" in pools[name]},
        {name for name in pools if "validation" in pools[name]},
        any(each.tilted for each in used),
        learned,
        {content: each for content, each in merged.sketches.items() if content in contents},
    )
