"""Noticing early that a run measures nothing: the agent is broken, or the scorer is wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from skillratchet.core.errors import UserError
from skillratchet.core.text import as_text, excerpt
from skillratchet.core.values import Answer, Rollout, Task

WINDOW, FEWEST = 20, 5
NEARLY_ALL = 0.9
_FREE_TEXT_WORDS = 8


@dataclass(frozen=True)
class Seen:
    key: str
    task: Task
    rollout: Rollout

    @property
    def crashed(self) -> bool:
        return self.rollout.failure in ("crash", "timeout")


class Alarm:
    """Judges rollouts in the order of their starts, since crashes finish first."""

    def __init__(self, exact_match: bool, withdraw: Callable[[str], None]) -> None:
        self._exact_match, self._withdraw = exact_match, withdraw
        self._windows: list[list[Seen]] = []
        self._started = 0
        self._crash_prone: set[str] = set()
        self._rung: UserError | None = None
        self.sealed = False  # set while the tasks are not for the user's eyes

    def enter(self, task: Task) -> int | None:
        """A new rollout's window. The ladder reruns failing tasks on purpose: those have none."""
        if task.id in self._crash_prone:
            return None
        window = self._started // WINDOW
        self._started += 1
        self._windows += [[] for _ in range(window + 1 - len(self._windows))]
        return window

    def see(self, window: int | None, seen: Seen) -> None:
        if seen.crashed:
            self._crash_prone.add(seen.task.id)
        elif seen.rollout.score:
            self._exact_match = False  # it can be passed
        if window is None:
            return
        if self._rung and seen.crashed:
            self._withdraw(seen.key)
        self._windows[window].append(seen)
        self._judge(window, WINDOW)

    def end_of_batch(self) -> None:
        """A run with few tasks never fills a window."""
        if len(self._windows) == 1 and len(self._windows[0]) == self._started >= FEWEST:
            self._judge(0, self._started)

    def _judge(self, window: int, size: int) -> None:
        if self._rung:
            return
        seen = self._windows[window]
        crashes = [each for each in seen if each.crashed]
        prose = [each for each in seen if self._exact_match and _is_free_text(each)]
        if len(crashes) >= NEARLY_ALL * size:
            # What broke may lie outside the agent's source, so these zeros must not be kept.
            for each in (each for later in self._windows[max(window - 1, 0) :] for each in later):
                if each.crashed:
                    self._withdraw(each.key)
            problem = f"the agent crashed or timed out on {len(crashes)} of {size} tasks"
            self._ring(problem, crashes, "Mend it; those tasks will run again")
        # One stock reply to everything, such as a refusal, is something that a skill can mend.
        varied = {each.rollout.output for each in prose if not _is_long(each.task.answer)}
        if window == 0 and len(seen) == size and len(prose) >= 0.7 * size and len(varied) != 1:
            problem = f"exact match passed none of {size} tasks, and is scoring free text"
            advice = "Choose a scorer such as contains, numeric or a judge, or list the options"
            self._ring(problem, prose, advice)

    def _ring(self, problem: str, sample: Sequence[Seen], advice: str) -> None:
        lines = [f"Stopped early: {problem}. {advice}. To go on as it is, pass --keep-going."]
        for each in sample[:3]:
            lines.append(f"  {each.task.origin}" if not self.sealed else "  a held-out task")
            if each.crashed:
                lines.append(f"    {excerpt(each.rollout.feedback, 300)}")
            elif not self.sealed:
                lines.append(f"    expected: {excerpt(each.task.answer, 160)}")
                lines.append(f"    got:      {excerpt(each.rollout.output, 160)}")
        self._rung = UserError("\n".join(lines))
        raise self._rung


def _is_free_text(seen: Seen) -> bool:
    if seen.task.options or seen.crashed:
        return False
    output, answer = seen.rollout.output, seen.task.answer
    return _is_long(answer) or len(output.split()) >= len(as_text(answer).split()) + 3


def _is_long(answer: Answer | None) -> bool:
    return len(as_text(answer).split()) >= _FREE_TEXT_WORDS
