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
        "EARLIER": _copied(task.earlier, scratch / "earlier"),
        **{name: text.replace("\0", "")[:_LONGEST_VARIABLE] for name, text in texts.items()},
    }


def _copied(files: Sequence[Handed], folder: Path) -> Path:
    """Files that share a name go under their producers'. An optional one moves no required one."""
    folder.mkdir()
    uses = Counter(each.name for each in files)
    required = Counter(each.name for each in files if each.required)
    for each in files:
        places = [each.producer] * (uses[each.name] > 1)
        places += [""] * (uses[each.name] == 1 or (each.required and required[each.name] == 1))
        for place in places if each.path.exists() else ():
            (copy := folder / place / each.name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(each.path, copy)
    return folder
