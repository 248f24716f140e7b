"""The page of one run, whatever its command."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from skillratchet.api import graph_runs
from skillratchet.api.history import logged_run
from skillratchet.api.pages.page import Page
from skillratchet.api.pages.sampling import View
from skillratchet.api.pages.scored import results_page
from skillratchet.core.errors import UserError
from skillratchet.core.files import read_bytes
from skillratchet.core.text import keep_ends
from skillratchet.experiments import records
from skillratchet.experiments.verdict import verdict_of
from skillratchet.graphs.status import GraphRun
from skillratchet.learning.audit.job import AuditResult
from skillratchet.learning.results import LearnResult
from skillratchet.video.results import Asked, VideoAnswer
from skillratchet.workspace.activity import is_running, spending, told_status
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.runs import RunRecord
from skillratchet.workspace.versions import Versions

_MOST_FILES, _FILE_BYTES, _FILE_TOKENS = 24, 1 << 20, 2000
Shows = dict[str, Any]


def run_page(journal: Journal, run: RunRecord, view: View) -> Page:
    if run.result is not None and run.command in ("run", "import"):
        page = results_page(journal, run, view)
    else:
        kind, shows = _own_page(journal, run) or ("progress", _progress(journal, run))
        page = Page(kind, f"run {run.number}", shows)
    page.shows.update(record=run, running=is_running(journal, run))
    return page


def _own_page(journal: Journal, run: RunRecord) -> tuple[str, Shows] | None:
    if run.command == graph_runs.COMMAND:
        state = graph_runs.graph_run(journal, run)
        return "graph", {"run": state, "texts": _artifact_texts(state)}
    if run.command == records.COMMAND:
        about = TypeAdapter(records.Registered).validate_python(run.about)
        return "experiment", {"result": verdict_of(journal, run), "registered": about.hypotheses}
    if run.result is None:
        return None
    if run.command == "learn":
        return "learn", _judged(journal, run, LearnResult, run.result)
    if run.command == "test":  # a verdict like learn's, with nothing learned
        return "learn", _judged(journal, run, LearnResult, run.result | {"candidate": {"text": ""}})
    if run.command == "audit":
        versions = Versions(journal)
        skill = versions.skill(versions.named(run.result["base"]).skill)
        return "audit", _judged(journal, run, AuditResult, run.result) | {"skill": skill}
    asked = journal.last(f"asked:{run.number}")
    return ("video", _video(journal, run.number, asked.body, run.result)) if asked else None


def _judged(journal: Journal, run: RunRecord, kind: type, result: dict[str, Any]) -> Shows:
    return {
        "result": TypeAdapter(kind).validate_python(result),
        "spending": spending(journal, run.number),
    }


def _progress(journal: Journal, run: RunRecord) -> Shows:
    shows = {"result": logged_run(journal, run), "spending": spending(journal, run.number)}
    return shows | {"status": told_status(journal.folder)}


def _video(journal: Journal, run: int, stored: dict[str, Any], ended: dict[str, Any]) -> Shows:
    asked, pictures = TypeAdapter(Asked).validate_python(stored), {}
    for frame in asked.frames[:_MOST_FILES]:
        with suppress(UserError):  # the index may have been deleted
            pictures[frame.time] = read_bytes(Path(journal.folder, frame.image), _FILE_BYTES)
    result = TypeAdapter(VideoAnswer).validate_python(stored["said"] | ended | {"id": run})
    return {"result": result, "asked": asked, "pictures": pictures}


def _artifact_texts(run: GraphRun) -> dict[int, str]:
    """Those of the last that are still in force, by their place in the list."""
    texts, live = {}, [n for n, each in enumerate(run.artifacts) if not each.superseded_by]
    for number in live[-_MOST_FILES:]:
        with suppress(UserError):
            if "\0" not in (text := graph_runs.artifact_text(run, number, _FILE_BYTES)):
                texts[number] = keep_ends(text, _FILE_TOKENS)
    return texts
