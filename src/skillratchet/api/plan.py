"""What a command will do and cost, said before it spends."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from skillratchet.api.project import Project
from skillratchet.core.text import count_tokens
from skillratchet.core.values import Task

_REPLY_TOKENS, TEACHER_TOKENS = 200, (3000, 1000)
_STEPS_WITH_TOOLS = 3
TEACHER_SHARE = 0.03  # of a search's calls


@dataclass(frozen=True)
class Plan:
    """`calls` is the most that will be made. `usd` is an estimate, or None if none can be made."""

    command: str
    calls: int
    usd: float | None
    usd_cap: float | None
    pools: dict[str, int] = field(default_factory=dict)
    look_calls: int | None = None  # the most for a look, if no search comes before it
    detectable_gain: float | None = None
    notes: list[str] = field(default_factory=list)


def usd_a_call(project: Project, tasks: Sequence[Task], teacher_share: float = 0.0) -> float | None:
    """From the prompts' sizes, and typical sizes for what is not yet written."""
    if project.agent.usd is None:
        return None
    sample = tasks[:: len(tasks) // 200 + 1]
    asked = int(fmean(count_tokens(" ".join([task.input, *task.options])) for task in sample))
    steps = _STEPS_WITH_TOOLS if project.settings.tools else 1
    prompt = asked + count_tokens(project.skill.text)
    own = getattr(project.agent, "typical_usd", None) or project.agent.usd
    usd = own + steps * sum(m.price(prompt, _REPLY_TOKENS) for m in project.agent.models)
    usd += sum(m.price(asked + 2 * _REPLY_TOKENS, _REPLY_TOKENS) for m in project.scorer.models)
    teachers = project.teacher.models if project.teacher else ()
    return usd + teacher_share * sum(model.price(*TEACHER_TOKENS) for model in teachers)


def calls_paid_for(project: Project, calls: int, each: float | None) -> int:
    return int(min(calls, project.usd / each)) if each and project.usd else calls


def finished_plan(project: Project, command: str, notes: list[str]) -> Plan:
    return Plan(command, 0, 0.0, project.usd, notes=notes)


def make_plan(
    project: Project, command: str, calls: int, each: float | None, notes: Sequence[str] = ()
) -> Plan:
    usd = None if each is None else calls * each
    return Plan(command, calls, usd, project.usd, notes=[*project.notes, *notes])
