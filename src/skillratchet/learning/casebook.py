"""Which tasks fail, and for what cause."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from skillratchet.core.text import as_text
from skillratchet.core.values import Case, Diagnosis
from skillratchet.learning.lab import Cause, Lab
from skillratchet.learning.teaching import Teaching

UNEXPLAINED, ASSORTED = "unexplained", "assorted"
BATCH, BATCHES_AT_ONCE, MOST_A_ROUND = 8, 4, 160
_MOST_CAUSES = 12  # for one task
_NEARBY = 2
_WORTH = {"defect": 1.0, "lapse": 0.5, "unfixable": 0.0}


class Casebook:
    """A task that the best edit for its cause leaves failing is diagnosed again.

    It then joins a further cause, so a teacher that gives unlike failures one name still gets an
    edit kept for each.
    """

    def __init__(self, lab: Lab, teaching: Teaching) -> None:
        self._lab, self._teaching = lab, teaching
        self.members: dict[Cause, list[int]] = defaultdict(list)
        self.causes_of: dict[int, list[Cause]] = defaultdict(list)
        self.diagnosis: dict[int, Diagnosis] = {}

    def worth(self, task: int) -> float:
        return _WORTH[self.diagnosis[task].tier]

    def has_siblings(self, cause: Cause) -> bool:
        return len({self._lab.group[task] for task in self.members[cause] if self.worth(task)}) > 1

    def case(self, task: int) -> Case:
        """A failure with its diagnosis, and successes that show what must keep working."""
        lab = self._lab
        case = replace(lab.case(task, lab.last_failure[task]), diagnosis=self.diagnosis.get(task))
        words = set(case.task.input.casefold().split())

        def closeness(other: int) -> tuple[bool, bool, float]:
            near = lab.tasks[other]
            theirs = set(near.input[:2000].casefold().split())
            overlap = len(words & theirs) / (len(words | theirs) or 1)
            return as_text(near.answer) == case.output, near.category == case.task.category, overlap

        passing = [other for other in lab.last_success if other not in self.diagnosis][-300:]
        nearest = sorted(passing, key=closeness, reverse=True)[:_NEARBY]
        return replace(case, nearby=tuple(lab.case(t, lab.last_success[t]) for t in nearest))

    async def diagnose(self, leaders: Mapping[Cause, int], most: int, at_least: int = 1) -> None:
        """Diagnose the failures that are due."""
        lab = self._lab
        due = [task for task in lab.last_failure if self._is_due(task, leaders)]
        due = due[: min(MOST_A_ROUND, most * BATCH)] if len(due) >= at_least else []
        batches = [due[start : start + BATCH] for start in range(0, len(due), BATCH)]
        skill = lab.skill(lab.fitting(leaders.values()))
        while batches and self._teaching.affordable:
            # The first goes alone, so that the others can use the names that it coins.
            size = BATCHES_AT_ONCE if self.members else 1
            wave, batches = batches[:size], batches[size:]
            cases = [[lab.case(task, lab.last_failure[task]) for task in batch] for batch in wave]
            replies = await self._teaching.diagnose(skill, cases, self._names())
            for batch, found in zip(wave, replies, strict=True):
                unexplained = [Diagnosis(UNEXPLAINED)] * len(batch)
                for task, diagnosis in zip(batch, found or unexplained, strict=True):
                    self.diagnosis[task] = diagnosis
                    self._file(task, " ".join(diagnosis.cause.casefold().split()) or UNEXPLAINED)

    def pool_loners(self) -> int:
        """Make siblings of failures whose causes never recur. Returns their number."""
        loners = [
            task
            for task, causes in self.causes_of.items()
            if causes and causes[-1][0] != ASSORTED and not self.has_siblings(causes[-1])
        ]
        for task in loners:
            self._file(task, ASSORTED)
        return len(loners)

    def _file(self, task: int, name: str) -> None:
        cause = name, sum(earlier == name for earlier, _ in self.causes_of[task])
        self.causes_of[task].append(cause)
        self.members[cause].append(task)

    def _names(self) -> list[str]:
        commonest = sorted(self.members, key=lambda cause: -len(self.members[cause]))
        names = dict.fromkeys(name for name, _ in commonest)
        return [name for name in names if name not in (UNEXPLAINED, ASSORTED)]

    def _is_due(self, task: int, leaders: Mapping[Cause, int]) -> bool:
        history, causes = self._lab.history[task], self.causes_of[task]
        if not causes:
            return 3 * sum(result.score < 1 for result in history) > len(history)
        if len(causes) >= _MOST_CAUSES or causes[-1] not in leaders or not self.worth(task):
            return False
        scores = [result.score for result in history if leaders[causes[-1]] in result.on]
        return len(scores) >= (1 if self._lab.steady else 2) and max(scores) < 1
