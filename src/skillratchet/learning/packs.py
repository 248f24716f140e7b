"""Choosing the failures that the teacher is shown, and turning its edits into proposals."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from skillratchet.core.values import Edit
from skillratchet.learning.casebook import Casebook
from skillratchet.learning.effects import Effects, Floats, logistic
from skillratchet.learning.lab import Cause, Lab, On, Proposal
from skillratchet.learning.standings import Standings
from skillratchet.skills.edits import EditRefused, place, same_text

PACK_SIZE, EDITS_A_PACK, PACKS_A_CAUSE = 4, 6, 8
_TRIES_AN_EDIT = 3
_QUOTE = 20  # characters; a shorter input turns up in rules by chance


@dataclass
class Pack:
    """`context` is what else the skill has while this cause is worked on, strongest first."""

    cause: Cause
    context: list[int]
    on: On
    shown: list[int]
    shortfall: Floats  # each task's expected distance from a full score, in that context


class Packs:
    def __init__(self, lab: Lab, casebook: Casebook, effects: Effects) -> None:
        self._lab, self._casebook, self._effects = lab, casebook, effects
        self._made: Counter[Cause] = Counter()
        self._shown: Counter[int] = Counter()
        self.refused: Counter[str] = Counter()

    def choose(self, table: Standings, count: int) -> list[Pack]:
        """Packs for the causes with the most to gain and the least work done."""
        lab, book = self._lab, self._casebook
        causes = [cause for cause in book.members if book.has_siblings(cause)]
        shortfall = {c: logistic(-self._effects.log_odds(table.without(c))) for c in causes}
        mass = {c: sum(shortfall[c][t] * book.worth(t) for t in book.members[c]) for c in causes}
        served = Counter(
            lab.proposals[edit].cause for edit in {*table.leaders.values(), *table.open}
        )
        packs: list[Pack] = []
        while len(packs) < count:
            left = [c for c in causes if self._made[c] < min(PACKS_A_CAUSE, len(book.members[c]))]
            if not left:
                break
            cause = max(
                left, key=lambda c: mass[c] ** 2 / (1 + served[c]) / (4 + self._made[c]) / 4 ** c[1]
            )
            self._made[cause] += 1
            served[cause] += 1
            context = table.without(cause)
            shown = self._draw(cause, shortfall[cause])
            packs.append(Pack(cause, context, lab.fitting(context), shown, shortfall[cause]))
        return packs

    def admit(self, pack: Pack, edits: Sequence[Edit]) -> list[tuple[int, list[int]]]:
        """Each new proposal, with the cases that it may have been written for."""
        lab, admitted = self._lab, list[tuple[int, list[int]]]()
        for position, written in enumerate(edits):
            sources = [task for task in pack.shown if lab.tasks[task].id == written.source]
            if not sources:
                sources = [pack.shown[position]] if len(edits) == len(pack.shown) else pack.shown
            try:
                edit = self._on_base(written, pack.on)
                splice = place(lab.base, edit)
            except EditRefused as reason:
                self.refused[str(reason)] += 1
                continue
            if len(admitted) == EDITS_A_PACK or self._is_known(edit, pack, sources):
                continue
            inputs = (task.input.strip()[:200] for task in lab.tasks)
            quoted = [
                t for t, text in enumerate(inputs) if len(text) >= _QUOTE and text in edit.text
            ]
            lab.proposals.append(Proposal(edit, splice, pack.cause, frozenset([*sources, *quoted])))
            if lab.fitting([len(lab.proposals) - 1]):
                admitted.append((len(lab.proposals) - 1, sources))
            else:
                lab.proposals[-1].rung = 0
                self.refused["it would pass the size limit"] += 1
        if not admitted:  # the teacher has little more to say on this cause
            self._made[pack.cause] += PACKS_A_CAUSE // 3
        return admitted

    def _draw(self, cause: Cause, shortfall: Floats) -> list[int]:
        """At most half of the cause's groups are shown; the rest are needed as siblings."""
        lab, book = self._lab, self._casebook
        kin = [task for task in book.members[cause] if book.worth(task)]
        weights = [(shortfall[t] * book.worth(t) / (1 + self._shown[t])) ** 2 for t in kin]
        one_a_group: dict[str, int] = {}
        for task in lab.draw(kin, weights, len(kin)):
            one_a_group.setdefault(lab.group[task], task)
        shown = list(one_a_group.values())[: min(PACK_SIZE, len(one_a_group) // 2)]
        self._shown.update(shown)
        return shown

    def _on_base(self, edit: Edit, on: On) -> Edit:
        """The teacher saw earlier edits as part of the skill, and may have named one."""
        for earlier in (self._lab.proposals[index].edit for index in on):
            if edit.target and earlier.text and same_text(edit.target, earlier.text):
                if edit.kind == "delete":
                    raise EditRefused("it deletes an edit that is still on trial")
                if edit.kind == "add":
                    return replace(edit, target=earlier.target, file=earlier.file)
                return replace(earlier, text=edit.text, source=edit.source)
        return edit

    def _is_known(self, edit: Edit, pack: Pack, sources: list[int]) -> bool:
        """An edit that failed a low rung gets another chance, but only on other cases."""
        proposals = enumerate(self._lab.proposals)
        twins = [(index, each) for index, each in proposals if each.edit == edit]
        if sum(twin.cause == pack.cause for _, twin in twins) >= _TRIES_AN_EDIT:
            return True
        return any(
            index in pack.context
            or (twin.cause == pack.cause and (twin.rung >= 3 or twin.taught >= set(sources)))
            for index, twin in twins
        )
