"""`demo`: a small local model learns to route tenants' messages. The tasks are model-written."""

import shutil
from pathlib import Path

from skillratchet.api.config import FILE, load_settings
from skillratchet.api.learning import learn
from skillratchet.api.progress import StderrProgress
from skillratchet.core.errors import UserError
from skillratchet.learning.results import LearnResult

_FILES = FILE.name, "tasks.csv", "SKILL.md"
_INTRODUCTION = """\
A 360M-parameter model routes tenants' messages to five teams, starting from a one-line skill.
The messages are model-written. Everything is computed now; the first run downloads 720 MB."""


def demo(folder: Path) -> LearnResult:
    """Lay the demo out in an empty folder as an ordinary project, and learn."""
    resuming = all((folder / name).exists() for name in _FILES) and _is_ours(folder)
    if not resuming:
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise UserError(f"{folder} is not an empty folder.")
        folder.mkdir(parents=True, exist_ok=True)
        for name in _FILES:
            shutil.copyfile(Path(__file__).with_name(name), folder / name)
    StderrProgress(quiet=False).note(_INTRODUCTION)
    result: LearnResult = learn(**load_settings(folder / FILE, {}))
    return result


def _is_ours(folder: Path) -> bool:
    return (folder / FILE).read_bytes() == Path(__file__).with_name(FILE.name).read_bytes()
