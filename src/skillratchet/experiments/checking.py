"""Whether a fixture can measure anything, and its hook."""

import asyncio
from dataclasses import dataclass, replace

from skillratchet.agents.coding.copy import Copy, Unusable
from skillratchet.agents.coding.room import open_room
from skillratchet.agents.coding.workshop import Check, Job, Workshop
from skillratchet.core.errors import UserError
from skillratchet.experiments.study import Fixture, Hook


@dataclass(frozen=True)
class FixtureCheck:
    name: str
    role: str
    flaws: list[str]


@dataclass(frozen=True)
class Probe:
    family: str
    ok: bool
    detail: str


@dataclass(frozen=True)
class ExperimentCheck:
    ok: bool
    fixtures: list[FixtureCheck]
    probes: list[Probe]
    usd: float = 0.0


async def run_hook(workshop: Workshop, hook: Hook, tree: str) -> tuple[Check, str]:
    """How it ended, and the tree after it."""
    trees = workshop.trees
    async with open_room(workshop.sandbox) as room:
        copy = await asyncio.to_thread(Copy, trees, room.host.repo, tree)
        for name, entry in trees.entries(hook.files).items():
            room.write(f"hook/{name}", trees.read(hook.files, name) or b"", entry.mode)
        done = await workshop.check(
            room, hook.line, {"SKILLRATCHET_HOOK": str(room.inside.room / "hook")}
        )
        try:
            return done, await asyncio.to_thread(copy.capture)
        except Unusable as error:
            return Check(False, str(error)), tree


async def fixture_flaws(workshop: Workshop, fixture: Fixture) -> list[str]:
    """B is checked where it will start: after A's solution and the hook."""
    a, b = fixture.a, fixture.b
    try:
        if a is None:
            return await _flaws(workshop, b, "")
        request = " ".join(b.task.request.casefold().split())
        leaked = [each for each in fixture.leaks if each.casefold() in request]
        found = [f"B: its request gives the rule away with {each!r}." for each in leaked]
        found += await _flaws(workshop, a, "A: ")
        tree = workshop.laid_over(a.tree, a.task.solution) if a.task.solution else a.tree
        tree = workshop.as_tested(a, tree)
        if fixture.hook:
            done, tree = await run_hook(workshop, fixture.hook, tree)
            found += [f"its hook fails:\n{done.output}"] * (not done.passed)
        return found + await _flaws(workshop, replace(b, tree=tree), "B: ")
    except UserError as error:  # such as a patch that does not apply
        return [str(error)]


async def _flaws(workshop: Workshop, job: Job, label: str) -> list[str]:
    missing = ["it has no solution, so its tests may be impossible."] * (not job.task.solution)
    return [label + each for each in [*missing, *await workshop.flaws(job)]]
