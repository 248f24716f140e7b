"""What an audit's budget can resolve, and whether that is blocks or sections."""

from dataclasses import dataclass, replace
from typing import Literal

from skillratchet.api.forecast import (
    MOST_CALLS,
    check_groups,
    check_pins,
    learning_budget,
    pools_note,
    tilt_notes,
)
from skillratchet.api.plan import Plan, calls_paid_for, make_plan, usd_a_call
from skillratchet.api.project import Project
from skillratchet.core.budget import Budget
from skillratchet.core.errors import UserError
from skillratchet.core.text import count, dollars
from skillratchet.core.values import Skill
from skillratchet.evidence.power import fewest_groups, groups_for_margin, look_alpha
from skillratchet.evidence.signflip import narrowest
from skillratchet.learning.allowance import validation_calls
from skillratchet.learning.audit.bench import block_alpha
from skillratchet.learning.audit.design import (
    COST_SPREAD,
    FEWEST_FOR_ONE_OUT,
    calls_for_one_out,
    cost_resolution,
    fewest_calls,
    resolution,
)
from skillratchet.learning.audit.job import SHARE_TO_CHECK
from skillratchet.learning.audit.parts import audited_parts, single_blocks
from skillratchet.learning.look import affordable
from skillratchet.workspace.pools import Groups, Pools
from skillratchet.workspace.runs import RunRecord

By = Literal["block", "section"]
MOST_BLOCKS, MOST_IN_SECTIONS = 300, 3000
_LITTLE_NARROWER, _MOST_FOR_PRUNING = 0.9, 2
_RAISE = "Raise the budget"


@dataclass(frozen=True)
class AuditPlanner:
    """`look` is the pool and the look that would judge a pruned skill."""

    project: Project
    skill: Skill
    pools: Pools
    groups: Groups
    look: tuple[str, int] | None

    @property
    def budget(self) -> Budget:
        budget = learning_budget(self.project)
        if self.project.settings.budget != Budget():
            return budget
        exact = calls_for_one_out(len(single_blocks(self.skill)), self._tasks)
        enough = 2 * exact if self.look else exact + exact // 20
        return replace(budget, calls=min(max(budget.calls or 0, enough), MOST_CALLS))

    def sections(self, by: By | None) -> int | None:
        """The most that can be measured, or None to measure blocks."""
        blocks, measuring = len(single_blocks(self.skill)), self._calls()[2]
        if not blocks:
            raise UserError("The skill has no block that can be left out. Name one with --skill.")
        if blocks > (limit := MOST_BLOCKS if by == "block" else MOST_IN_SECTIONS):
            advice = "Freeze some" + ", or audit --by section" * (by == "block")
            raise UserError(f"The skill has {blocks:,} blocks, and the limit is {limit}. {advice}.")
        counts = range(min(blocks, MOST_BLOCKS), 0, -1)
        most = next((n for n in counts if not self._obstacle(n, "block", measuring)), None)
        if by == "block" or (by is None and most == blocks) or blocks == 1:
            return None
        return max(most or 0, 2)

    def plan(self, sections: int | None, measured: RunRecord | None) -> Plan:
        project, pools, (calls, kept, measuring) = self.project, self.pools, self._calls()
        parts = len(audited_parts(self.skill, sections))
        noun, each = "section" if sections else "block", usd_a_call(project, project.tasks)
        notes = [pools_note(pools)]
        if not measured and (obstacle := self._obstacle(parts, noun, measuring)):
            least = fewest_calls(parts) * (_MOST_FOR_PRUNING if self.look else 1)
            price = f", or about {dollars(least * each)}" if each else ""
            enough = f" to {count(least, 'call')}{price}" * obstacle.endswith(_RAISE)
            raise UserError(f"{obstacle}{enough}.")
        if self.look:
            check_pins(pools, calls)
            notes += tilt_notes(pools, self.look[0])
            if self.look[0] == pools.frozen.proving_pool:
                notes.append(_margin_note(project, pools, *self.look, kept))
        if measured:
            notes.append(f"The {noun}s' effects are those of run {measured.number}.")
        else:
            notes += self._resolution_notes(parts, noun, calls, measuring)
        if project.settings.budget.minutes or (each is None and project.settings.budget.usd):
            notes.append(
                "The cap on dollars or minutes may allow fewer calls, and so measure less."
            )
        plan = make_plan(project, "audit", calls, each, notes)
        return replace(plan, pools={name: len(pools.tasks(name)) for name in pools.groups})

    @property
    def _tasks(self) -> int:
        return sum(map(len, self.groups.values()))

    def _calls(self) -> tuple[int, int, int]:
        """In all, for validation, and for measuring."""
        project = self.project
        calls = calls_paid_for(project, self.budget.calls or 0, usd_a_call(project, project.tasks))
        if not self.look:
            return calls, 0, calls
        kept = validation_calls(calls, self.pools.judging_tasks, steady=False)
        return calls, kept, int((calls - kept) * (1 - SHARE_TO_CHECK))

    def _obstacle(self, parts: int, noun: str, measuring: int) -> str:
        if len(self.groups) < (needed := fewest_groups(block_alpha(parts))):
            return (
                "Nothing can be measured: the diagnosis pool has "
                f"{count(len(self.groups), 'group')}, and {count(parts, noun)} need {needed}. "
                "Add tasks"
            )
        if measuring < (least := fewest_calls(parts)):
            return (
                f"Nothing can be measured on this budget: it leaves {count(measuring, 'call')} for "
                f"{count(parts, noun)}, which need {least:,}. {_RAISE}"
            )
        return ""

    def _resolution_notes(self, parts: int, noun: str, calls: int, measuring: int) -> list[str]:
        sizes, blocks = (
            (parts, self._tasks, len(self.groups), measuring),
            len(single_blocks(self.skill)),
        )
        notes = [
            f"With up to {count(calls, 'call')}, each of {count(parts, noun)} is measured to "
            f"about ±{100 * resolution(*sizes):.0f} points. Its effect on tokens, turns and time "
            f"is measured to about ±{cost_resolution(*sizes):.0%}, if those differ by "
            f"{COST_SPREAD:.0%} between reruns."
        ]
        if resolution(*sizes[:3], 10 * measuring) > _LITTLE_NARROWER * resolution(*sizes):
            notes.append(f"More calls would hardly narrow that: {self._tasks} tasks are too few.")
        alone = min(measuring // (parts + 1), self._tasks)
        if alone >= FEWEST_FOR_ONE_OUT and (
            (width := narrowest(block_alpha(parts), alone)) > resolution(*sizes)
        ):
            notes.append(
                f"If the agent proves deterministic, it gets leave-one-out on {alone} tasks: "
                f"±{100 * width:.0f} points."
            )
        if parts < blocks <= MOST_BLOCKS and self._obstacle(blocks, "block", measuring):
            notes.append(
                f"To measure its {blocks:,} blocks one by one takes {fewest_calls(blocks):,} such "
                f"calls and {fewest_groups(block_alpha(blocks))} diagnosis groups. There are "
                f"{measuring:,} and {len(self.groups):,}."
            )
        return notes


def _margin_note(project: Project, pools: Pools, pool: str, look: int, calls: int) -> str:
    check_groups(pools, pool, look)
    groups, alpha, margin = pools.groups[pool], look_alpha(look), project.settings.margin
    sizes = [len(groups[name]) for name in affordable(groups, calls, 1)[0]]
    if len(sizes) < fewest_groups(alpha):
        raise UserError(f"The budget has too little for the {pool} pool. Raise the budget.")
    tasks = count(sum(sizes), f"{pool} task")
    note = f"Look {look} at {tasks} tests a margin of {100 * margin:g} points."
    if len(sizes) < (needed := groups_for_margin(margin, alpha)):
        note += (
            f" Unless pruning also gains, that takes {needed:,} groups, and it has {len(sizes):,}: "
            f"{'raise the budget' if len(groups) >= needed else 'add tasks'} or widen --margin."
        )
    return note
