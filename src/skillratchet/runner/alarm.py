"""Noticing early that a run measures nothing: the agent is broken, or the scorer is wrong."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain

from skillratchet.core.errors import UserError
from skillratchet.core.text import as_text, excerpt, keep_ends
from skillratchet.core.values import Answer, Rollout, Task
from skillratchet.runner.account import Role
from skillratchet.runner.rollouts import score_key

WINDOW, FEWEST = 20, 5
NEARLY_ALL = 0.9
_SKILLS_TO_TELL = 8
_FREE_TEXT_WORDS = 8
_BROKEN = re.compile(
    r"No such file|No module named|command not found|file or directory not found|usage:"
)


@dataclass(frozen=True)
class Seen:
    key: str
    task: Task
    rollout: Rollout
    skill: str

    @property
    def crashed(self) -> bool:
        return self.rollout.failure in ("crash", "timeout")


class Alarm:
    """Judges rollouts in the order of their starts, since crashes finish first."""

    def __init__(self, exact_match: bool, withdraw: Callable[[str, Role], None]) -> None:
        self._exact_match, self._withdraw = exact_match, withdraw
        self._windows: list[list[Seen]] = []
        self._started = 0
        self._crash_prone: set[str] = set()
        self._rung: UserError | None = None
        self._scorer_broke = False
        self.whole = ""  # in an audit, the skill with no block left out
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
            self._withdraw(seen.key, "rollout")
        elif self._scorer_broke:
            self._withdraw(score_key(seen.key), "score")
        self._windows[window].append(seen)
        self._judge(window, WINDOW)

    def end_of_batch(self) -> None:
        """A run with few tasks never fills a window."""
        if len(self._windows) == 1 and len(self._windows[0]) == self._started >= FEWEST:
            self._judge(0, self._started)

    def _judge(self, window: int, size: int) -> None:
        seen = self._windows[window]
        if self._rung is None:
            self._check_crashes(window, size)
            if window == 0 and len(seen) == size and not any(each.rollout.score for each in seen):
                self._check_scorer(seen)
                self._check_free_text(seen)

    def _check_crashes(self, window: int, size: int) -> None:
        crashes = [each for each in self._windows[window] if each.crashed]
        if len(crashes) < NEARLY_ALL * size:
            return
        first = window
        while (
            self.whole
            and first
            and sum(e.crashed for e in self._windows[first - 1]) >= len(crashes) / 2
        ):
            first -= 1
        streak = {e.skill for each in self._windows[first : window + 1] for e in each if e.crashed}
        if self.whole and self.whole not in streak and len(streak) < _SKILLS_TO_TELL:
            return  # a block that the agent cannot do without, such as an output format
        # What broke may lie outside the agent's source, so these zeros must not be kept.
        for each in chain.from_iterable(self._windows[max(first - 1, 0) :]):
            if each.crashed:
                self._withdraw(each.key, "rollout")
        problem = f"the agent crashed or timed out on {len(crashes)} of {size} tasks"
        self._ring(problem, crashes, "Mend it; those tasks will run again")

    def _check_scorer(self, failed: Sequence[Seen]) -> None:
        said = failed[0].rollout.feedback
        if not _BROKEN.search(said) or any(each.rollout.feedback != said for each in failed):
            return
        for each in chain.from_iterable(self._windows):
            self._withdraw(score_key(each.key), "score")
        self._scorer_broke = True
        error = excerpt(keep_ends(said, 80), 600)
        self._ring(f"the scorer failed {len(failed)} tasks with one error: {error}", [], "Mend it")

    def _check_free_text(self, failed: Sequence[Seen]) -> None:
        prose = [each for each in failed if self._exact_match and _is_free_text(each)]
        # One stock reply to everything, such as a refusal, is something that a skill can mend.
        replies = {each.rollout.output for each in prose if not _is_long(each.task.answer)}
        if len(prose) >= 0.7 * len(failed) and len(replies) != 1:
            problem = f"exact match passed none of {len(failed)} tasks, and is scoring free text"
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
