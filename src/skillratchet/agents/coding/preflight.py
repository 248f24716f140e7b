"""Trying tasks' tests before anything is paid for."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from skillratchet.agents.coding.sandbox import Sandbox
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.text import count
from skillratchet.runner.calls import Outcome
from skillratchet.runner.runner import Runner

Trial = tuple[str, Callable[[], Awaitable[list[str]]]]  # its identity, and what finds its flaws
_SHOWN = 3


async def preflight(runner: Runner, sandbox: Sandbox, trials: Sequence[Trial]) -> list[list[str]]:
    """A pass is kept while the path and the sandbox's settings stay. The first is always tried,
    since a test tool that has gone would score every paid rollout 0.
    """

    async def attempt(
        number: int, identity: str, flaws: Callable[[], Awaitable[list[str]]]
    ) -> list[str]:
        async def work() -> Outcome:
            return Outcome({"flaws": await flaws()}, stored=False)

        if runner.journal.last(key := f"fit:{digest(identity, sandbox.identity)}") and number:
            return []
        found: list[str] = (await runner.calls.make(key, "score", lambda: 0.0, work)).value["flaws"]
        if not found:
            runner.journal.append("free", {"value": {}}, run=runner.run, key=key)
        return found

    runner.stage = lambda: "trying the tests"
    work = [partial(attempt, number, *trial) for number, trial in enumerate(trials)]
    results = await runner.all_of(work, runner.rig.concurrency)  # on this machine
    runner.stage = str
    return [runner.calls.redact(each) for each in results]


def refuse_flawed(names: Sequence[str], flaws: Sequence[list[str]]) -> None:
    if unfit := [f"{name}: {each[0]}" for name, each in zip(names, flaws, strict=True) if each]:
        raise UserError(
            f"The tests of {count(len(unfit), 'task')} cannot tell good from bad here. "
            "They have no network, and see only the tools on the path and in sandbox_read.\n"
            + "\n".join(unfit[:_SHOWN])
        )
