"""What a search found, in a form that is stored and shown."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Literal

from skillratchet.core.text import as_text, excerpt
from skillratchet.core.values import Skill
from skillratchet.learning.casebook import Casebook
from skillratchet.learning.lab import Lab, On
from skillratchet.learning.standings import Standings
from skillratchet.learning.teaching import Teaching
from skillratchet.tasks.answers import normalise

_CLEAR = 2.0  # standard errors
BREAKS_A_PIN = "it breaks a pinned task"
_RUNS_TO_DOUBT, _USUALLY_RIGHT = 5, 0.8


@dataclass(frozen=True)
class TriedEdit:
    """`rung` is the highest that it reached; 4 means that it is in the candidate.

    It `stood_out` if the search found its gain clearly above zero. `audit` measures that gain.
    """

    kind: Literal["add", "replace", "delete"]
    text: str
    target: str | None
    cause: str
    rung: int
    file: str | None = None
    sources: list[str] = field(default_factory=list)
    stood_out: bool = False


@dataclass(frozen=True)
class SuspectLabel:
    task_id: str
    origin: str
    input: str
    answer: str
    reason: str


@dataclass(frozen=True)
class Findings:
    candidate: Skill
    steady: bool = False
    edits: list[TriedEdit] = field(default_factory=list)
    causes: dict[str, int] = field(default_factory=dict)
    suspect_labels: list[SuspectLabel] = field(default_factory=list)
    refused_edits: dict[str, int] = field(default_factory=dict)
    unusable_replies: int = 0
    teacher_error: str = ""
    failures_seen: int = 0


def summarise(
    lab: Lab,
    casebook: Casebook,
    table: Standings,
    teaching: Teaching,
    refused: Counter[str],
    kept: On,
) -> Findings:
    edits = [
        TriedEdit(
            edit.kind,
            edit.text,
            edit.target,
            each.cause.name,
            4 if index in kept else each.rung,
            edit.file,
            [lab.tasks[task].id for task in sorted(each.taught)],
            each.rung >= 3 and bool(table.gain[index] > _CLEAR * table.error[index]),
        )
        for index, each in enumerate(lab.proposals)
        if index in kept or (each.rung and index >= lab.inherited)
        for edit in each.edits
    ]
    new = lab.proposals[lab.inherited :]
    causes = Counter(causes[0].name for causes in casebook.causes_of.values() if causes)
    return Findings(
        candidate=lab.skill(kept),
        steady=lab.steady,
        edits=edits,
        causes=dict(causes.most_common()),
        suspect_labels=_suspect_labels(lab, casebook),
        refused_edits=dict(
            refused + Counter(BREAKS_A_PIN for each in new if each.rejected == BREAKS_A_PIN)
        ),
        unusable_replies=teaching.unusable,
        teacher_error=teaching.last_error,
        failures_seen=len({each.task for each in lab.results if each.score < 1 and not each.on}),
    )


def _suspect_labels(lab: Lab, casebook: Casebook) -> list[SuspectLabel]:
    answers, solved = defaultdict(set), defaultdict(list)
    for index, task in enumerate(lab.tasks):
        answers[task.content].add(normalise(as_text(task.answer)))
        if lab.history[index]:
            solved[normalise(as_text(task.answer))].append(lab.history[index][-1].score == 1)

    def reason(index: int) -> str | None:
        task, runs = lab.tasks[index], len(lab.history[index])
        if len(answers[task.content]) > 1:
            return "the same input has another answer elsewhere"
        if index in lab.last_success or task.answer is None:
            return None
        if (diagnosis := casebook.diagnosis.get(index)) and diagnosis.bad_label:
            return f"the teacher doubts it: {diagnosis.note or diagnosis.cause}"
        outputs, others = lab.wrong_outputs[index], solved[normalise(as_text(task.answer))]
        said = next(iter(outputs), "")
        stubborn = runs >= _RUNS_TO_DOUBT and len(outputs) == 1 and normalise(said) in solved
        if stubborn and sum(others) >= _USUALLY_RIGHT * len(others):
            return f"all {runs} runs said {excerpt(said)!r}, though this answer is usually found"
        return None

    return [
        SuspectLabel(task.id, task.origin, excerpt(task.input, 200), excerpt(task.answer), why)
        for index, task in enumerate(lab.tasks)
        if (why := reason(index))
    ]
