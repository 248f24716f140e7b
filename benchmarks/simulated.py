"""`sr.learn` and GEPA on a simulated world: a preset of the shared one, or one of `worlds`."""

import asyncio
import importlib
import os
import sys
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import skillratchet as sr
from benchmarks import peer, worlds

SHARED = Path(os.environ.get("SKILLRATCHET_SHARED", Path(__file__).parents[2] / "shared"))
HELPFUL_PRESETS = ["noisy", "steady", "good-teacher", "poor-teacher"]


class SharedWorld:
    start, graded = "Answer the case.", False

    def __init__(self, preset, seed):
        sys.dont_write_bytecode = True
        if str(SHARED / "simworld") not in sys.path:
            sys.path.append(str(SHARED / "simworld"))
        simworld = importlib.import_module("simworld")
        at_90 = replace(simworld.PRESETS["null-churn"], ease=5.5, caused_share=0.1)
        presets = simworld.PRESETS | {"null-churn-90": at_90}
        self.inner = inner = simworld.World(presets[preset], seed)
        self.seed, self.tasks = seed, inner.tasks
        self.answer, self.true_gain = inner.answer, inner.true_gain

    def diagnose(self, cases):
        return self.inner.diagnose([case.task.id for case in cases])

    def propose(self, skill, cases):
        return [sr.Edit.add(rule) for rule in self.inner.propose([c.task.id for c in cases])]

    def baseline(self):
        """A row for each task. A failure is a defect if some rule could mend it."""
        return [
            {"id": task["id"], "score": self.answer(task["id"], self.start) == "right"}
            | {"tier": "defect" if cause >= 0 else "lapse"}
            for task, cause in zip(self.tasks, self.inner._cause, strict=False)
        ]

    def unscreened_candidate(self):
        """Eight rules, written from tasks of neither pool."""
        unseen = [f"t{len(self.tasks) + index}" for index in range(8)]
        rules = [*self.inner.propose(unseen[:4]), *self.inner.propose(unseen[4:])]
        return "\n".join([self.start, *rules])


def make_world(name, seed):
    return worlds.make(name, seed) if name in worlds.NAMES else SharedWorld(name, seed)


class WorldTeacher:
    """Async, so that its calls reach the world in a fixed order."""

    def __init__(self, world):
        self.world = world

    async def diagnose(self, cases):
        return [sr.Diagnosis(cause) for cause in self.world.diagnose(cases)]

    async def propose(self, skill, cases):
        return self.world.propose(skill, cases)


async def grade(task, output):
    return float(output)


def learn(world, calls, seconds=0.0, **settings):
    """Each rollout takes `seconds`."""

    async def agent(task, skill):
        if seconds:
            await asyncio.sleep(seconds)
        return world.answer(task.id, skill.text)

    with TemporaryDirectory() as workspace:
        return sr.learn(
            world.tasks,
            agent,
            skill=world.start,
            teacher=WorldTeacher(world),
            scorer=grade if world.graded else None,
            budget=sr.Budget(calls=calls),
            test_ratio=0,
            quiet=True,
            **{"workspace": workspace, "seed": world.seed} | settings,
        )


def optimize(world, calls, setting, before_batch=len):
    def roll(tasks, skill):
        before_batch(tasks)
        said = [(task, world.answer(task.id, skill)) for task in tasks]
        return [sr.Case(t, out, float(out if world.graded else out == t.answer)) for t, out in said]

    tasks = [sr.Task(**task) for task in world.tasks]
    return peer.optimize(tasks, world.start, roll, calls, setting, world.seed, world.propose)
