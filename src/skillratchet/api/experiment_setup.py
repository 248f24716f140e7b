"""From an experiment's folder and the overriding settings to its study and its agents."""

from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from skillratchet.agents.coding.command import Command
from skillratchet.agents.coding.preflight import refuse_flawed
from skillratchet.api.rigging import Movable, Rigging
from skillratchet.api.settings import SettingError, check_settings
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.text import packaged_prompt
from skillratchet.experiments.checking import fixture_flaws
from skillratchet.experiments.config import CONFIG, HYPOTHESES, read_config
from skillratchet.experiments.errands import Errands
from skillratchet.experiments.freezing import FILE, Freeze, hashes
from skillratchet.experiments.study import RESULTS, Study, ab_study, transfer_study
from skillratchet.runner.runner import Runner
from skillratchet.tasks.coding import is_coding
from skillratchet.tasks.columns import Layout
from skillratchet.tasks.load import load_tasks
from skillratchet.tasks.scorers.matching import ByTask
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.runs import RunRecord

OVERRIDES = (
    "budget",
    "concurrency",
    "cluster",
    "sandbox",
    "sandbox_read",
    "sandbox_env",
    "keep_going",
    "quiet",
)


class Setup:
    """For a `frozen` one, commits are the freeze's, and trees are stored to resume from."""

    def __init__(
        self,
        folder: Path,
        overrides: Mapping[str, Any],
        frozen: Freeze | None = None,
        stores: bool = True,
    ) -> None:
        self.config = config = read_config(folder)
        own: dict[str, Any] = {
            "folder": folder,
            "workspace": folder / RESULTS,
            "tasks": config.tasks and folder / config.tasks,
        }
        if config.judge:
            rubric = packaged_prompt("skillratchet.experiments", "rubric")
            own |= {"scorer": f"judge:{config.judge}", "rubric": rubric}
        self.rigging = rigging = Rigging(_settings(folder, config.settings, overrides) | own)
        coding = rigging.parts.need_coding()
        self.workshop = coding.workshop
        if frozen:
            pins = {((folder / repo).resolve(), name): sha for repo, name, sha in frozen.commits}
            self.workshop.sources.commits |= pins
        if frozen and stores:
            self.workshop.trees.keep_in(folder / RESULTS / "trees")
        self.coders = {
            each.family: coding.coder(
                each.agent, rigging.settings.model_copy(update={"agent_usd": each.usd})
            )
            for each in config.targets
        }
        self.study = (
            self._ab(folder)
            if config.design == "ab"
            else transfer_study(folder, config, self.workshop)
        )
        rigging.announce(self.workshop.sources.notes)
        self.judge = rigging.parts.scorer() if config.judge else None
        rigging.wire(rigging.parts.echo(), self.judge or ByTask(), None)
        if frozen and rigging.settings.cluster:
            rigging.movable["experiment"] = self.errands
            rigging.rebuild = partial(_on_worker, folder, {**overrides, "cluster": None}, frozen)

    @cached_property
    def errands(self) -> Errands:
        return Errands(self.workshop, self.coders, digest(self.hashes))

    @cached_property
    def hashes(self) -> dict[str, str]:
        programs = [coder.program for coder in self.coders.values()]
        scripts = [
            path for each in programs if isinstance(each, Command) for path in each.scripts.values()
        ]
        return hashes(self.study, scripts)

    def execute[T](
        self, journal: Journal, run: RunRecord, job: Callable[[Runner], Awaitable[T]]
    ) -> T:
        rigging = self.rigging
        return rigging.execute(journal, run, rigging.budget, job)

    def _ab(self, folder: Path) -> Study:
        settings, config = self.rigging.settings, self.config
        tasks = load_tasks(settings.tasks, Layout(settings.columns, needs_answer=False))[0]
        if not any(is_coding(task.metadata) for task in tasks):
            raise UserError(
                f"{settings.tasks}: coding tasks have the columns repo and hidden_test."
            )
        own = CONFIG, HYPOTHESES, FILE, config.skill, config.control
        private = [folder, *(folder / each for each in own if each)]
        return ab_study(folder, config, self.rigging.parts.need_coding().jobs_of(tasks, private))


async def _on_worker(
    folder: Path, overrides: Mapping[str, Any], frozen: Freeze
) -> tuple[Rigging, Movable]:
    setup = Setup(folder, {**overrides, "quiet": True}, frozen, stores=False)
    setup.rigging.parts.need_coding().prepare()
    first = setup.study.fixtures[0]
    refuse_flawed([first.name], [await fixture_flaws(setup.workshop, first)])
    return setup.rigging, {"experiment": setup.errands}


def _settings(
    folder: Path, frozen: Mapping[str, Any], overrides: Mapping[str, Any]
) -> dict[str, Any]:
    if fixed := [name for name in overrides if name not in OVERRIDES]:
        raise UserError(f"{fixed[0]} cannot be set for one run. These can: {', '.join(OVERRIDES)}.")
    try:
        budget = vars(check_settings(frozen).budget)
    except SettingError as error:
        raise UserError(f"{folder / CONFIG}: {error}") from error
    given = check_settings(overrides)
    caps = {name: cap for name, cap in vars(given.budget).items() if cap}
    paths = [
        *frozen.get("sandbox_read", ()),
        *(p.expanduser().absolute() for p in given.sandbox_read),
    ]
    names = [*frozen.get("sandbox_env", ()), *given.sandbox_env]
    return {
        **frozen,
        **overrides,
        "budget": budget | caps,
        "sandbox_read": paths,
        "sandbox_env": names,
    }
