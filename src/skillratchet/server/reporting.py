"""`report`: the server's pages, as one file that needs nothing else."""

import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillratchet.api.pages.page import Page
from skillratchet.api.pages.sampling import MOST_TASKS
from skillratchet.api.pages.source import Pages, Subject
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath, read_bytes, write_whole
from skillratchet.report.pages import GENERATOR, document
from skillratchet.workspace.journal import Journal, reading
from skillratchet.workspace.runs import all_runs

MOST_RUNS = 10


@dataclass(frozen=True)
class Report:
    """It opens on the first of its `pages`. `opened` counts its held-out tasks by pool."""

    path: str
    pages: list[str]
    opened: dict[str, int]


def report(
    a: Subject | None = None,
    b: Subject | None = None,
    /,
    *,
    to: StrPath = "report.html",
    held_out: bool = False,
    limit: int = MOST_TASKS,
    same_ids: bool = False,
    **settings: Any,
) -> Report:
    """Write the latest runs as one HTML file, or only `a`, or the comparison of `a` and `b`.

    `a` alone is a run's number, a version or an experiment's folder. `held_out` also shows the
    traces of validation and test tasks, and records that. `limit` is the most tasks in a list.
    Other keywords are settings: `workspace`, and `tasks` to show their inputs.
    """
    source, path = Pages([a, b], settings, limit, same_ids), Path(to)
    head = read_bytes(path)[:1000] if path.exists() else b""
    if head and GENERATOR.encode() not in head:
        raise UserError(f"{path} is not a report, so it was left as it is. Name another with --to.")
    with reading(source.workspace) as journal:
        pages = _chosen(source, journal, held_out)
    write_whole(path, document(pages, secrets.token_hex(16)))
    opened: dict[str, set[str]] = {}
    for pool, tasks in (each for page in pages for each in page.opened.items()):
        opened.setdefault(pool, set()).update(tasks)
    counts = {pool: len(tasks) for pool, tasks in opened.items()}
    return Report(str(path), [page.name for page in pages], counts)


def _chosen(source: Pages, journal: Journal, held_out: bool) -> list[Page]:
    if source.subject:
        return [source.page(journal, source.subject, held_out)]
    if not (runs := [run.number for run in reversed(all_runs(journal))]):
        raise UserError(f"{source.workspace} has no run yet. `run` or `learn` makes one.")
    latest = list(dict.fromkeys([source.run_of(journal, ()) or runs[0], *runs]))[:MOST_RUNS]
    return [*(source.page(journal, [run], held_out) for run in latest), source.index(journal)]
