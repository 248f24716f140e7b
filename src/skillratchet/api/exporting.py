"""`export`: a version as an Agent Skills folder, or a run's results as a file."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from skillratchet.api.new_files import check_file, write_file
from skillratchet.api.project import Project
from skillratchet.api.settings import check_settings
from skillratchet.api.skill_export import ExportedSkill, export_skill
from skillratchet.api.sources import Source, from_workspace, is_file
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath
from skillratchet.core.secrets import Redactor
from skillratchet.core.text import count
from skillratchet.results.imported import Imported, overall_score
from skillratchet.results.tools import own_table
from skillratchet.results.tools.video_mme import as_result_file
from skillratchet.results.values import ResultRow, Results
from skillratchet.runner.scoring_run import Run
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace.freezing import stored_split
from skillratchet.workspace.held_out import held_out_tasks, record_opening, record_undealt
from skillratchet.workspace.journal import reading

_FORMATS = ("skill", *own_table.WRITERS, "video-mme")


@dataclass(frozen=True)
class Exported:
    """`missing` are the tasks that have no result, and `withheld` counts those without texts."""

    path: str
    tasks: int
    score: float | None
    missing: list[str]
    withheld: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def summary(self) -> str:
        lacks = f" There is none for {count(len(self.missing), 'task')}." * bool(self.missing)
        return f"Wrote the results of {count(self.tasks, 'task')} to {self.path}.{lacks}"


def export(
    source: Source | None = None,
    tasks: TaskSource | None = None,
    *,
    to: StrPath,
    format: str | None = None,
    candidate: bool = False,
    description: str | None = None,
    held_out: bool = False,
    **settings: Any,
) -> Exported | ExportedSkill:
    """Write the current version to a folder, or the last run to a file; or else `source`.

    The `format` is by default the ending of `to`. Only video-mme needs the `tasks`.
    """
    path, settings = Path(to), {**settings, "tasks": tasks}
    format = format or path.suffix.lower().lstrip(".0123456789") or "skill"
    if format not in _FORMATS:
        raise UserError(f"{format!r} is no format. Name one of {', '.join(_FORMATS)}: --format")
    checked = check_settings(settings)
    if format == "skill":
        if not isinstance(source, str | None) or (source and source[0] not in "vV"):
            raise UserError(
                "A folder holds a version, such as v2. For a run, name a file: --to FILE.csv"
            )
        return export_skill(source, candidate, path, description, checked)
    if candidate or description:
        raise UserError("--candidate and --description are for a skill, and this is for results.")
    if is_file(source := "last" if source is None else source):
        raise UserError(f"{source} is no run or version. To convert a file, `import` it first.")
    workspace = Path(source.workspace) if isinstance(source, Run | Imported) else checked.workspace
    with reading(workspace) as journal:
        results, split = from_workspace(source, journal), stored_split(journal)
    is_whole = format == "video-mme"  # it has no form without texts
    told = [row for row in results.rows if is_whole or row.output or row.trace or row.feedback]
    pools = held_out_tasks(told, split)
    hidden = set() if held_out else {task for ids in pools.values() for task in ids}
    exported = _exported(results, path, len(hidden))
    if is_whole:
        data, missing = _video_mme(results, Project(settings, with_agent=False), hidden)
        exported = replace(exported, missing=missing)
    else:
        rows = [_without_texts(row) if row.id in hidden else row for row in results.rows]
        records = map(Redactor(), own_table.records(replace(results, rows=rows)))
        data = own_table.WRITERS[format](records)
    check_file(path, data)
    if held_out and pools:
        record_opening(workspace, f"export of {results.name}", pools)
    with reading(workspace) as journal:
        record_undealt(journal, f"export of {results.name}", (row.id for row in told))
    write_file(path, data)
    return exported


def _without_texts(row: ResultRow) -> ResultRow:
    return row._replace(output=None, trace="", feedback="")


def _exported(results: Results, path: Path, withheld: int) -> Exported:
    scored = {row.id for row in results.rows if row.score is not None}
    missing = list(dict.fromkeys(row.id for row in results.rows if row.id not in scored))
    note = (
        f"{count(withheld, 'task')} outside the diagnosis pool went without output, feedback and "
        "trace, since editing from them spoils the proof. --held-out writes them."
    )
    score = overall_score(results)["score"] if scored else None
    return Exported(str(path), len(scored), score, missing, withheld, [note] * bool(withheld))


def _video_mme(results: Results, project: Project, hidden: set[str]) -> tuple[bytes, list[str]]:
    """The file, and the tasks that it lacks."""
    if hidden:
        raise UserError(
            "A Video-MME file has every question and answer, and some are held out. "
            "--held-out writes it, and records that."
        )
    rows = {row.id: row for row in results.rows}
    if unscored := [row.id for row in results.rows if row.score is None]:
        raise UserError(f"{results.name} lacks {count(len(unscored), 'score')}. Finish it first.")
    scored = [(task, rows[task.id]) for task in project.tasks if task.id in rows]
    if len(scored) < len(results.rows) or any(row.mark not in ("", t.mark) for t, row in scored):
        raise UserError(f"{results.name} is not one result each for these tasks.")
    text = json.dumps(Redactor()(as_result_file(scored)), indent=2) + "\n"
    return text.encode(), [task.id for task in project.tasks if task.id not in rows]
