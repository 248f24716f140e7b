"""At which stage the video agent failed, told from its trace and the tree."""

from collections.abc import Callable
from dataclasses import replace

from skillratchet.core.protocols import Meter, Teacher
from skillratchet.core.teaching import Case, Diagnosis, Edit
from skillratchet.core.text import as_text, column_key
from skillratchet.core.values import Skill, Task
from skillratchet.tasks.choices import read_choice
from skillratchet.tasks.options import split_list
from skillratchet.video.agent import seen_in
from skillratchet.video.search import Finder
from skillratchet.video.tree import Tree
from skillratchet.video.words import stems_of

NOT_FOUND, MISREAD = "never found the evidence", "misread the evidence"
BAD_REASONING, NOT_INDEXED = "reasoned badly from the evidence", "the index lacks the evidence"
_SHOWN = 3


class VideoTeacher:
    """Each cause opens with its stage. With `stages_only`, the teacher just writes the edits."""

    def __init__(self, teacher: Teacher, finder_for: Callable[[str], Finder], stages_only: bool):
        self._teacher, self._finder_for, self._stages_only = teacher, finder_for, stages_only
        self.name, self.identity, self.models = teacher.name, teacher.identity, teacher.models

    async def diagnose(
        self, skill: Skill, cases: list[Case], causes: list[str], meter: Meter
    ) -> list[Diagnosis]:
        stages = [self._stage(case) for case in cases]
        if self._stages_only:
            return stages
        told = [
            replace(case, feedback=f"Stage: {stage.cause}. {stage.note} {case.feedback}")
            for case, stage in zip(cases, stages, strict=True)
        ]
        known = list(dict.fromkeys(cause.partition(": ")[2] or cause for cause in causes))
        found = await self._teacher.diagnose(skill, told, known, meter)
        return [
            replace(own, cause=f"{stage.cause}: {own.cause}") if own.cause else stage
            for stage, own in zip(stages, found, strict=False)
        ]

    async def propose(self, skill: Skill, cases: list[Case], meter: Meter) -> list[Edit]:
        return await self._teacher.propose(skill, cases, meter)

    def _stage(self, case: Case) -> Diagnosis:
        return stage_of(case, self._finder_for(case.task.media[0]).tree)


def stage_of(case: Case, tree: Tree) -> Diagnosis:
    """The evidence is in the task's `source_nodes`, or else wherever the answer's own words are."""
    seen, times = seen_in(case.trace)
    looked = {tree.event_at(time).id for time in times}
    sources, telling = _source_events(case.task, tree), _telling_words(case.task)
    stating = [
        each
        for each in tree.passages
        if (not sources or each.node in sources)
        and 2 * len(telling & stems_of(each.text)) > len(telling)
    ]
    note = " ".join(["The evidence:", *map(str, stating[:_SHOWN])]) if stating else ""
    if len(sources) > 1:
        missed = sources - seen
        note = f"It did not see {', '.join(sorted(missed))}." if missed else "It saw all of it."
        return Diagnosis(NOT_FOUND if missed else BAD_REASONING, note=note)
    if stating:
        return Diagnosis(MISREAD if seen & {p.node for p in stating} else NOT_FOUND, note=note)
    if not telling:
        return Diagnosis(NOT_FOUND if sources - seen else BAD_REASONING)
    if sources & looked:
        return Diagnosis(NOT_INDEXED, "unfixable", "It also looked at the right frames.")
    return Diagnosis(
        NOT_INDEXED, note="No passage states the answer. Looking at frames may show it."
    )


def _source_events(task: Task, tree: Tree) -> set[str]:
    cells = {column_key(name): cell for name, cell in task.metadata.items()}
    nodes = filter(None, map(tree.nodes.get, split_list(cells.get("source_nodes"))))
    return {tree.event_at(node.start).id for node in nodes}


def _telling_words(task: Task) -> set[str]:
    """Those of the right answer that neither the question nor a wrong option has."""
    answer = as_text(task.answer)
    chosen = read_choice(answer, task.options) if task.options else None
    wrong = [option for n, option in enumerate(task.options) if n != chosen]
    right = answer if chosen is None else task.options[chosen]
    return stems_of(right) - stems_of(" ".join([task.input, *wrong]))
