"""Which edits are in, open or out, on the evidence so far. None is in or out for good."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from skillratchet.core.text import count_tokens
from skillratchet.learning.effects import Effects
from skillratchet.learning.lab import Cause, Lab

SURELY_OUT, WORTH_KEEPING, SURELY_IN = -0.5, 0.1, 2.5  # in standard errors


@dataclass(frozen=True)
class Standings:
    """`leaders` has the best edit of each cause, strongest first: together, the candidate."""

    leaders: dict[Cause, int] = field(default_factory=dict)
    open: list[int] = field(default_factory=list)

    def without(self, cause: Cause) -> list[int]:
        return [edit for each, edit in self.leaders.items() if each != cause]


def standings(lab: Lab, effects: Effects) -> Standings:
    leaders, crowded = _leaders(lab, effects, [1] * len(effects.edits))
    if crowded:  # the size limit binds, so an edit must earn its tokens
        sizes = [max(count_tokens(lab.proposals[edit].splice.text), 1) for edit in effects.edits]
        leaders, _ = _leaders(lab, effects, sizes)
    table = Standings(leaders)
    for cause in dict.fromkeys(lab.proposals[edit].cause for edit in effects.edits):
        gain, error = effects.gains(table.without(cause))
        leader = effects.column[leaders[cause]] if cause in leaders else None
        for column, edit in enumerate(effects.edits):
            if lab.proposals[edit].cause != cause:
                continue
            z = gain[column] / error[column]
            if leader not in (None, column):  # a rival has to beat the leader
                z = (gain[column] - gain[leader]) / math.hypot(error[column], error[leader])
            if SURELY_OUT < z <= SURELY_IN:
                table.open.append(edit)
    return table


def _leaders(lab: Lab, effects: Effects, costs: Sequence[int]) -> tuple[dict[Cause, int], bool]:
    """Take edits one by one, each judged on top of those taken, so no gain is counted twice."""
    leaders: dict[Cause, int] = {}
    no_room: set[int] = set()
    while True:
        gain, error = effects.gains(list(leaders.values()))
        worthy = {
            edit: gain[column] / costs[column]
            for edit, column in effects.column.items()
            if gain[column] > WORTH_KEEPING * error[column]
            if lab.proposals[edit].cause not in leaders and edit not in no_room
        }
        if not worthy:
            return leaders, bool(no_room)
        best = max(worthy, key=worthy.__getitem__)
        if best in lab.fitting([*leaders.values(), best]):
            leaders[lab.proposals[best].cause] = best
        else:
            no_room.add(best)
