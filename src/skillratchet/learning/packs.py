"""Choosing the causes to work on, and the failures that the teacher is shown."""

from collections import Counter
from dataclasses import dataclass

from skillratchet.learning.casebook import Casebook
from skillratchet.learning.effects import Effects
from skillratchet.learning.lab import Cause, Lab, On
from skillratchet.learning.standings import Standings

PACK_SIZE, PACKS_A_CAUSE = 4, 12
PACK_CALLS = 12  # to write and screen a pack's edits, for each one that is of use
STALENESS = 0.05  # each pack for a cause is this much likelier to repeat the ones before it
NEAR_THE_BEST = 0.25  # a cause that is worth less of the best one waits for a later round
PACKS_BEFORE_TOGETHER, SURELY_LIFTS, LARGE = 2, 0.85, 0.5


@dataclass
class Pack:
    """`context` is what else the skill has while this cause is worked on, strongest first."""

    cause: Cause
    context: list[int]
    on: On
    shown: list[int]
    together: bool  # its edits are also tried as one


class Packs:
    def __init__(self, lab: Lab, casebook: Casebook, effects: Effects) -> None:
        self._lab, self._casebook, self._effects = lab, casebook, effects
        self._made: Counter[Cause] = Counter()
        self._shown: Counter[int] = Counter()
        self.hopeful = False  # then an edit is valued as if it did no harm elsewhere

    def choose(
        self,
        table: Standings,
        count: int,
        least_worth: float,
        teacher_price: float,
        busy: set[Cause],
    ) -> list[Pack]:
        """At most one pack for each cause. `teacher_price` is that of a call, in rollouts."""
        book = self._casebook
        gains = zip(
            self._effects.seen.causes, table.new_edit_gain(self.hopeful).tolist(), strict=True
        )
        worth = {
            cause: gain / (PACK_CALLS + teacher_price) / (1 + STALENESS * self._made[cause])
            for cause, gain in gains
            if self._made[cause] < min(PACKS_A_CAUSE, 2 * len(book.members[cause]))
            if cause not in busy and book.has_siblings(cause)
        }
        bar = max(least_worth, NEAR_THE_BEST * max(worth.values(), default=0))
        best = sorted((c for c in worth if worth[c] > bar), key=worth.__getitem__, reverse=True)
        return [self._pack(cause, table.without(cause)) for cause in best[:count]]

    def still_failing(self, pack: Pack) -> bool:
        """The teacher is shown only failures under the skill that it sees."""
        pack.shown = [t for t in pack.shown if min(self._lab.scores(t, pack.on), default=1) < 1]
        return bool(pack.shown)

    def note_barren(self, pack: Pack) -> None:
        """The teacher has little more to say on this cause."""
        self._made[pack.cause] += PACKS_A_CAUSE // 3

    def _pack(self, cause: Cause, context: list[int]) -> Pack:
        together = self._made[cause] >= PACKS_BEFORE_TOGETHER and self._resists(cause)
        self._made[cause] += 1
        return Pack(cause, context, self._lab.fitting(context), self._draw(cause), together)

    def _resists(self, cause: Cause) -> bool:
        """A large cause that no single edit has lifted may need several at once."""
        effects, members = self._effects, self._casebook.members
        its = effects.seen.edit_cause == effects.seen.causes.index(cause)
        is_large = len(members[cause]) >= LARGE * max(map(len, members.values()))
        return is_large and not (1 - effects.beliefs.lift[its, 0] > SURELY_LIFTS).any()

    def _draw(self, cause: Cause) -> list[int]:
        """At most half of the cause's groups are shown; the rest are needed as siblings."""
        lab, effects, seen = self._lab, self._effects, self._effects.seen
        units = (seen.unit_cause == seen.causes.index(cause)) & (seen.unit_worth > 0)
        kin = seen.tasks[seen.unit_task[units]].tolist()
        hopes = effects.rise[units] @ effects.mending.lifts
        weights = (hopes / [1 + self._shown[task] for task in kin]) ** 2
        one_a_group: dict[str, int] = {}
        for task in lab.draw(kin, weights, len(kin)):
            one_a_group.setdefault(lab.group[task], task)
        shown = list(one_a_group.values())[: min(PACK_SIZE, len(one_a_group) // 2)]
        self._shown.update(shown)
        return shown
