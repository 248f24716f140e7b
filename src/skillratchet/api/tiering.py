"""The tiers of a baseline's failures: imported, made before, or made now."""

import math
from collections.abc import Mapping
from dataclasses import asdict

from skillratchet.api.plan import TEACHER_TOKENS, Plan, make_plan
from skillratchet.api.project import Project
from skillratchet.api.resume import resume_notes, spent_on
from skillratchet.core.budget import Spend
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.teaching import Case
from skillratchet.core.text import count, excerpt
from skillratchet.learning.casebook import BATCH
from skillratchet.learning.tiers import make_tiers
from skillratchet.results.values import ResultRow
from skillratchet.workspace.freezing import stored_split
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.runs import all_runs, begin_run, end_run, find_run


class Tiering:
    def __init__(
        self, project: Project, journal: Journal, failed: Mapping[str, ResultRow], baseline: int
    ) -> None:
        assert project.teacher
        self._project, self._teacher, self._failed = project, project.teacher, failed
        self.spend = Spend()
        tasks = {task.id: task for task in project.tasks}
        asked = self._teacher.identity, project.values, project.skill.fingerprint
        self._keys = {task: digest(asked, tasks[task].mark, r.output) for task, r in failed.items()}
        made: dict[str, str | None] = {}
        for run in all_runs(journal):
            made |= run.result["tiers"] if run.command == "split" and run.result else {}
        old = None if made else stored_split(journal)  # a snapshot has the split, and not its calls
        kept = old.tiers if old and old.baseline == baseline else {}
        known = {
            task: row.tier or kept.get(task) or made.get(self._keys[task])
            for task, row in failed.items()
        }
        self.tiers = {task: tier for task, tier in known.items() if tier}
        self.due = [
            Case(tasks[task], row.output or "", row.score or 0.0, row.feedback, row.trace)
            for task, row in sorted(failed.items())
            if task not in self.tiers and self._keys[task] not in made
        ]
        if bare := [each.task.id for each in self.due if failed[each.task.id].output is None]:
            raise UserError(
                f"The baseline has neither a tier nor an output for {count(len(bare), 'failure')}, "
                f"such as {excerpt(bare[0])!r}. Import it with a tier or a prediction column."
            )

    def plan(self) -> Plan:
        each = sum(model.price(*TEACHER_TOKENS) for model in self._teacher.models)
        note = f"The teacher ({self._teacher.name}) is to sort {count(len(self.due), 'failure')}."
        return make_plan(self._project, "split", math.ceil(len(self.due) / BATCH), each, [note])

    def make(self, journal: Journal) -> None:
        project, keys = self._project, [self._keys[case.task.id] for case in self.due]
        run = find_run(journal, identity := digest("split", keys), project.values, again=False)
        project.announce([self.plan().notes[-1], *resume_notes(journal, run)])
        run = run or begin_run(journal, "split", identity, {"agent": self._teacher.name})
        try:
            made = project.execute(
                journal,
                run,
                project.budget,
                lambda runner: make_tiers(runner, self._teacher, project.skill, self.due),
            )
        finally:
            self.spend = spent_on(journal, run)
        tiers = {self._keys[case.task.id]: made.get(case.task.id) for case in self.due}
        end_run(
            journal, run.number, {"status": "done", "tiers": tiers, "spend": asdict(self.spend)}
        )
        self.tiers, self.due = self.tiers | made, []

    def notes(self) -> list[str]:
        if lacking := len(self._failed) - len(self.tiers):
            return [f"The teacher gave no tier for {count(lacking, 'failure')}: taken as defects."]
        if set(self.tiers.values()) == {"defect"}:
            return ["Every failure is a defect, so groups were ranked by their failures alone."]
        return []
