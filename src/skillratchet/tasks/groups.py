"""Which tasks stand or fall together."""

from collections.abc import Sequence

from skillratchet.core.values import Task


def group_names(tasks: Sequence[Task]) -> dict[str, str]:
    """Each task's group, by id. A shared group or the same content joins tasks, in any order."""
    parent: dict[str, str] = {}

    def root(name: str) -> str:
        while (above := parent.setdefault(name, name)) != name:
            parent[name] = parent[above]
            name = above
        return name

    for task in tasks:
        if task.group is not None:
            first, second = sorted((root(f"group {task.group}"), root(f"task {task.content}")))
            parent[second] = first
    return {task.id: root(f"task {task.content}") for task in tasks}


def by_group(tasks: Sequence[Task], names: dict[str, str]) -> dict[str, list[Task]]:
    groups: dict[str, list[Task]] = {}
    for task in tasks:
        groups.setdefault(names[task.id], []).append(task)
    return groups
