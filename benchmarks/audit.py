"""The error of `sr.audit` on 20 blocks, beside leave-one-out with more rollouts.

python -m benchmarks.audit             # simulated, on the shared world
python -m benchmarks.audit --real      # SmolLM2-360M on BANKING77, then --prune
"""

import argparse
import random
from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np

import skillratchet as sr
from benchmarks import banking, real_race
from benchmarks.results import print_table, worker_pool
from benchmarks.simulated import make_world
from skillratchet.report.audit import audit_lines
from skillratchet.report.terminal import show

BLOCKS, FORMAT = 20, "Reply with one word."
SHARES = {"noisy": 1 / 5, "steady": 1 / 2, "deterministic": 1}  # of leave-one-out's rollouts


def simulated(agent_kind, essential, tasks, seed):
    """Each block's truth, then what leave-one-out on so many `tasks` and the audit say."""
    world = make_world("noisy" if agent_kind == "noisy" else "steady", seed).inner
    if agent_kind == "deterministic":
        world.preset = replace(world.preset, sharpness=1e9)
    failing = [each["id"] for each in world.tasks if world.answer(each["id"], "") == "wrong"]
    rules = [world.propose([task])[0] for task in failing[: BLOCKS - essential]]
    blocks = [FORMAT] * essential + rules

    def text(left_out=None):
        return "\n\n".join(block for block in blocks if block != left_out)

    def answer(task_id, skill):
        return "" if essential and FORMAT not in skill else world.answer(task_id, skill)

    async def agent(task, skill):
        return answer(task.id, skill.text)

    def score(skill):
        return np.mean([answer(each["id"], skill) == "right" for each in sample])

    truth = [(world.true_gain(text()) - world.true_gain(text(each))) / 100 for each in rules]
    truth = [np.mean(world._chance(world._rules(text()), slice(600, None)))] * essential + truth
    sample = random.Random(seed).sample(world.tasks, tasks)
    one_out = score(text()) - np.array([score(text(each)) for each in blocks])
    calls = int(SHARES[agent_kind] * (BLOCKS + 1) * tasks)
    with TemporaryDirectory() as workspace:
        settings = {"workspace": workspace, "test_ratio": 0, "seed": seed, "quiet": True}
        result = sr.audit(world.tasks, agent, skill=text(), budget=sr.Budget(calls), **settings)
    figures = np.array([(each.delta, each.low, each.high) for each in result.blocks]).T
    return np.array([truth, one_out, *figures]), result.method == "leave-one-out"


def simulated_row(pool, agent_kind, essential, tasks, seeds):
    runs = [pool.submit(simulated, agent_kind, essential, tasks, seed) for seed in seeds]
    figures, left_one_out = zip(*(run.result() for run in runs), strict=True)
    truth, one_out, delta, low, high = np.stack(figures, axis=1)
    errors = [100 * np.sqrt(np.mean((each - truth) ** 2)) for each in (one_out, delta)]
    covered = ((low <= truth) & (truth <= high)).all(axis=1)
    wrong = ((low > 0) & (truth <= 0) | (high < 0) & (truth >= 0)).any(axis=1)
    rollouts = (BLOCKS + 1) * tasks
    return (
        agent_kind + ", one block essential" * essential,
        f"{errors[0]:.2f} on {rollouts:,}",
        f"{errors[1]:.2f} on {int(SHARES[agent_kind] * rollouts):,}",
        *(f"{sum(each)} of {len(seeds)}" for each in (covered, wrong, left_one_out)),
    )


def real(seed):
    """The instruction, five lines of filler, twelve examples, and two with a wrong label."""
    tasks = real_race.tasks_of("payment", seed, each=60)
    labels = banking.INTENTS["payment"].split()
    shown = [*tasks[::60], *tasks[1::120]]
    wrong = [replace(task, answer=labels[0]) for task in (tasks[182], tasks[422])]
    examples = real_race.examples(None, [sr.Case(task, "", 0) for task in shown + wrong])
    filler = ["Be concise.", "Think hard.", "Be polite.", "You are an expert.", "Do not guess."]
    skill = "\n\n".join([banking.SKILL.strip(), *filler, *(each.text for each in examples)])
    others = [task for task in tasks if task.id not in {each.id for each in shown + wrong}]
    with TemporaryDirectory() as workspace:
        settings = {"workspace": workspace, "test_ratio": 0, "seed": seed, "options": labels}
        result = sr.audit(
            others, banking.AGENT, skill=skill, prune=True, budget=sr.Budget(2000), **settings
        )
    show(audit_lines(result))
    for name, text in {"whole": skill, "pruned": result.pruned.candidate.text}.items():
        print(f"Test accuracy, {name}: {real_race.accuracy('small', 'payment', seed, text):.1f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--real", action="store_true")
    parser.add_argument("--seeds", type=int, default=60)
    parser.add_argument("--first-seed", type=int, default=2000, help="tune on seeds below 1000")
    parser.add_argument("--tasks", type=int, default=200, help="that leave-one-out runs")
    options = parser.parse_args()
    if options.real:
        return real(seed=0)
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    with worker_pool() as pool:
        cells = [(kind, essential) for kind in SHARES for essential in (False, True)]
        rows = [simulated_row(pool, *cell, options.tasks, seeds) for cell in cells]
    header = "Leave-one-out", "`audit`", "All intervals hold", "Any wrong sign", "Left one out"
    return print_table(["Agent", *header], rows)


if __name__ == "__main__":
    main()
