"""Which tasks stand or fall together."""

from collections import Counter
from collections.abc import Iterable, Sequence

from skillratchet.core.values import Task


def group_names(tasks: Sequence[Task]) -> dict[str, str]:
    """Each task's group, by id. A shared group or the same content joins tasks, in any order."""
    roots = joined((f"group {t.group}", f"task {t.content}") for t in tasks if t.group is not None)
    return {task.id: roots.get(name := f"task {task.content}", name) for task in tasks}


def shared_groups(tasks: Sequence[Task]) -> dict[str, str | None]:
    """As they are shown: None for a task that has no group and no copy."""
    names = group_names(tasks)
    sizes = Counter(names.values())
    return {
        task: name.removeprefix("group ") if sizes[name] > 1 or name.startswith("group ") else None
        for task, name in names.items()
    }


def joined(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    """For each name, the least of those that the pairs connect it with."""
    parent: dict[str, str] = {}

    def root(name: str) -> str:
        while (above := parent.setdefault(name, name)) != name:
            parent[name] = parent[above]
            name = above
        return name

    for pair in pairs:
        first, second = sorted(map(root, pair))
        parent[second] = first
    return {name: root(name) for name in parent}


def by_group(tasks: Sequence[Task], names: dict[str, str]) -> dict[str, list[Task]]:
    groups: dict[str, list[Task]] = {}
    for task in tasks:
        groups.setdefault(names[task.id], []).append(task)
    return groups
