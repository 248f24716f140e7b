"""Rungs 1 and 2: an edit must mend its own case, and then a sibling that it was not shown."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from skillratchet.learning.casebook import Casebook
from skillratchet.learning.effects import Effects
from skillratchet.learning.lab import Lab, On
from skillratchet.learning.packs import Pack, Packs
from skillratchet.learning.teaching import Teaching

FIRST_SIBLINGS, SIBLINGS = 4, 6
_CLEAR_GAIN = 0.7  # summed over the siblings, above what they were expected to score


@dataclass(eq=False)
class Climber:
    index: int
    pack: Pack
    on: On  # the pack's context with this edit
    own_cases: list[int]
    siblings: list[int] = field(default_factory=list)
    scores: dict[int, float] = field(default_factory=dict)

    def lead(self) -> float:
        return sum(score - 1 + self.pack.shortfall[task] for task, score in self.scores.items())


class Screening:
    """Each step is one batch over all the packs, which keeps the runner full and replays alike."""

    def __init__(
        self, lab: Lab, teaching: Teaching, casebook: Casebook, effects: Effects, packs: Packs
    ) -> None:
        self._lab, self._teaching, self._casebook = lab, teaching, casebook
        self._effects, self._packs = effects, packs

    async def run(self, packs: Sequence[Pack]) -> int:
        """Returns how many new edits go on to the trial."""
        lab = self._lab
        packs = await self._with_repeating_failures(packs)
        shown = [[self._casebook.case(task) for task in pack.shown] for pack in packs]
        replies = await self._teaching.propose(
            [(lab.skill(pack.on), cases) for pack, cases in zip(packs, shown, strict=True)]
        )
        climbers = [
            Climber(index, pack, lab.fitting([index, *pack.context]), list(sources))
            for pack, edits in zip(packs, replies, strict=True)
            for index, sources in self._packs.admit(pack, edits)
        ]
        on_rung_2 = self._climb(await self._own_case(climbers))
        return len(self._climb(await self._siblings(on_rung_2)))

    def _climb(self, climbers: list[Climber]) -> list[Climber]:
        """Packs of one round can bring the same edit, and one copy is enough."""
        proposals, first = self._lab.proposals, dict[object, Climber]()
        for climber in climbers:
            first.setdefault((proposals[climber.index].edit, climber.pack.cause), climber)
            proposals[climber.index].rung *= climber in first.values()
        for climber in first.values():
            proposals[climber.index].rung += 1
        return list(first.values())

    async def _with_repeating_failures(self, packs: Sequence[Pack]) -> list[Pack]:
        lab = self._lab
        jobs = [(task, pack.on) for pack in packs for task in pack.shown]
        await lab.run([job for job in jobs if len(lab.scores(*job)) < 2])
        for pack in packs:
            pack.shown = [task for task in pack.shown if lab.scores(task, pack.on)[-1] < 1]
        return [pack for pack in packs if pack.shown]

    async def _own_case(self, climbers: list[Climber]) -> list[Climber]:
        """When the teacher does not say which case an edit is for, each is tried in turn."""
        lab, mended = self._lab, []
        while climbers:
            jobs = [(climber.own_cases.pop(0), climber.on) for climber in climbers]
            scores, untried = await lab.run(jobs), []
            for climber, (task, _), score in zip(climbers, jobs, scores, strict=True):
                if score > lab.scores(task, climber.pack.on)[-1]:
                    mended.append(climber)
                elif climber.own_cases:
                    untried.append(climber)
            climbers = untried
        return mended

    async def _siblings(self, climbers: list[Climber]) -> list[Climber]:
        for climber in climbers:
            climber.siblings = self._draw_siblings(climber)
        await self._try(climbers, slice(FIRST_SIBLINGS))
        climbers = [each for each in climbers if each.lead() > -0.3]
        await self._try(climbers, slice(FIRST_SIBLINGS, None))
        bar = _CLEAR_GAIN * self._effects.noise
        climbers = [c for c in climbers if c.lead() > bar * min(1, len(c.scores) / FIRST_SIBLINGS)]
        return await self._with_a_mended_sibling(climbers)

    async def _try(self, climbers: list[Climber], which: slice) -> None:
        pairs = [(climber, task) for climber in climbers for task in climber.siblings[which]]
        scores = await self._lab.run([(task, climber.on) for climber, task in pairs])
        for (climber, task), score in zip(pairs, scores, strict=True):
            climber.scores[task] = score

    async def _with_a_mended_sibling(self, climbers: list[Climber]) -> list[Climber]:
        """The sibling must be seen to do worse without the edit: other edits may have mended it."""
        lab = self._lab

        def has_mended(climber: Climber) -> bool:
            pairs = climber.scores.items()
            return any(score > min(lab.scores(t, climber.pack.on), default=1) for t, score in pairs)

        while True:
            jobs = []
            for climber in (each for each in climbers if not has_mended(each)):
                passed = [task for task, score in climber.scores.items() if score]
                unseen = [task for task in passed if not lab.scores(task, climber.pack.on)]
                jobs += [(task, climber.pack.on) for task in unseen[:1]]
            if not jobs:
                return list(filter(has_mended, climbers))
            await lab.run(jobs)

    def _draw_siblings(self, climber: Climber) -> list[int]:
        lab, book, pack = self._lab, self._casebook, climber.pack
        seen = {lab.group[task] for task in (*pack.shown, *lab.proposals[climber.index].taught)}
        kin = [t for t in book.members[pack.cause] if book.worth(t) and lab.group[t] not in seen]
        worst = max((pack.shortfall[task] for task in kin), default=0)
        kin = [task for task in kin if pack.shortfall[task] > 0.6 * worst]
        return lab.draw(kin, [pack.shortfall[task] ** 2 for task in kin], SIBLINGS)
