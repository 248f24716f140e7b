"""`export`: a run's results in another tool's layout."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillratchet.api.project import Project
from skillratchet.api.sources import Source, from_workspace
from skillratchet.core.errors import UserError
from skillratchet.core.files import read_bytes, write_whole
from skillratchet.core.text import count
from skillratchet.results.tools.video_mme import as_result_file
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace.journal import reading


@dataclass(frozen=True)
class Exported:
    """`missing` are the tasks that the run has no result for."""

    path: str
    tasks: int
    score: float
    missing: list[str]


def export(
    run: Source, tasks: TaskSource, *, to: str | os.PathLike[str], format: str, **settings: Any
) -> Exported:
    """Write a run or an import as a file that scores there as it does here."""
    if format != "video-mme":
        raise UserError(f"The format is video-mme, not {format!r}.")
    project = Project({**settings, "tasks": tasks}, with_agent=False)
    with reading(project.settings.workspace) as journal:
        results = from_workspace(run, journal)
    rows = {row.id: row for row in results.rows}
    if unscored := [row.id for row in results.rows if row.score is None]:
        raise UserError(f"{results.name} lacks {count(len(unscored), 'score')}. Finish it first.")
    scored = [(task, rows[task.id]) for task in project.tasks if task.id in rows]
    if len(scored) < len(results.rows) or any(row.mark not in ("", t.mark) for t, row in scored):
        raise UserError(f"{results.name} is not one result each for these tasks.")
    text = json.dumps(as_result_file(scored), indent=2) + "\n"
    if (file := Path(to)).exists() and read_bytes(file) != text.encode():
        raise UserError(f"{file} has other text. Name a new file with --to.")
    write_whole(file, text)
    score = sum(row.score or 0 for _, row in scored) / len(scored)
    return Exported(
        str(file), len(scored), score, [t.id for t in project.tasks if t.id not in rows]
    )
