"""Which tasks fail, and for what cause."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache
from heapq import nlargest

from skillratchet.core.teaching import Case, Diagnosis
from skillratchet.core.text import as_text
from skillratchet.learning.lab import Cause, Lab
from skillratchet.learning.teaching import Teaching
from skillratchet.skills.layout import blamed_file, file_for

UNEXPLAINED, ASSORTED = "unexplained", "assorted"
BATCH, BATCHES_AT_ONCE, MOST_A_ROUND = 8, 4, 160
_MOST_CAUSES = 12  # for one task
_NEARBY, _COMPARED = 2, 200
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
        self._reopened: set[int] = set()
        self._nearest: dict[tuple[int, str], list[int]] = {}
        self._looks = cache(self._words_and_answer)

    def worth(self, task: int) -> float:
        return _WORTH[self.diagnosis[task].tier]

    def has_siblings(self, cause: Cause) -> bool:
        return len({self._lab.group[task] for task in self.members[cause] if self.worth(task)}) > 1

    def case(self, task: int) -> Case:
        """A failure with its diagnosis, and successes that show what must keep working."""
        lab = self._lab
        case = replace(lab.case(task, lab.last_failure[task]), diagnosis=self.diagnosis.get(task))
        words, _ = self._looks(task)

        def closeness(other: int) -> tuple[bool, bool, float]:
            theirs, answer = self._looks(other)
            shared = len(words & theirs)
            alike = lab.tasks[other].category == case.task.category
            return answer == case.output, alike, shared / (len(words) + len(theirs) - shared or 1)

        passing = [other for other in lab.last_success if other not in self.diagnosis][-_COMPARED:]
        nearest = self._nearest.get((task, case.output)) or nlargest(_NEARBY, passing, closeness)
        self._nearest[task, case.output] = nearest
        return replace(case, nearby=tuple(lab.case(t, lab.last_success[t]) for t in nearest))

    def reopen(self, tasks: Iterable[int]) -> None:
        """These have just failed under the best skill so far, whatever they did before."""
        self._reopened = set(tasks)

    async def diagnose(self, leaders: Mapping[Cause, int], most: int, at_least: int = 1) -> bool:
        """Diagnose the failures that are due. False if there were none."""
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
                    name = " ".join(diagnosis.cause.casefold().split()) or UNEXPLAINED
                    self.file(task, diagnosis, self._next_cause(task, diagnosis, name))
        return bool(due)

    def pool_loners(self) -> int:
        """Make siblings of failures whose causes never recur. Returns their number."""
        loners = [
            task
            for task, causes in self.causes_of.items()
            if causes and causes[-1].name != ASSORTED and not self.has_siblings(causes[-1])
        ]
        for task in loners:
            diagnosis = self.diagnosis[task]
            self.members[self.causes_of[task].pop()].remove(task)
            self.file(task, diagnosis, self._next_cause(task, diagnosis, ASSORTED))
        return len(loners)

    def file(self, task: int, diagnosis: Diagnosis, cause: Cause) -> None:
        self.diagnosis[task] = diagnosis
        self._reopened.discard(task)
        self.causes_of[task].append(cause)
        self.members[cause].append(task)

    def _next_cause(self, task: int, diagnosis: Diagnosis, name: str) -> Cause:
        lab = self._lab
        named = diagnosis.file or blamed_file(lab.last_failure[task].trace)
        file = file_for(lab.base, lab.tasks[task], named)
        return Cause(name, file, sum(each[:2] == (name, file) for each in self.causes_of[task]))

    def _words_and_answer(self, index: int) -> tuple[set[str], str]:
        task = self._lab.tasks[index]
        return set(task.input[:2000].casefold().split()), as_text(task.answer)

    def _names(self) -> list[str]:
        commonest = sorted(self.members, key=lambda cause: -len(self.members[cause]))
        names = dict.fromkeys(cause.name for cause in commonest if self.members[cause])
        return [name for name in names if name not in (UNEXPLAINED, ASSORTED)]

    def _is_due(self, task: int, leaders: Mapping[Cause, int]) -> bool:
        history, causes = self._lab.history[task], self.causes_of[task]
        if not causes:
            often = 3 * sum(result.score < 1 for result in history) > len(history)
            return often or task in self._reopened
        if len(causes) >= _MOST_CAUSES or causes[-1] not in leaders or not self.worth(task):
            return False
        scores = [result.score for result in history if leaders[causes[-1]] in result.on]
        repeated = len(scores) >= (1 if self._lab.steady else 2) and max(scores) < 1
        return repeated or task in self._reopened
