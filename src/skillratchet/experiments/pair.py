"""The steps that a pair is made of. Each is journalled, so a pair resumes where it stopped."""

import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import TypeAdapter

from skillratchet.agents.coding.coder import Coder
from skillratchet.agents.coding.kit import Kit
from skillratchet.agents.coding.workshop import Job, Tested
from skillratchet.core.protocols import Meter
from skillratchet.experiments.errands import Done, Errands
from skillratchet.experiments.records import ARMS, Arm, Oracle, Pair
from skillratchet.experiments.study import Fixture, Study
from skillratchet.runner.calls import Outcome
from skillratchet.runner.runner import Runner

_TESTED = TypeAdapter(Tested)


class Broken(Exception):
    """A deterministic failure leaves this pair nothing to go on with."""


async def free_step(runner: Runner, name: str, work: Callable[[], Awaitable[Any]]) -> Any:
    """It costs nothing, but is run once all the same: a test may pass on a second try."""

    async def outcome() -> Outcome:
        return Outcome({"result": await work()})

    done = await runner.calls.once(f"{runner.run}:{name}", "score", lambda: 0.0, outcome)
    return done.value["result"]


def note(runner: Runner, name: str, value: Any) -> None:
    kind = type(value).__name__.lower()
    if not runner.journal.last(key := f"{runner.run}:{kind}:{name}"):
        runner.journal.append(kind, runner.calls.redact(asdict(value)), run=runner.run, key=key)


@dataclass
class Steps:
    runner: Runner
    study: Study
    errands: Errands
    family: str
    fixture: Fixture
    repeat: int
    failed: bool = False

    @property
    def id(self) -> str:
        return f"{self.family}/{self.fixture.name}/{self.repeat}"

    @property
    def coder(self) -> Coder:
        return self.errands.coders[self.family]

    def arms(self) -> list[str]:
        """In a seeded order, so that neither always has the warm cache."""
        return random.Random(f"{self.study.config.seed}/{self.id}").sample(ARMS, 2)

    async def call(
        self, part: str, prompt: str, job: Job, kits: Sequence[Kit], watched: Kit | str = ""
    ) -> Done:
        coder, runner = self.coder, self.runner

        async def work(meter: Meter) -> Outcome:
            order = self.family, prompt, job, kits, watched, self._pack(job.tree)
            done, usd, pack = await runner.rig.site.call(self.errands.work, *order)
            coder.workshop.trees.unpack(pack)
            return Outcome(asdict(done), usd)

        outcome = await runner.call(f"{self.id}/{part}", coder.program.usd or 0.0, work)
        return Done(**runner.calls.redact(outcome.value))

    async def test(self, part: str, job: Job, tree: str) -> Tested:
        async def work() -> dict[str, Any]:
            order = job, tree, self._pack(job.tree, tree)
            return asdict(await self.runner.rig.site.call(self.errands.test, *order))

        return _TESTED.validate_python(
            await free_step(self.runner, f"{self.id}/{part} tests", work)
        )

    def _pack(self, *trees: str) -> bytes | None:
        if not self.runner.rig.site.is_remote:
            return None
        known = [job.tree for job in (self.fixture.a, self.fixture.b) if job]
        return self.errands.workshop.trees.pack(trees, known)

    def oracle(
        self, name: str, part: str, passed: object, evidence: str, decides: bool = True
    ) -> None:
        found = Oracle(self.id, name, part, bool(passed), evidence.strip(), decides)
        note(self.runner, f"{self.id}/{name}/{part}", found)
        self.failed |= decides and not passed

    def require(self) -> None:
        if self.failed:
            raise Broken

    def check_paths(self, part: str, job: Job, done: Done, decides: bool = True) -> bool:
        outside = job.outside(done.changed)
        said = f"outside its paths: {', '.join(outside)}" if outside else ", ".join(done.changed)
        self.oracle("allowed_paths", part, not outside, f"It changed {said or 'nothing'}.", decides)
        return not outside

    async def judge(self, arm: str, job: Job, done: Done, strict: bool) -> Arm:
        """If not `strict`, a change that breaks tests or leaves its paths only fails its arm."""
        within = self.check_paths(arm, job, done, strict)
        tested = await self.test(arm, job, done.tree)
        hidden, regression = tested.hidden, tested.regression
        passed = hidden.passed and not done.failure
        self.oracle("hidden_tests", arm, passed, done.failure or hidden.output, decides=False)
        self.oracle("regression_tests", arm, regression.passed, regression.output, strict)
        passed = passed and (strict or (within and regression.passed))
        return Arm(passed, regression.passed, done.failure, done.read, done.version)

    def finish(self, arms: dict[str, Arm], lesson: str = "") -> None:
        pair = Pair(
            self.id, self.family, self.fixture.name, arms["control"], arms["treatment"], lesson
        )
        note(self.runner, self.id, pair)
