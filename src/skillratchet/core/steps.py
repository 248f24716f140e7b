"""How a command is handed a graph's step."""

import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from skillratchet.core.values import Handed, Step, Task

_LONGEST_VARIABLE = 30_000  # characters; stdin and the task's file have the whole


def step_variables(task: Task, scratch: Path) -> dict[str, object]:
    """Inputs are copies, so a command that edits one spoils it for no other node."""
    if not isinstance(task, Step):
        return {}
    texts = {"GOAL": task.goal, "NOTE": task.note, "NODE": task.id, "ATTEMPT": str(task.attempt)}
    return {
        "OUT": task.out,
        "IN": _copied(task.inputs, scratch / "inputs"),
        **{name: text.replace("\0", "")[:_LONGEST_VARIABLE] for name, text in texts.items()},
    }


def _copied(files: Sequence[Handed], folder: Path) -> Path:
    """Each under its own name or, where two share one, in a folder named after its producer."""
    folder.mkdir()
    uses = Counter(each.name for each in files)
    for each in files:
        copy = folder / (each.producer if uses[each.name] > 1 else "") / each.name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(each.path, copy)
    return folder
