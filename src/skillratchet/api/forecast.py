"""Whether these pools and this budget can prove anything, and how small a gain."""

import math
from dataclasses import replace

from skillratchet.api.plan import TEACHER_SHARE, Plan, make_plan, usd_a_call
from skillratchet.api.project import Project
from skillratchet.core.errors import UserError
from skillratchet.core.text import count, dollars
from skillratchet.core.values import Budget
from skillratchet.evidence.power import (
    detectable_gain,
    fewest_groups,
    growth_to_restore,
    look_alpha,
    power_left,
)
from skillratchet.learning.allowance import validation_calls
from skillratchet.learning.look import affordable
from skillratchet.learning.pins import MOST_CALLS_A_PIN, USUAL_CALLS_A_PIN, pinned_tasks
from skillratchet.workspace.pools import Pools
from skillratchet.workspace.split import POOLS

CALLS_A_TASK, FEWEST_CALLS, MOST_CALLS = 10, 600, 6000
_CEILING_A_TASK = 50  # under a cap on dollars or minutes alone
_LITTLE_POWER = 2 / 3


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


def forecast(
    project: Project, pools: Pools, pool: str, look: int, searching: bool, passes: int
) -> Plan:
    """The plan of a run that ends in a look at this pool."""
    check_groups(pools, pool, look)
    if searching and len(pools.groups["diagnosis"]) < 2:
        raise UserError("The diagnosis pool needs two groups. Add tasks, or lower --val-ratio.")
    each = usd_a_call(project, project.tasks, TEACHER_SHARE * searching)
    calls = learning_budget(project).calls or 0
    paid_for = project.usd / each if each and project.usd else calls
    by_dollars, calls = paid_for < calls, int(min(paid_for, calls))
    if pool == "validation":
        check_pins(pools, calls)
    groups, alpha = pools.groups[pool], look_alpha(look)
    share = validation_calls(calls, len(pools.tasks(pool)), steady=False) if searching else calls
    pins = MOST_CALLS_A_PIN * len(pinned_tasks(pools)) * (pool == "validation")
    names, passes = affordable(groups, share, passes)
    if len(names) < fewest_groups(alpha):
        cap = dollars(project.usd or 0) if by_dollars else count(calls, "call")
        raise UserError(
            f"Nothing can be proven on a budget of {cap}: it pays for {count(len(names), 'group')} "
            f"of the {pool} pool, and a proof needs {fewest_groups(alpha)}. Raise the budget."
        )
    sizes = [len(groups[name]) for name in names]
    look_calls = None if searching else 2 * passes * sum(sizes)
    calls = min(calls, look_calls + pins) if look_calls else calls
    gain = detectable_gain(sizes, passes, alpha)
    counts = {name: len(pools.tasks(name)) for name in POOLS}
    notes = [
        pools_note(pools),
        f"With {'about' if by_dollars else 'up to'} {count(calls, 'call')}, look {look} at "
        f"{count(sum(sizes), pool + ' task')} can detect a gain of about {100 * gain:.0f} points "
        f"(80% power, one-sided at {100 * alpha:.2g}%).",
    ]
    if power_left(look) < _LITTLE_POWER and pool == "validation":
        more = math.ceil(sum(sizes) * (growth_to_restore(look) - 1) / 10) * 10
        notes.append(
            f"This split has little power left. Look {look} proves only {power_left(look):.0%} of "
            f"the gains that look 1 proved 80% of. Please add new tasks: about {more:,} more in "
            "validation would make up for it."
        )
    if (each is None and project.settings.budget.usd) or project.settings.budget.minutes:
        notes.append("The cap on dollars or minutes may allow fewer calls, and so detect less.")
    plan = make_plan(project, "learn" if pool == "validation" else "test", calls, each, notes)
    return replace(plan, pools=counts, look_calls=look_calls, detectable_gain=gain)
