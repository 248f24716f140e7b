"""The tasks on which a skill's results say nothing of whether it is better."""

from collections.abc import Sequence

from skillratchet.core.values import Skill, Task
from skillratchet.workspace.freezing import stored_split
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.pools import ids_in
from skillratchet.workspace.versions import Versions

SEALED, LEARNED = "in the sealed test pool", "that a compared skill was learned on"


def left_out(journal: Journal, tasks: Sequence[Task], skill: Skill) -> dict[str, list[str]]:
    split = stored_split(journal)
    found = {SEALED: ids_in(split, tasks, "test")}
    if split and Versions(journal).is_learned(skill):
        found[LEARNED] = ids_in(split, tasks, "diagnosis", *["validation"] * split.tilted)
    return {reason: sorted(ids) for reason, ids in found.items() if ids}


def learned_on(journal: Journal) -> set[str]:
    """The ids from which any skill of this workspace was learned."""
    split = stored_split(journal) if journal.last("seen") else None
    return set(split.lists["diagnosis"]) if split else set()
