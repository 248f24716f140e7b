"""A new split: test first and blind, then validation, around all that earlier ones have used."""

from collections.abc import Collection, Sequence

from skillratchet.core.errors import UserError
from skillratchet.core.text import count, excerpt
from skillratchet.workspace.seen import Seen
from skillratchet.workspace.split import Groups, Ratios, deal


def blind_places(groups: Groups, seen: Seen, ratios: Ratios, seed: int) -> dict[str, str]:
    used = seen.learned | seen.judged
    if not used:
        return deal(groups, ratios, seed)
    fresh = {name: tasks for name, tasks in groups.items() if name not in used}
    share = min(ratios.test * len(groups) / max(len(fresh), 1), 1)
    test = {name for name, pool in deal(fresh, Ratios(share, 0), seed).items() if pool == "test"}
    return places_around(test, groups, seen, ratios.validation, seed)


def places_around(
    test: Collection[str], groups: Groups, seen: Seen, ratio: float, seed: int
) -> dict[str, str]:
    rest = groups.keys() - test
    free = {name: groups[name] for name in rest - seen.learned}
    share = min(ratio * len(rest) / max(len(free), 1), 1)
    places = dict.fromkeys(rest, "diagnosis") | dict.fromkeys(test, "test")
    return places | deal(free, Ratios(0, share), seed)


def named_groups(names: Sequence[str], groups: Groups, seen: Seen) -> set[str]:
    """A task's id stands for its whole group."""
    members = [(task, group) for group, tasks in groups.items() for task in tasks]
    by_id = {task.id: group for task, group in members}
    by_name = {task.group: group for task, group in members if task.group}
    only_ids = all(name in by_id for name in names) and not all(n in by_name for n in names)
    known = by_id if only_ids else by_id | by_name
    if strangers := [name for name in names if name not in known]:
        raise UserError(
            f"The test groups have {count(len(strangers), 'name')} of no group or task, "
            f"such as {excerpt(strangers[0])!r}."
        )
    if used := [name for name in names if known[name] in seen.learned | seen.judged]:
        raise UserError(
            f"{excerpt(used[0])!r} cannot be in the test pool: this workspace has learned from "
            "it, or chosen a version by it."
        )
    return {known[name] for name in names}
