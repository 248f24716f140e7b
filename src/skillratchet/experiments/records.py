"""What an experiment writes to its journal, from which alone the verdict is made."""

from dataclasses import dataclass

from pydantic import TypeAdapter

from skillratchet.experiments.config import Hypotheses
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.runs import RunRecord, all_runs

COMMAND = "experiment"
ARMS = ("control", "treatment")


@dataclass(frozen=True)
class Registered:
    """What was frozen. `targets` has each family's agent, and `fixtures` each one's role."""

    freeze: str
    design: str
    calibration: bool
    repeats: int
    targets: dict[str, str]
    fixtures: dict[str, str]
    hypotheses: Hypotheses


@dataclass(frozen=True)
class Oracle:
    """`decides` is false where failing is only an outcome. `part` is a stage or an arm."""

    pair: str
    name: str
    part: str
    passed: bool
    evidence: str
    decides: bool = True
    tag: str = "[measured]"


@dataclass(frozen=True)
class Opinion:
    pair: str
    grade: float
    reason: str
    tag: str = "[soft]"


@dataclass(frozen=True)
class Arm:
    """`lesson` is the status in which it left the lesson, and `read` whether it read its input."""

    passed: bool
    regression: bool
    failure: str
    read: bool
    version: str
    lesson: str = ""
    lesson_unchanged: bool = True


@dataclass(frozen=True)
class Pair:
    id: str
    family: str
    fixture: str
    control: Arm
    treatment: Arm
    lesson: str = ""

    @property
    def difference(self) -> int:
        return self.treatment.passed - self.control.passed


@dataclass(frozen=True)
class Earlier:
    """Another freeze or a calibration of the same folder, and how far it got."""

    output: str
    verdict: str
    pairs: int = 0
    delta: float | None = None


def stored[T](journal: Journal, run: int, kind: type[T]) -> list[T]:
    bodies = [record.body for record in journal.records(kind.__name__.lower(), run=run)]
    return TypeAdapter(list[kind]).validate_python(bodies)  # type: ignore[valid-type]


def last_run(journal: Journal) -> RunRecord | None:
    return next((run for run in reversed(all_runs(journal)) if run.command == COMMAND), None)


def has_calls(journal: Journal) -> bool:
    return any(record.body["role"] == "rollout" for record in journal.records("start"))
