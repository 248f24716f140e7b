"""`compare`: whether B is really better than A."""

from dataclasses import replace
from typing import Any, get_args

from skillratchet.api.project import Project
from skillratchet.api.settings import check_settings
from skillratchet.api.sources import Source, from_workspace, is_file, scored_now, two_versions
from skillratchet.core.errors import UserError
from skillratchet.core.garbage import fewer_collections
from skillratchet.core.text import count
from skillratchet.results import comparison
from skillratchet.results.comparison import Comparison, Requirement
from skillratchet.results.files import read_results
from skillratchet.results.predictions import with_tasks
from skillratchet.results.values import Results
from skillratchet.workspace.freezing import stored_split
from skillratchet.workspace.held_out import held_out_tasks
from skillratchet.workspace.journal import reading
from skillratchet.workspace.left_out import LEARNED, learned_on
from skillratchet.workspace.pools import Split

_NO_LOOK = (
    "This has {} of the validation pool, and is no counted look. So it proves no skill, and "
    "choosing one by it spoils the pool."
)
_FLATTERED = (
    "This workspace has learned from {} with these ids. If either skill comes from that, it is "
    "flattered: compare versions, or import the results with their skill."
)


@fewer_collections()
def compare(
    a: Source,
    b: Source,
    *,
    require: Requirement | None = None,
    margin: float | None = None,
    same_ids: bool = False,
    **settings: Any,
) -> Comparison:
    """Compare two runs, versions or files of results, task by task.

    `require` sets `.passed`. With a `margin`, a loss of that size must also be ruled out.
    Other keywords are settings: `workspace`, and `tasks` and `scorer` for bare predictions.
    """
    if require not in (None, *get_args(Requirement)):
        raise UserError(f"require is better or no-worse, not {require!r}.")
    check_settings(settings | ({} if margin is None else {"margin": margin}))
    require = require or (None if margin is None else "no-worse")
    return comparison.compare(*read_sides(a, b, settings), require, margin, same_ids)


def read_sides(a: Source, b: Source, settings: dict[str, Any]) -> tuple[Results, Results]:
    checked = check_settings(settings)
    with reading(checked.workspace) as journal:
        sides = two_versions(a, b, journal) or [
            read_results(each) if is_file(each) else from_workspace(each, journal, traces=False)  # type: ignore[arg-type]
            for each in (a, b)
        ]
        is_look = sides[1].run is not None and any(journal.records("look", run=sides[1].run))
        learned, split = learned_on(journal), stored_split(journal)
    project = None
    if checked.tasks is not None and (is_file(a) or is_file(b)):
        project = Project(settings, with_agent=False)
        sides = [
            _with_known_tasks(side, project) if is_file(source) else side
            for source, side in zip((a, b), sides, strict=True)
        ]
    one, other = (scored_now(side, project) for side in sides)
    if LEARNED not in one.left_out | other.left_out:
        flattered = learned.intersection(row.id for row in other.rows) if learned else ()
        notes = [_FLATTERED.format(count(len(flattered), "task"))] * bool(flattered)
        other = replace(other, notes=[*other.notes, *notes])
    if split and not is_look and (held := _validation_tasks(other, split)):
        other = replace(other, notes=[*other.notes, _NO_LOOK.format(count(held, "task"))])
    return one, other


def _validation_tasks(results: Results, split: Split) -> int:
    return len(held_out_tasks(results.rows, split).get("validation", ()))


def _with_known_tasks(results: Results, project: Project) -> Results:
    """Scored results may be for other tasks than those of the project that they lie in."""
    known = {task.id for task in project.tasks}
    ours = 2 * sum(row.id in known for row in results.rows) > len(results.rows)
    return with_tasks(results, project.tasks) if ours or not results.scored else results
