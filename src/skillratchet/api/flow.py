"""The steps that every paid job takes: decide what to do, say so, and do it as the one writer."""

from collections.abc import Callable
from dataclasses import dataclass

from pydantic import TypeAdapter

from skillratchet.api.plan import Plan
from skillratchet.api.rigging import Rigging
from skillratchet.core.garbage import fewer_collections
from skillratchet.workspace.held_out import enter_openings
from skillratchet.workspace.journal import Journal, reading, writing
from skillratchet.workspace.runs import RunRecord


@dataclass(frozen=True, kw_only=True)
class Start:
    """`run` is the one that this call resumes or returns, if there is one."""

    identity: str
    run: RunRecord | None
    plan: Plan

    def stored[R](self, kind: type[R]) -> R | None:
        result = self.run and self.run.result
        return TypeAdapter(kind).validate_python(result | {"reused": True}) if result else None


@fewer_collections()
def carry_out[R, S: Start](
    project: Rigging,
    decide: Callable[[Journal], S],
    go: Callable[[Journal, S], R],
    dry_run: bool,
) -> R | Plan:
    with reading(project.settings.workspace) as journal:
        start, length = decide(journal), journal.length()
    if dry_run:
        return start.plan
    if start.run is None or start.run.result is None:
        project.prepare()
    with writing(project.settings.workspace, start.plan.command) as journal:
        start = start if journal.length() == length else decide(journal)
        project.announce(start.plan.notes)
        result = go(journal, start)
        enter_openings(journal)
        return result
