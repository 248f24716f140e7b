"""What `learn` and `test` return."""

from dataclasses import dataclass, field

from skillratchet.core.budget import Spend
from skillratchet.core.text import count
from skillratchet.core.values import Skill
from skillratchet.learning.findings import BREAKS_A_PIN, Findings, SuspectLabel, TriedEdit
from skillratchet.learning.look import Evidence, Verdict


@dataclass(frozen=True, kw_only=True)
class Judged:
    """A candidate against the version `base`. The figures are None while it is incomplete."""

    id: int
    verdict: Verdict
    reason: str  # why it is not proven, and what would settle it
    base: str
    version: str | None = None  # the candidate's, if it has one
    delta: float | None = None
    low: float | None = None
    high: float | None = None
    evidence: Evidence | None = field(default=None, repr=False)
    screen: Evidence | None = field(default=None, repr=False)  # of a tilted validation pool
    broken_pins: list[str] = field(default_factory=list, repr=False)
    shaky_pins: dict[str, list[float]] = field(default_factory=dict, repr=False)  # before, after
    spend: Spend
    reused: bool = False


@dataclass(frozen=True, kw_only=True)
class LearnResult(Judged):
    candidate: Skill = field(repr=False)
    diff: str = field(default="", repr=False)
    edits: list[TriedEdit] = field(default_factory=list, repr=False)
    causes: dict[str, int] = field(default_factory=dict, repr=False)
    suspect_labels: list[SuspectLabel] = field(default_factory=list, repr=False)
    refused_edits: dict[str, int] = field(default_factory=dict, repr=False)
    unusable_replies: int = 0


def why_only_screened(screen: Evidence, can_prove: bool) -> str:
    if not can_prove:
        return (
            "The validation pool is tilted, so it only screens, and no test pool can prove this. "
            "Add tasks and run `learn`: the new groups are then the blind test."
        )
    if screen.delta <= -screen.margin:
        return "The candidate did not pass the screen, so the test pool stays sealed."
    return ""


def what_would_settle(evidence: Evidence, tilted: bool) -> str:
    if evidence.verdict == "proven":
        return ""
    if evidence.margin:
        if evidence.tasks_to_settle is None:
            return "The shorter skill seems to lose more than the margin."
        more = f"about {evidence.tasks_to_settle:,} more {evidence.pool} tasks"
        spare = f" The budget left out {evidence.tasks_left_out:,}." * bool(evidence.tasks_left_out)
        doubt = "A loss beyond the margin is not ruled out"
        return f"{doubt}: that takes {more}, or a wider --margin.{spare}"
    if evidence.tasks_to_settle is None:
        return "The candidate shows no gain, so more tasks are unlikely to prove one."
    needed = f"If the gain is real, about {evidence.tasks_to_settle:,} more tasks would prove it"
    if evidence.pool != "validation" and not tilted:
        return f"{needed}."
    if evidence.tasks_left_out:
        left_out = count(evidence.tasks_left_out, f"{evidence.pool} task")
        return f"{needed}. The budget left out {left_out}: `learn --settle` runs them."
    return f"{needed}: add them and run `learn`, which then only validates this candidate."


def why_no_candidate(found: Findings) -> str:
    if not found.failures_seen:
        return "The agent failed no task that it was given, so there was nothing to learn from."
    if BREAKS_A_PIN in found.refused_edits:
        return "Each edit that helped also broke a pinned task, so no look was spent."
    if found.edits:
        return (
            f"None of {count(len(found.edits), 'edit')} helped on the diagnosis pool, so no look "
            "was spent. Try a stronger teacher, or --again with a larger budget."
        )
    if found.teacher_error:
        return f"The teacher gave no edit, and failed with {found.teacher_error}."
    if found.unusable_replies or found.refused_edits:
        return "The teacher gave no new edit that could be used."
    return (
        "No edit was tried: that takes failures that repeat, in two groups or more, and the "
        "budget to work on them. After raising the budget, pass --again."
    )
