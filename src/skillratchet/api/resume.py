"""What is said when the workspace already has a run, a version or pools."""

from skillratchet.api.project import Project
from skillratchet.core.budget import Budget, Spend
from skillratchet.core.text import count, dollars
from skillratchet.runner.account import Account
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.pools import Split
from skillratchet.workspace.runs import RunRecord
from skillratchet.workspace.versions import Version


def spent_on(journal: Journal, run: RunRecord | None) -> Spend:
    return Account(journal, run.number, Budget()).spend if run else Spend()


def resume_notes(journal: Journal, run: RunRecord | None, spend: Spend | None = None) -> list[str]:
    """A caller that has the `spend` passes it, since finding it reads all of the run's calls."""
    if run is None:
        return []
    if run.result is not None:
        return [f"Run {run.number} is finished, and this is its result. --again starts a new one."]
    spend = spend or spent_on(journal, run)
    usd = f" and {dollars(spend.usd)}" if spend.usd else ""
    return [f"Resuming run {run.number}, after {count(spend.calls, 'call')}{usd}."]


def starting_notes(project: Project, split: Split | None, base: Version | None) -> list[str]:
    notes, settings = [], project.settings
    if base and base.skill != project.skill.fingerprint:
        notes.append(f"Starting from {base.name}, the current version; the given skill is not it.")
    asked = {"test": settings.test_ratio, "validation": settings.val_ratio}
    if split and any(ratio not in (None, split.ratios[name]) for name, ratio in asked.items()):
        notes.append("The pools are frozen, so the new ratios are not used.")
    return notes
