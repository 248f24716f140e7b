"""What is said about a run that the workspace already has."""

from skillratchet.core.text import count, dollars
from skillratchet.core.values import Budget, Spend
from skillratchet.runner.account import Account
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.runs import RunRecord


def spent_on(journal: Journal, run: RunRecord | None) -> Spend:
    return Account(journal, run.number, Budget()).spend if run else Spend()


def resume_notes(journal: Journal, run: RunRecord | None) -> list[str]:
    if run is None:
        return []
    if run.result is not None:
        return [f"Run {run.number} is finished, and this is its result. --again starts a new one."]
    spend = spent_on(journal, run)
    usd = f" and {dollars(spend.usd)}" if spend.usd else ""
    return [f"Resuming run {run.number}, after {count(spend.calls, 'call')}{usd}."]
