"""`sr.learn` on the shared simulated world, whose true accuracy is known."""

import importlib
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import skillratchet as sr

SHARED = Path(os.environ.get("SKILLRATCHET_SHARED", Path(__file__).parents[2] / "shared"))
START = "Answer the case."


def make_world(preset, seed):
    sys.dont_write_bytecode = True
    if str(SHARED / "simworld") not in sys.path:
        sys.path.append(str(SHARED / "simworld"))
    simworld = importlib.import_module("simworld")
    return simworld.World(simworld.PRESETS[preset], seed)


class WorldTeacher:
    def __init__(self, world):
        self.world = world

    async def diagnose(self, cases):
        return [sr.Diagnosis(cause) for cause in self.world.diagnose([c.task.id for c in cases])]

    async def propose(self, skill, cases):
        return [sr.Edit.add(rule) for rule in self.world.propose([c.task.id for c in cases])]


def learn(world, calls, forced=False):
    """With `forced`, eight rules that cannot help go straight to validation."""

    async def agent(task, skill):
        return world.answer(task.id, skill.text)

    candidate = None
    if forced:
        # Written from tasks of neither pool, as no edit may come from validation.
        unseen = [f"t{len(world.tasks) + index}" for index in range(8)]
        candidate = "\n".join([START, *world.propose(unseen[:4]), *world.propose(unseen[4:])])
    with TemporaryDirectory() as workspace:
        return sr.learn(
            world.tasks,
            agent,
            skill=START,
            teacher=WorldTeacher(world),
            candidate=candidate,
            budget=sr.Budget(calls=calls),
            workspace=workspace,
            seed=world.seed,
            test_ratio=0,
            quiet=True,
        )
