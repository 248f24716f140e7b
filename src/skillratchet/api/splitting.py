"""`split`: make the pools, from a baseline's outcomes if there is one, and freeze them."""

from dataclasses import replace
from typing import Any, get_args

from skillratchet.api.importing import record_import
from skillratchet.api.plan import Plan
from skillratchet.api.project import Project
from skillratchet.api.sources import Source
from skillratchet.api.split_draft import Draft, SplitRequest
from skillratchet.core.errors import Stopped, UserError
from skillratchet.tasks.assignment import Assignment, read_test_names
from skillratchet.tasks.load import TaskSource
from skillratchet.workspace import freezing
from skillratchet.workspace.journal import Journal, reading, writing
from skillratchet.workspace.outcome_split import Mode
from skillratchet.workspace.pools import Pools
from skillratchet.workspace.runs import look_of
from skillratchet.workspace.split_result import SplitResult, figures


def split(
    tasks: TaskSource,
    *,
    baseline: Source | None = None,
    mode: Mode = "global",
    keep_instructive: bool = False,
    test_groups: Assignment | None = None,
    force: bool = False,
    refreeze: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> SplitResult | Plan:
    """Deal the tasks into pools and freeze them. With no `baseline`, that is blind to outcomes.

    Other keywords are settings, such as `val_ratio`, `val_wrong_min`, `seed` and `workspace`.
    """
    if (mode := mode.replace("-", "_")) not in get_args(Mode):  # type: ignore[assignment]
        raise UserError(f"The mode is global or per_category, not {mode!r}.")
    if baseline is None and (keep_instructive or mode != "global"):
        raise UserError(
            "--keep-instructive and --mode go by outcomes, so they need --baseline RUN."
        )
    if refreeze and (force or baseline is not None or test_groups is not None):
        raise UserError("--refreeze keeps the pools. To make new ones, leave it out.")
    project = Project({**settings, "tasks": tasks}, keep_instructive, with_agent=False)
    if refreeze:
        return _refreeze(project, dry_run)
    names = None if test_groups is None else read_test_names(test_groups)
    request = SplitRequest(baseline, mode, keep_instructive, names, force)
    with reading(project.settings.workspace) as journal:
        draft, length = Draft(project, journal, request), journal.length()
        # So that what cannot be done is refused before anything is paid for or written.
        pools = draft.pools(hopeful=True)
        if dry_run:
            if draft.tiering and draft.tiering.due:
                return draft.tiering.plan()
            return draft.result(journal, pools, "planned")
    if draft.tiering and draft.tiering.due:
        project.prepare()
    with writing(project.settings.workspace, "split") as journal:
        if journal.length() != length:
            pools = (draft := Draft(project, journal, request)).pools(hopeful=True)
        return _write(project, journal, draft, pools)


def _write(project: Project, journal: Journal, draft: Draft, pools: Pools) -> SplitResult:
    project.announce(project.notes)
    if draft.baseline and draft.baseline.run is None:
        draft.run = record_import(journal, draft.baseline, project.skill, project).id
    try:
        if draft.tiering and draft.tiering.due:
            draft.tiering.make(journal)
    except Stopped as stop:
        assert draft.tiering
        return SplitResult(status="incomplete", reason=str(stop), spend=draft.tiering.spend)
    if draft.tiering or draft.run != pools.frozen.baseline:
        pools = draft.pools()
    backups = freezing.back_up(journal)
    freezing.freeze(journal, pools.frozen)
    return replace(draft.result(journal, pools, "done"), backups=backups)


def _refreeze(project: Project, dry_run: bool) -> SplitResult:
    with reading(project.settings.workspace) as journal:
        if freezing.stored_split(journal) is None:
            raise UserError(f"{journal.folder} has no pools yet. `split` makes them.")
    folder = project.settings.workspace
    with reading(folder) if dry_run else writing(folder, "split") as journal:
        old = freezing.stored_split(journal)
        assert old
        pools, backups = project.pools(replace(old, number=0)), []
        pools = replace(pools, frozen=replace(pools.frozen, number=old.number))
        if not dry_run:
            backups = freezing.back_up(journal)
            freezing.freeze(journal, pools.frozen)
        found = figures(pools, look_of(journal, old.proving_pool, None))
    return SplitResult(status="planned" if dry_run else "done", backups=backups, **found)
