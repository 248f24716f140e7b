"""The pages that show single tasks: one run's results, and a comparison of two."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from statistics import fmean
from typing import Any

from pydantic import TypeAdapter

from skillratchet.api.comparing import read_sides
from skillratchet.api.pages.page import Page
from skillratchet.api.pages.sampling import Scores, View, sample
from skillratchet.api.sources import Source
from skillratchet.core.errors import UserError
from skillratchet.results.comparison import MOST_CATEGORIES, Comparison, compare
from skillratchet.results.imported import Imported, overall_score
from skillratchet.results.values import ResultRow, Results
from skillratchet.runner.scoring_run import Run
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.left_out import LEARNED
from skillratchet.workspace.results import stored_rows
from skillratchet.workspace.runs import RunRecord


def results_page(journal: Journal, run: RunRecord, view: View) -> Page:
    rows = [
        ResultRow(r.id, r.score, r.group, r.category, r.mark)
        for r in stored_rows(journal, run.number)
    ]
    results, trials = Results("", rows, run=run.number), defaultdict(list)
    for row in results.rows:
        if row.score is not None:
            trials[row.id].append(row.score)
    means = sorted(((fmean(each), task) for task, each in trials.items()), key=lambda m: m[0])
    missed = {task: [mean] for mean, task in means if mean < 1}
    found = sample(journal, [results], {"Tasks that scored below 1": missed}, view)
    result = TypeAdapter(Run if run.command == "run" else Imported).validate_python(run.result)
    shows = {"result": result, "categories": _by_category(results), "sample": found}
    return Page("run", f"run {run.number}", shows, found.opened)


def comparison_page(
    journal: Journal, a: Source, b: Source, same_ids: bool, settings: dict[str, Any], view: View
) -> Page:
    sides = read_sides(a, b, settings)
    result = compare(*sides, None, None, same_ids)
    lists = _flipped(result, "")
    if learned := {task for side in sides for task in side.left_out.get(LEARNED, ())}:
        # They are no evidence, but theirs are the traces that may be read.
        rest = (replace(s, rows=[r for r in s.rows if r.id in learned], left_out={}) for s in sides)
        with suppress(UserError):  # a side may have none of them
            seen = compare(next(rest), next(rest), None, None, same_ids)
            lists |= _flipped(seen, ", among the tasks that were learned from")
    found = sample(journal, sides, lists, view)
    name = f"{result.a.name} against {result.b.name}"
    return Page("compare", name, {"result": result, "sample": found}, found.opened)


def _flipped(result: Comparison, where: str) -> dict[str, Scores]:
    flips = {
        "Worse in B": result.flipped[: result.losses],
        "Better in B": result.flipped[result.losses :][::-1],
    }
    return {title + where: {f.id: [f.a, f.b] for f in each} for title, each in flips.items()}


def _by_category(results: Results) -> list[dict[str, Any]]:
    """The weakest first."""
    rows = defaultdict(list)
    for row in results.rows:
        if row.score is not None:
            rows[row.category or "(none)"].append(row)
    if not 1 < len(rows) <= MOST_CATEGORIES:
        return []
    found = [{"name": name, **overall_score(Results(name, its))} for name, its in rows.items()]
    return sorted(found, key=lambda each: each["score"])
