"""The settings, the skill and the parts that a job runs with."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from skillratchet.agents.function import FunctionAgent
from skillratchet.api.parts import Parts
from skillratchet.api.progress import StderrProgress
from skillratchet.api.settings import check_settings
from skillratchet.core.budget import Budget, Spend
from skillratchet.core.constants import constants_read, defining
from skillratchet.core.errors import UserError
from skillratchet.core.files import is_inside
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Agent, Model, Part, Scorer, Teacher
from skillratchet.core.secrets import Redactor
from skillratchet.core.text import dollars
from skillratchet.core.values import Skill
from skillratchet.runner.loop import drive
from skillratchet.runner.rollouts import no_cost_error
from skillratchet.runner.runner import Rig, Runner
from skillratchet.runner.site import Site
from skillratchet.skills.edits import skill_blocks
from skillratchet.skills.storage import read_skill
from skillratchet.workspace.journal import Journal, writing
from skillratchet.workspace.runs import RunRecord, begin_run

Movable = dict[str, Any]  # parts that can run on a cluster's workers, by name
DEFAULT_USD = 2.0


def load_skill(given: Any) -> tuple[Skill, Path | None]:
    path = Path(given) if isinstance(given, os.PathLike) else None
    if path is not None:
        if not os.path.exists(path):  # noqa: PTH110 - unlike Path.exists, takes any string
            raise UserError(f"{path}: no such file or folder. For text, use --skill-text.")
        skill = read_skill(path)
    elif isinstance(given, str):
        name = given.strip()
        if os.path.exists(name) or re.fullmatch(r"\S+\.(md|txt)", name):  # noqa: PTH110
            raise UserError(f"The skill {name!r} is text that names a file. Pass Path({name!r}).")
        skill = Skill(given)
    elif isinstance(given, Skill):
        skill = Skill.of(given.files)
        if outside := [name for name in skill.files if not is_inside(name)]:
            raise UserError(f"The skill's file {outside[0]} would lie outside its folder.")
    else:
        raise UserError(f"A skill is text or a pathlib.Path, not {type(given).__name__}.")
    skill_blocks(skill)  # names a frozen mark that has no partner
    # A skill is stored byte for byte, so a key in it could not be masked.
    if variable := Redactor().variable_in(skill.text):
        raise UserError(f"{path or 'The skill'} holds the value of {variable}. Take it out.")
    return skill, path


class Rigging:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self.settings = settings = check_settings(given)
        self.progress, self.parts = StderrProgress(settings.quiet), Parts(settings)
        self.notes: list[str] = []
        self.usual_at_once = settings.concurrency
        self.site, self.movable = Site(), Movable()
        # For a job with parts of its own: how a worker makes this rigging and its `movable` again.
        self.rebuild: Callable[[], Awaitable[tuple[Rigging, Movable]]] | None = None
        self.skill, self.skill_path = load_skill(settings.skill)
        self.is_whole_folder, self.spend = True, Spend()  # `spend` is that of the last job
        if graph := self.parts.graph:
            self.notes += graph.warnings
            if settings.skill == "" and graph.skills.own:
                self.skill, self.skill_path = (
                    load_skill(Skill.of(graph.skills.own))[0],
                    graph.skills.folder,
                )
                self.is_whole_folder = False

    def wire(
        self, agent: Agent, scorer: Scorer, teacher: Teacher | None, others: Sequence[Model] = ()
    ) -> None:
        self.agent, self.scorer, self.teacher = agent, scorer, teacher
        used: list[Part] = [agent, scorer, *filter(None, [teacher])]
        models = [*(each for part in used for each in part.models), *others]
        self.models = list({id(each): each for each in models}.values())
        self.usd = self._dollar_cap()
        constants = list(map(constants_read, {id(f): f for f in self.parts.functions}.values()))
        self.setup = digest(agent.identity, scorer.identity, list(map(defining, constants)))
        if coding := self.parts.coding:  # these programs update themselves, also in mid-run
            constants += [{"release": each.program.release} for each in coding.coders]
        self.constants = digest(constants)
        self.values = digest(constants, constants_read(self.parts.own_teacher))

    def about(self, **more: Any) -> dict[str, Any]:
        names = Redactor()({"agent": self.agent.name, "scorer": self.scorer.name})
        return {**names, "setup": self.setup, "constants": self.constants, **more}

    def prepare(self) -> None:
        """Keys and weights are needed only when calls will be made, and where."""
        if self.settings.cluster:
            from skillratchet.api.cluster_parts import cluster_for

            self.site = cluster_for(self) or self.site
        for model in () if self.site.is_remote else self.models:
            model.prepare()
        if self.parts.coding:
            self.parts.coding.prepare(with_programs=not self.site.is_remote)
        if self.parts.video:
            self.parts.video.prepare()

    @property
    def budget(self) -> Budget:
        """The user's, with the default dollar cap where calls are paid."""
        return replace(self.settings.budget, usd=self.usd)

    @property
    def at_once(self) -> int:
        coding = self.parts.coding
        return coding.at_once if coding else self.settings.own("concurrency", self.usual_at_once)

    @property
    def for_workers(self) -> dict[str, Any]:
        """Settings. They need tasks only for their repositories, and a skill for its scripts."""
        settings, coding = self.settings, self.parts.coding
        unused = {"teacher", "cluster", "tools"}
        if not (coding and coding.jobs):
            has_scripts = coding or (self.skill_path and self.skill_path.is_dir())
            unused |= {"tasks"} if has_scripts else {"tasks", "skill"}
        given = {name: getattr(settings, name) for name in settings.model_fields_set - unused}
        return given | {"quiet": True}

    def announce(self, notes: Sequence[str]) -> None:
        for note in notes:
            self.progress.note(note)

    def execute[T](
        self,
        journal: Journal,
        run: RunRecord,
        budget: Budget,
        job: Callable[[Runner], Awaitable[T]],
    ) -> T:
        settings, coding = self.settings, self.parts.coding
        rig = Rig(
            agent=self.agent,
            scorer=self.scorer,
            budget=budget,
            own_cap=settings.budget.usd is not None,
            concurrency=self.at_once,
            keep_going=settings.keep_going,
            progress=self.progress,
            site=self.site,
        )
        if run.values != self.values:
            if run.values is not None:
                again = " If that changes results, pass --again." * (run.command != "experiment")
                self.progress.note(
                    "The agent's program, or a constant or helper of your functions, has changed "
                    f"since this run began.{again}"
                )
            journal.append("values", {"digest": self.values}, run=run.number)
        journal.commit()
        runner = Runner(journal, run.number, rig, run.about.get("scope", run.number))

        async def whole() -> T:
            if coding and run.result is None:
                await coding.check_tasks(runner)
            return await job(runner)

        try:
            return drive(runner, whole, self.models)
        finally:
            self.spend = replace(runner.account.spend)
            self.progress.clear()

    def execute_aside[T](self, job: Callable[[Runner], Awaitable[T]]) -> T:
        """For a check that costs nothing, and leaves no record."""
        with TemporaryDirectory() as scratch, writing(Path(scratch), "check") as journal:
            return self.execute(journal, begin_run(journal, "check", "", {}), Budget(), job)

    def _dollar_cap(self) -> float | None:
        usd, agent = self.settings.budget.usd, self.agent
        silent = isinstance(agent, FunctionAgent) and agent.returns_only_text and agent.usd is None
        if usd is not None and silent:
            raise no_cost_error(agent)
        programs = self.parts.coding and self.parts.coding.is_paid
        if usd is None and (programs or any(model.paid for model in self.models)):
            self.notes.append(f"No dollar cap is set, so it is {dollars(DEFAULT_USD)} (--usd).")
            return DEFAULT_USD
        return usd
