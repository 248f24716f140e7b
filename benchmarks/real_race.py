"""`sr.learn` beside GEPA on BANKING77 with real models, scored on the data set's own test file.

python -m benchmarks.real_race small      # SmolLM2-360M and the example teacher
python -m benchmarks.real_race granite    # granite teaches itself, and GEPA reflects
"""

import argparse
import asyncio
import random
import time
from collections import Counter
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import skillratchet as sr
from benchmarks import banking, peer
from benchmarks.peer import Setting
from benchmarks.results import Results, mean_and_error, print_table, search_version
from skillratchet.learning.teachers.examples import ExampleTeacher

TRAIN_EACH, TEST_EACH = 50, 20


class Course(NamedTuple):
    agent: str
    teacher: str
    budgets: tuple[int, ...]
    gepa_budgets: tuple[int, ...]
    problems: list[tuple[str, int]]  # an intent set and a seed
    settings: list[Setting]


GRANITE = "local:ibm-granite/granite-3.3-2b-instruct"
COURSES = {
    "small": Course(
        banking.AGENT,
        "examples",
        (300, 600, 1200),
        (300, 600, 1200),
        [("payment", 0), ("cash", 1), ("top-up", 2), ("payment", 3)],
        [Setting(30, 3), Setting(60, 1), Setting(60, 4, "current_best", 10)],
    ),
    "granite": Course(
        GRANITE,
        GRANITE,
        (200, 400),
        (200,),  # on a CPU, each of its long reflections takes minutes
        [("payment", seed) for seed in range(3)],
        [Setting(40, 1, "current_best", 10)],
    ),
}


def tasks_of(intents, seed, each=TRAIN_EACH, part="train"):
    rows = enumerate(banking.sample(intents, seed, each, part))
    return [sr.Task(f"{part}{n}", row["text"], row["category"]) for n, row in rows]


def run(tasks, agent, **settings):
    with TemporaryDirectory() as workspace:
        return sr.run(tasks, agent, workspace=workspace, quiet=True, keep_going=True, **settings)


def accuracy(name, intents, seed, skill):
    tasks, labels = tasks_of(intents, seed, TEST_EACH, "test"), banking.INTENTS[intents].split()
    return 100 * run(tasks, COURSES[name].agent, skill=skill, options=labels).score


def examples(skill, cases):
    return asyncio.run(ExampleTeacher().propose(skill, cases, None))


def by_ladder(name, intents, seed, calls, version):
    course = COURSES[name]
    with TemporaryDirectory() as workspace:
        result = sr.learn(
            tasks_of(intents, seed),
            course.agent,
            skill=banking.SKILL,
            teacher=course.teacher,
            options=banking.INTENTS[intents].split(),
            budget=sr.Budget(calls=calls),
            workspace=workspace,
            seed=seed,
            test_ratio=0,
            quiet=True,
        )
    spend = result.spend
    return {
        "skill": result.candidate.text,
        "proven": result.verdict == "proven",
        "calls": spend.calls,
        "tokens": spend.input_tokens + spend.output_tokens,
        "minutes": spend.seconds / 60,
    }


def by_gepa(name, intents, seed, setting):
    """What GEPA returns, and has spent, at each of the budgets."""
    course, labels = COURSES[name], banking.INTENTS[intents].split()
    spent, marks, began = Counter(), [], time.monotonic()

    def metered(done, rollouts):
        tokens = done.spend.input_tokens + done.spend.output_tokens
        spent.update(calls=done.tasks, rollouts=rollouts, tokens=tokens)
        marks.append({**spent, "minutes": (time.monotonic() - began) / 60})
        return done.rollouts

    def roll(tasks, skill):
        unique = {task.id: task for task in tasks}  # GEPA pads its last minibatch with repeats
        done = run(list(unique.values()), course.agent, skill=skill, options=labels)
        cases = {
            r.task_id: sr.Case(unique[r.task_id], r.output, r.score)
            for r in metered(done, len(tasks))
        }
        return [cases[task.id] for task in tasks]

    def reflect(prompt):
        done = run([{"input": prompt}], course.teacher, scorer=lambda task, output: 1)
        return metered(done, 0)[0].output

    teaching = {"propose": examples} if course.teacher == "examples" else {"reflect": reflect}
    tasks, most = tasks_of(intents, seed), max(course.gepa_budgets)
    result = peer.optimize(tasks, banking.SKILL, roll, most, Setting(*setting), seed, **teaching)
    return [
        next(mark for mark in marks if mark["rollouts"] >= calls)
        | {"skill": peer.best_within(result, calls)}
        for calls in course.gepa_budgets
    ]


def random_examples(intents, seed, count):
    tasks = random.Random(seed).sample(tasks_of(intents, seed), count)
    edits = examples(None, [sr.Case(task, "", 0) for task in tasks])
    return "\n\n".join([banking.SKILL.strip(), *(edit.text for edit in edits)]) + "\n"


def best_setting(results, name):
    def score(setting):
        runs = {i: results.of(by_gepa, name, i, 0, setting)[-1] for i in banking.TUNING}
        return fmean(results.of(accuracy, name, i, 0, each["skill"]) for i, each in runs.items())

    settings = COURSES[name].settings
    return max(settings, key=score) if len(settings) > 1 else settings[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("course", choices=COURSES)
    name = parser.parse_args().course
    course, results = COURSES[name], Results("real_race")
    setting, problems = best_setting(results, name), course.problems
    theirs = [results.of(by_gepa, name, *problem, setting) for problem in problems]
    arms = {"No learning": [{"skill": banking.SKILL}] * len(problems)}
    for turn, calls in enumerate(course.gepa_budgets):
        arms[f"GEPA, {calls:,}"] = reference = [each[turn] for each in theirs]
    for calls in course.budgets:
        ours = [results.of(by_ladder, name, *each, calls, search_version()) for each in problems]
        arms[f"`learn`, {calls:,}"] = ours
    arms[f"`learn`, {calls:,}, if proven"] = [
        each if each["proven"] else each | {"skill": banking.SKILL} for each in ours
    ]
    arms["As many random examples"] = [
        {"skill": random_examples(*problem, max(each["skill"].count("\n\n"), 1))}
        for problem, each in zip(problems, ours, strict=True)
    ]

    def scores(runs):
        pairs = zip(problems, runs, strict=True)
        return [results.of(accuracy, name, *problem, each["skill"]) for problem, each in pairs]

    def row(runs):
        ahead = [a - b for a, b in zip(scores(runs), scores(reference), strict=True)]
        forms = {"calls": ",.0f", "tokens": ",.0f", "minutes": ".1f"}
        costs = [format(fmean(each.get(k, 0) for each in runs), form) for k, form in forms.items()]
        proven = sum(each["proven"] for each in runs) if "proven" in runs[0] else ""
        return mean_and_error(scores(runs)), mean_and_error(ahead), *costs, proven

    print(f"{len(problems)} runs. GEPA has {setting}.\n")
    header = "Test accuracy", "Against GEPA's last", "Calls", "Tokens", "Minutes", "Proven"
    print_table(["Method, budget", *header], [(arm, *row(runs)) for arm, runs in arms.items()])
    goal = fmean(scores(reference))
    level = [n for n in course.budgets if fmean(scores(arms[f"`learn`, {n:,}"])) >= goal]
    print(
        f"Calls for `learn` to match GEPA's last accuracy: {level[0] if level else 'not reached'}"
    )


if __name__ == "__main__":
    main()
