"""A split that is worked out and checked, and not yet written."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from skillratchet.api.project import Project
from skillratchet.api.sources import Source, from_workspace, is_file, scored_now
from skillratchet.api.tiering import Tiering
from skillratchet.core.errors import UserError
from skillratchet.core.text import count, excerpt
from skillratchet.results.files import read_results
from skillratchet.results.predictions import with_tasks
from skillratchet.results.values import Results
from skillratchet.runner.scoring_run import Run
from skillratchet.tasks.groups import by_group, group_names
from skillratchet.workspace.freezing import files_present, is_half_written, stored_split
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.outcome_split import Mode, Outcomes, choose_validation
from skillratchet.workspace.pools import Pools, Split, ids_in, with_places
from skillratchet.workspace.resplitting import blind_places, named_groups, places_around
from skillratchet.workspace.results import stored_results
from skillratchet.workspace.runs import look_of, next_run
from skillratchet.workspace.seen import seen_so_far
from skillratchet.workspace.split import Groups, pinned_to_diagnosis
from skillratchet.workspace.split_result import SplitResult, figures


@dataclass(frozen=True)
class SplitRequest:
    baseline: Source | None
    mode: Mode
    keep_instructive: bool
    test_names: list[str] | None
    force: bool


class Draft:
    """The test pool is settled first, before any outcome is read."""

    def __init__(self, project: Project, journal: Journal, request: SplitRequest) -> None:
        if (found := files_present(journal)) and not (request.force or is_half_written(journal)):
            raise UserError(
                f"{found[0]} exists, and pools are frozen for a reason. "
                "--force keeps both files as backups, and splits anew."
            )
        self._project, self._request, self._old = project, request, stored_split(journal)
        tasks, ratios, seed = project.tasks, project.ratios, project.settings.seed
        self._groups = groups = by_group(sorted(tasks, key=lambda t: t.id), group_names(tasks))
        self._seen = seen = seen_so_far(journal, tasks)
        if request.test_names is None:
            self._places = blind_places(groups, seen, ratios, seed)
        else:
            test = named_groups(request.test_names, groups, seen)
            self._places = places_around(test, groups, seen, ratios.validation, seed)
            ratios = replace(ratios, test=len(test) / len(groups))
        if ratios.test == 1:
            raise UserError("Every group is in the test pool, so none is left to learn from.")
        if request.mode == "per_category" and not any(task.category for task in tasks):
            raise UserError("The tasks have no category. Name one with --columns category=NAME.")
        self._ratios, self._raised = ratios, False
        self.baseline: Results | None = None
        self.tiering: Tiering | None = None
        self.run: int | None = None
        if request.baseline is not None:
            self.baseline = _load_baseline(request.baseline, project, journal)
            _check_groups(self.baseline, groups)
            self.run = self.baseline.run or next_run(journal)
            self._scored = self._scored_groups(self.baseline)
            given = {task.id for members in self._scored.values() for task in members}
            rows = reversed(self.baseline.rows)
            self._failed = {r.id: r for r in rows if r.id in given and r.score not in (None, 1)}
            if request.keep_instructive:
                self.tiering = Tiering(project, journal, self._failed, self.run)

    def pools(self, hopeful: bool = False) -> Pools:
        """`hopeful` checks only what no tiers could change, if they are still to be made."""
        settings, seen, places = self._project.settings, self._seen, dict(self._places)
        used: dict[str, Any] = {
            "test_groups": "blind" if self._request.test_names is None else "given"
        }
        split = Split(
            seed=settings.seed,
            ratios=asdict(self._ratios),
            number=self._old.number + 1 if self._old else 1,
            baseline=self.run,
            settings=used,
            # What a tilted split has left for validation is tilted too.
            tilted=self._request.keep_instructive or seen.tilted,
            entries=seen.entries,
            sketches=seen.sketches,
        )
        if self.baseline:
            tiers = self.tiering.tiers if self.tiering else {}
            defects = {task for task in self._failed if tiers.get(task, "defect") == "defect"}
            held = seen.learned | pinned_to_diagnosis(self._groups)
            outcomes = Outcomes(self._scored, self._failed, defects if self.tiering else None, held)
            if hopeful and self.tiering and self.tiering.due:
                outcomes = replace(outcomes, defects=self._likeliest_to_fit())
            least, mode = settings.val_wrong_min, self._request.mode
            choice = choose_validation(
                outcomes, self._ratios.validation, least, settings.seed, mode
            )
            places |= dict.fromkeys(self._scored, "diagnosis")
            places |= dict.fromkeys(choice.validation, "validation")
            used |= {"mode": mode, "val_wrong_min": least, "keep_instructive": bool(self.tiering)}
            used |= {"pooled_categories": choice.pooled} if mode == "per_category" else {}
            self._raised = choice.raised
            split = replace(split, failed=sorted(self._failed), tiers=dict(sorted(tiers.items())))
        return with_places(split, self._groups, places)

    def result(
        self, journal: Journal, pools: Pools, status: Literal["done", "planned"]
    ) -> SplitResult:
        notes = list(self.baseline.notes) if self.baseline else []
        if self.baseline:
            other = self.baseline.skill not in (None, self._project.skill.fingerprint)
            whose = " It had another skill, so `learn` cannot use its failures."
            notes.append(
                f"The baseline is run {self.run}."
                + whose * (other and bool(self._project.skill.text))
            )
        if self._raised:
            least = self._project.settings.val_wrong_min
            notes.append(f"Validation was enlarged, to have {count(least, 'failure')}.")
        if learned := self._seen.learned:
            notes.append(
                f"{count(len(learned), 'group')} that the workspace has learned from stay in "
                "diagnosis, and no group that has judged a version becomes test."
            )
        if self.baseline and (self.baseline.retries or self.baseline.unanswered):
            notes.append(
                f"The baseline: {self.baseline.retries:,} retries dropped; "
                f"{self.baseline.unanswered:,} rows with no answer, which score 0."
            )
        found = figures(pools, look_of(journal, pools.frozen.proving_pool, None))
        if self.tiering:
            found["spend"], notes = self.tiering.spend, notes + self.tiering.notes()
        return SplitResult(status=status, notes=notes, **found)

    def _likeliest_to_fit(self) -> set[str]:
        """Defects that would put the wrong group with the fewest failures last in line."""
        wrong = [[t.id for t in each if t.id in self._failed] for each in self._scored.values()]
        return {task for each in sorted(filter(None, wrong), key=len)[:1] for task in each}

    def _scored_groups(self, baseline: Results) -> Groups:
        """Those outside the test pool. One that was sealed, and so not run, is dealt blind."""
        marks = {row.id: row.mark or None for row in baseline.rows if row.score is not None}
        rest = {name: each for name, each in self._groups.items() if self._places[name] != "test"}
        sealed = set(ids_in(self._old, self._project.tasks, "test"))
        tasks = [task for members in rest.values() for task in members]
        if lacking := [task for task in tasks if task.id not in marks and task.id not in sealed]:
            raise UserError(
                f"The baseline, {baseline.name}, has no score for {count(len(lacking), 'task')}, "
                f"such as {excerpt(lacking[0].id)!r}. It must cover all outside the test pool."
            )
        if changed := [task for task in tasks if marks.get(task.id) not in (None, task.mark)]:
            raise UserError(
                f"{count(len(changed), 'task')} changed since the baseline, {baseline.name}, such "
                f"as {excerpt(changed[0].id)!r} ({changed[0].origin}). Run the baseline again."
            )
        return {name: each for name, each in rest.items() if all(t.id in marks for t in each)}


def _load_baseline(source: Source, project: Project, journal: Journal) -> Results:
    """With no `run`, it is not in the workspace yet."""
    if is_file(source):
        return scored_now(with_tasks(read_results(source), project.tasks), project)  # type: ignore[arg-type]
    found = from_workspace(source, journal)
    if isinstance(source, Run) and (own := stored_results(journal, source.id)):
        same = [row[:5] for row in own.rows] == [row[:5] for row in found.rows]
        return own if same else found
    return found


def _check_groups(baseline: Results, groups: Groups) -> None:
    """Pools go by the tasks' groups, so those of the baseline must lie within them."""
    ours = {task.id: name for name, members in groups.items() for task in members}
    first: dict[str, str] = {}
    for row in (each for each in baseline.rows if each.group and each.id in ours):
        if first.setdefault(row.group or "", ours[row.id]) != ours[row.id]:
            raise UserError(
                f"The baseline has the group {excerpt(row.group)!r}, and the tasks have not, so it "
                "would straddle the pools. Give the task file that column. If those tasks are "
                "independent, read the results as FILE#group="
            )
