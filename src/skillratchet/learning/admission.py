"""Turning the teacher's edits into proposals, and telling it which not to write again."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from skillratchet.core.teaching import Edit, Rejected
from skillratchet.core.values import Task
from skillratchet.learning.lab import Lab, Proposal
from skillratchet.learning.packs import Pack
from skillratchet.learning.standings import Standings
from skillratchet.skills.blocks import read_blocks
from skillratchet.skills.edits import EditRefused, place, same_text

EDITS_A_PACK = 6
_TRIES_AN_EDIT, _TOLD = 3, 8
_RETIRED = "it is a lesson that was retired"
_QUOTE = 20  # characters; a shorter input turns up in rules by chance
Admitted = list[tuple[int, list[int]]]  # each proposal, and the cases that it may be written for


class Admission:
    def __init__(self, lab: Lab, retired: list[Rejected]) -> None:
        self._lab, self._retired = lab, retired
        self.refused: Counter[str] = Counter()

    def rejected(self, pack: Pack, table: Standings) -> tuple[Rejected, ...]:
        """The latest retired lessons, and the latest failed edits for this cause."""
        failed = [
            (each.edits[0], each.rejected or "it did more harm than good")
            for index, each in enumerate(self._lab.proposals)
            if each.cause.name == pack.cause.name and len(each.edits) == 1
            if each.rejected or (each.rung >= 3 and table.gain[index] < -table.error[index])
        ]
        return (*self._retired[-_TOLD:], *(Rejected(*each) for each in failed[-_TOLD:]))

    def reject_retired(self) -> None:
        """A proposal that an earlier run left open may have been retired since."""
        for proposal in self._lab.proposals:
            if any(map(self._is_retired, proposal.edits)):
                proposal.rejected = _RETIRED

    def admit(self, pack: Pack, edits: Sequence[Edit]) -> Admitted:
        lab, admitted = self._lab, Admitted()
        for position, written in enumerate(edits):
            sources = [task for task in pack.shown if lab.tasks[task].id == written.source]
            if not sources:
                sources = [pack.shown[position]] if len(edits) == len(pack.shown) else pack.shown
            try:
                edit = self._on_base(written, pack)
                if self._is_retired(edit):
                    raise EditRefused(_RETIRED)
                splice = place(lab.base, edit)
            except EditRefused as reason:
                self.refused[str(reason)] += 1
                continue
            if len(admitted) == EDITS_A_PACK or self._is_known(edit, pack, sources):
                if min(lab.twins[edit,], default=lab.inherited) < lab.inherited:
                    self.refused["an earlier run has tried it"] += 1
                continue
            quoted = [task for task in lab.last_failure if _quotes(edit, lab.tasks[task])]
            proposal = Proposal((edit,), (splice,), pack.cause, frozenset([*sources, *quoted]))
            if (index := lab.propose(proposal)) is None:
                self.refused["it would pass the size limit"] += 1
            else:
                admitted.append((index, sources))
        return admitted + (self._together(pack, admitted) if pack.together else [])

    def _is_retired(self, edit: Edit) -> bool:
        return any(_says_the_same(edit, each.edit) for each in self._retired)

    def _together(self, pack: Pack, admitted: Admitted) -> Admitted:
        lab = self._lab
        parts = [lab.proposals[index] for index in lab.fitting(index for index, _ in admitted)]
        edits, splices = [p.edits[0] for p in parts], [p.splices[0] for p in parts]
        taught = frozenset(task for part in parts for task in part.taught)
        whole = Proposal(tuple(edits), tuple(splices), pack.cause, taught)
        index = lab.propose(whole) if len(parts) > 1 else None
        return [] if index is None else [(index, pack.shown)]

    def _on_base(self, edit: Edit, pack: Pack) -> Edit:
        """The teacher saw earlier edits as part of the skill, and may have named one."""
        for earlier in (each for index in pack.on for each in self._lab.proposals[index].edits):
            if edit.target and earlier.text and same_text(edit.target, earlier.text):
                if edit.kind == "delete":
                    raise EditRefused("it deletes an edit that is still on trial")
                if edit.kind == "add":
                    return replace(edit, target=earlier.target, file=earlier.file)
                return replace(earlier, text=edit.text, source=edit.source)
        file = pack.cause.file
        blocks = read_blocks(file, self._lab.base.files[file]) if file and edit.target else ()
        fits = not edit.target or any(same_text(each.text, edit.target) for each in blocks)
        return replace(edit, file=file) if fits and not edit.file else edit

    def _is_known(self, edit: Edit, pack: Pack, sources: list[int]) -> bool:
        """An edit that failed a low rung gets another chance, but only on other cases."""
        twins = [(index, self._lab.proposals[index]) for index in self._lab.twins[edit,]]
        twins = [
            (index, twin) for index, twin in twins if twin.rung or index >= self._lab.inherited
        ]
        if sum(twin.cause == pack.cause for _, twin in twins) >= _TRIES_AN_EDIT:
            return True
        return any(
            index in pack.context
            or (twin.cause == pack.cause and (twin.rung >= 3 or twin.taught >= set(sources)))
            for index, twin in twins
        )


def _quotes(edit: Edit, task: Task) -> bool:
    opening = task.input[:200].strip()
    return len(opening) >= _QUOTE and opening in edit.text


def _says_the_same(edit: Edit, other: Edit) -> bool:
    texts = (each.text or each.target or "" for each in (edit, other))
    return (edit.kind == "delete") == (other.kind == "delete") and same_text(*texts)
