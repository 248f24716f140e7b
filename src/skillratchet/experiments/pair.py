"""The steps that a pair is made of. Each is journalled, so a pair resumes where it stopped."""

import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from pydantic import TypeAdapter

from skillratchet.agents.coding.coder import Coder
from skillratchet.agents.coding.kit import Kit
from skillratchet.agents.coding.workshop import Job, Tested
from skillratchet.agents.command import CommandFailed
from skillratchet.core.errors import OperationalError
from skillratchet.core.protocols import Meter
from skillratchet.core.text import keep_ends
from skillratchet.experiments.records import ARMS, Arm, Oracle, Pair
from skillratchet.experiments.study import Fixture, Study
from skillratchet.runner.calls import Outcome
from skillratchet.runner.runner import Runner

_TRACE_TOKENS = 20_000
_TESTED = TypeAdapter(Tested)


class Broken(Exception):
    """A deterministic failure leaves this pair nothing to go on with."""


@dataclass(frozen=True)
class Done:
    """One call. `read` says whether it read the text that it was watched for."""

    tree: str
    changed: list[str]
    message: str
    failure: str
    prompt_sha256: str
    version: str
    read: bool
    trace: str
    diff: str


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
    coder: Coder
    family: str
    fixture: Fixture
    repeat: int
    failed: bool = False

    @property
    def id(self) -> str:
        return f"{self.family}/{self.fixture.name}/{self.repeat}"

    def arms(self) -> list[str]:
        """In a seeded order, so that neither always has the warm cache."""
        return random.Random(f"{self.study.config.seed}/{self.id}").sample(ARMS, 2)

    async def call(
        self, part: str, prompt: str, job: Job, kits: Sequence[Kit], watched: Kit | str = ""
    ) -> Done:
        coder, runner = self.coder, self.runner

        async def work(meter: Meter) -> Outcome:
            did = await coder.work(prompt, job.tree, kits, job.task.setup)
            found, program = did.transcript, coder.program
            if isinstance(found.ending, CommandFailed) and not (found.message or found.usd):
                never_ran = f"the command printed no reply, and ended with {found.ending}"
                raise OperationalError(never_ran, fatal=True, usd=0.0)  # as when it has no key
            done = Done(
                tree=did.tree,
                changed=did.changed,
                message=found.message,
                failure=str(found.ending or ""),
                prompt_sha256=did.prompt_sha256,
                version=coder.version or "",
                read=found.has_read(watched)
                if isinstance(watched, str)
                else program.has_read(watched, found),
                trace=keep_ends("\n".join(found.lines), _TRACE_TOKENS),
                diff=keep_ends(coder.workshop.trees.diff(job.tree, did.tree), _TRACE_TOKENS),
            )
            return Outcome(asdict(done), found.usd)

        outcome = await runner.call(f"{self.id}/{part}", coder.program.usd or 0.0, work)
        return Done(**runner.calls.redact(outcome.value))

    async def test(self, part: str, job: Job, tree: str) -> Tested:
        async def work() -> dict[str, Any]:
            return asdict(await self.coder.workshop.test(job, tree))

        return _TESTED.validate_python(
            await free_step(self.runner, f"{self.id}/{part} tests", work)
        )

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
