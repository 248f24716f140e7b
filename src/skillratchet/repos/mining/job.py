"""Trying commits on the runner. Each one's result is journalled, and serves later runs too."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from skillratchet.agents.coding.workshop import Workshop
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.repos.mining import requests
from skillratchet.repos.mining.change import Change
from skillratchet.repos.mining.history import Commit
from skillratchet.repos.mining.recipe import Recipe
from skillratchet.repos.mining.screening import REASONS, Dropped
from skillratchet.repos.mining.trying import Trials, Tried
from skillratchet.runner.calls import Outcome
from skillratchet.runner.runner import Runner

_FIRST_FEW = 6
_MAY_BE_THE_COMMANDS = ("setup_fails", "fails_after")
ADVICE = (
    "Tests run in a fresh copy with no network, and see only the tools on the path and in "
    "sandbox_read. They must import the code from the current folder. --setup has the network."
)


@dataclass(frozen=True)
class Kept:
    change: Change
    tried: Tried
    request: str


@dataclass(frozen=True)
class Mining:
    """`candidates` are those of the `commits` that are worth a test run."""

    repo: Path
    commits: list[Commit]
    candidates: list[Commit]
    recipe: Recipe
    workshop: Workshop
    writer: Model | None

    def key(self, commit: Commit) -> str:
        sandbox = self.workshop.sandbox.container
        return f"commit:{digest(commit.sha, sorted(commit.lines), vars(self.recipe), sandbox)}"


class Miner:
    def __init__(self, runner: Runner, job: Mining) -> None:
        self._runner, self._job, self._trials = runner, job, Trials(job.workshop)
        self._found: dict[str, Kept | Dropped] = {}

    async def run(self) -> list[Kept | Dropped]:
        """In the candidates' order. If the first few all fail, the commands may be at fault."""
        runner, candidates = self._runner, self._job.candidates
        runner.stage = self._stage
        for batch in candidates[:_FIRST_FEW], candidates[_FIRST_FEW:]:
            reasons = [each.reason for each in self._found.values() if isinstance(each, Dropped)]
            is_broken = sum(each in _MAY_BE_THE_COMMANDS for each in reasons) == _FIRST_FEW
            if batch and is_broken and not runner.rig.keep_going:
                raise self._commands_error(candidates[0])
            await runner.all_of([partial(self._mine, each) for each in batch])
        return [self._found[each.sha] for each in candidates]

    async def _mine(self, commit: Commit) -> None:
        job = self._job
        self._runner.check_time()
        change = await asyncio.to_thread(Change, job.workshop, job.repo, commit, job.recipe)
        tried, request = await self._tried(change), requests.from_message(commit.message)
        reason, detail = str(tried.reason or ""), tried.detail
        if not reason:
            request = await self._written(change, job.writer) or request if job.writer else request
            detail = await asyncio.to_thread(requests.gives_away, change, request)
            is_vague = len(request.split()) < requests.FEWEST_WORDS
            reason = "gives_away" if detail else "vague" * is_vague
        self._found[commit.sha] = (
            Dropped(commit.id, commit.subject, reason, self._runner.calls.redact(detail))
            if reason
            else Kept(change, tried, requests.with_new_names(change, request))
        )

    async def _tried(self, change: Change) -> Tried:
        """A failure may be the machine's, so it holds only for this run."""
        calls, key = self._runner.calls, self._job.key(change.commit)

        async def work() -> Outcome:
            return Outcome(asdict(await self._trials.attempt(change, self._old_cases(change))))

        if known := calls.recorded(key):
            is_sure = known.value["reason"] in (None, "passes_before", "flaky")
            record = self._runner.journal.last(key)
            if is_sure or (record and record.run == self._runner.run):
                return Tried(**known.value)
        return Tried(**(await calls.make(key, "score", lambda: 0.0, work)).value)

    async def _written(self, change: Change, model: Model) -> str:
        """Empty if the model gave nothing usable. Then the commit's message serves."""
        runner, key = self._runner, f"request:{digest(change.commit.sha, model.identity)}"

        async def ask(meter: Meter) -> list[str]:
            return [await requests.from_model(change, model, meter)]

        if (record := runner.journal.last(key)) is None:
            reply = await runner.ask(key, ask)
            text = "".join(reply["items"])
            runner.journal.append("free", {"value": {"request": text}}, run=runner.run, key=key)
        else:
            text = record.body["value"]["request"]
        return "" if requests.gives_away(change, text) else text

    def _old_cases(self, change: Change) -> Sequence[int]:
        """At most so many, and first those that have changed together with its code."""
        recipe, cases = self._job.recipe, change.old_cases
        if not recipe.is_selective:
            return [0] * bool(cases and recipe.max_regression)
        alike = (each.lines for each in self._job.commits if each.lines.keys() & {*change.code})
        together = Counter(path for paths in alike for path in paths)
        return sorted(range(len(cases)), key=lambda n: -together[cases[n]])[: recipe.max_regression]

    def _commands_error(self, newest: Commit) -> UserError:
        for commit in self._job.candidates[:_FIRST_FEW]:
            self._runner.calls.void(self._job.key(commit), "score")
        first = self._found[newest.sha]
        assert isinstance(first, Dropped)
        return UserError(
            f"None of the newest {_FIRST_FEW} commits passes its own tests. {ADVICE} "
            f"--keep-going tries the rest.\nFor {first.commit}, {REASONS[first.reason]}:\n"
            f"{first.detail}"
        )

    def _stage(self) -> str:
        kept = sum(isinstance(each, Kept) for each in list(self._found.values()))
        return f"{len(self._found):,} of {len(self._job.candidates):,} commits tried, {kept:,} kept"
