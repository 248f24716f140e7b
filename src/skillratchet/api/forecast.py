"""Whether these pools and this budget can prove anything, and how small a gain."""

import math
from dataclasses import replace

from skillratchet.api.plan import TEACHER_SHARE, Plan, calls_paid_for, make_plan, usd_a_call
from skillratchet.api.project import Project
from skillratchet.core.budget import Budget
from skillratchet.core.errors import UserError
from skillratchet.core.text import count, dollars
from skillratchet.evidence.power import (
    detectable_gain,
    fewest_groups,
    growth_to_restore,
    look_alpha,
    power_left,
)
from skillratchet.learning.allowance import SHARE_TO_SCREEN, validation_calls
from skillratchet.learning.look import affordable
from skillratchet.learning.pins import MOST_CALLS_A_PIN, USUAL_CALLS_A_PIN, pinned_tasks
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.pools import Pools
from skillratchet.workspace.runs import RunRecord, look_of
from skillratchet.workspace.split import POOLS

CALLS_A_TASK, FEWEST_CALLS, MOST_CALLS = 10, 600, 6000
_CEILING_A_TASK = 50  # under a cap on dollars or minutes alone
_LITTLE_POWER, _HUGE_GAIN = 2 / 3, 0.5


def learning_budget(project: Project) -> Budget:
    given, tasks = project.settings.budget, len(project.tasks)
    calls = min(max(CALLS_A_TASK * tasks, FEWEST_CALLS), MOST_CALLS)
    if given != Budget():
        calls = given.calls or max(_CEILING_A_TASK * tasks, MOST_CALLS)
    return replace(given, calls=calls, usd=project.usd)


def check_groups(pools: Pools, pool: str, look: int) -> None:
    groups, needed = pools.groups[pool], fewest_groups(look_alpha(look))
    if len(groups) >= needed:
        return
    every = [members for each in pools.groups.values() for members in each.values()]
    tasks = sum(map(len, every))
    advice = "Add tasks"
    if len(every) < tasks:
        advice = (
            "Add tasks from other sources, or map a finer column with --columns group=NAME; "
            "--columns group= makes each task its own group, if the tasks are independent"
        )
    raise UserError(
        f"Nothing can be proven: the {pool} pool has {count(len(groups), 'group')}, and look "
        f"{look} needs {needed}. The {count(tasks, 'task')} form {count(len(every), 'group')}. "
        f"{advice}."
    )


def check_pins(pools: Pools, calls: int) -> None:
    if 2 * USUAL_CALLS_A_PIN * (pins := len(pinned_tasks(pools))) > calls:
        raise UserError(
            f"Checking {count(pins, 'pinned task')} takes about {USUAL_CALLS_A_PIN * pins:,} "
            f"calls, over half of the budget's {calls:,}. Raise the budget, or pin fewer."
        )


def pools_note(pools: Pools) -> str:
    counts = ", ".join(f"{len(pools.tasks(name)):,} {name}" for name in POOLS)
    return f"Pools: {counts} (SHA-256 {pools.sha256[:12]})."


def judging_pool(pools: Pools, journal: Journal, run: RunRecord | None) -> tuple[str, int]:
    """Where a candidate is judged, and by which look. With too small a test pool it is screened."""
    pool, number = pools.frozen.proving_pool, run.number if run else None
    if len(pools.groups[pool]) < fewest_groups(look_alpha(look_of(journal, pool, number))):
        pool = "validation"
    return pool, look_of(journal, pool, number)


def _power_notes(
    pools: Pools, pool: str, look: int, groups: int, gain: float, first: int
) -> list[str]:
    left = power_left(look, groups / first)
    if left >= _LITTLE_POWER and gain < _HUGE_GAIN:
        return []
    needed = max(first * growth_to_restore(look), groups * gain / _HUGE_GAIN)
    tasks = sum(len(pools.tasks(name)) for name in POOLS) * (needed / len(pools.groups[pool]) - 1)
    advice = "Raise the budget, so that more of the pool is used"
    if tasks > 0:
        advice = f"Please add new tasks: about {math.ceil(tasks / 10) * 10:,} would make up for it"
    return [
        f"This split has little power left. Look {look} proves {left:.0%} of the gains that look 1 "
        f"proved 80% of. {advice}."
    ]


def tilt_notes(pools: Pools, pool: str) -> list[str]:
    then = "Nothing can be proven, for lack of a test pool."
    if pool == "test":
        then = "A candidate that passes takes a counted look at the test pool."
    return [f"The validation pool is tilted, so it only screens. {then}"] * pools.frozen.tilted


def forecast(
    project: Project,
    command: str,
    pools: Pools,
    pool: str,
    look: int,
    searching: bool,
    passes: int,
    first_groups: int = 0,
) -> Plan:
    """The plan of a run that ends in a look at this pool, whose first had `first_groups`."""
    promotes, proves = command == "learn", not (pools.frozen.tilted and pool == "validation")
    if proves or not pools.groups[pool]:
        check_groups(pools, pool, look)
    if searching and len(pools.groups["diagnosis"]) < 2:
        raise UserError("The diagnosis pool needs two groups. Add tasks, or lower --val-ratio.")
    each = usd_a_call(project, project.tasks, TEACHER_SHARE * searching)
    cap = learning_budget(project).calls or 0
    by_dollars = (calls := calls_paid_for(project, cap, each)) < cap
    if promotes:
        check_pins(pools, calls)
    groups, alpha = pools.groups[pool], look_alpha(look)
    share = validation_calls(calls, pools.judging_tasks, steady=False) if searching else calls
    screen = 0
    if promotes and pool == "test":
        screen = min(2 * len(pools.tasks("validation")), int(SHARE_TO_SCREEN * share))
    names, passes = affordable(groups, share - screen, passes)
    if len(names) < (needed := fewest_groups(alpha) if proves else 1):
        budget = dollars(project.usd or 0) if by_dollars else count(calls, "call")
        raise UserError(
            f"Nothing can be proven on a budget of {budget}: it pays for "
            f"{count(len(names), 'group')} of the {pool} pool, and a proof needs {needed}. "
            "Raise the budget."
        )
    sizes = [len(groups[name]) for name in names]
    look_calls = None if searching else 2 * passes * sum(sizes)
    pins = MOST_CALLS_A_PIN * len(pinned_tasks(pools)) * promotes
    calls = min(calls, look_calls + screen + pins) if look_calls else calls
    gain = detectable_gain(sizes, passes, alpha) if proves else None
    counts = {name: len(pools.tasks(name)) for name in POOLS}
    notes = [pools_note(pools), *tilt_notes(pools, pool) * promotes]
    if gain:
        notes.append(
            f"With {'about' if by_dollars else 'up to'} {count(calls, 'call')}, look {look} at "
            f"{count(sum(sizes), pool + ' task')} can detect a gain of about {100 * gain:.0f} "
            f"points (80% power, one-sided at {100 * alpha:.2g}%)."
        )
    if gain and promotes and look > 1:
        notes += _power_notes(pools, pool, look, len(names), gain, first_groups or len(names))
    if (each is None and project.settings.budget.usd) or project.settings.budget.minutes:
        notes.append("The cap on dollars or minutes may allow fewer calls, and so detect less.")
    plan = make_plan(project, command, calls, each, notes)
    return replace(plan, pools=counts, look_calls=look_calls, detectable_gain=gain)
