"""Everything that a command is given, loaded and checked before anything is spent or written."""

import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from skillratchet.agents.function import FunctionAgent
from skillratchet.api.parts import Parts
from skillratchet.api.progress import StderrProgress
from skillratchet.api.settings import check_settings
from skillratchet.core.constants import constants_read, defining
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Model, Part
from skillratchet.core.secrets import Redactor
from skillratchet.core.text import dollars, skill_placeholders
from skillratchet.core.values import Budget, Skill, Task
from skillratchet.runner.loop import drive
from skillratchet.runner.rollouts import no_cost_error
from skillratchet.runner.runner import Rig, Runner
from skillratchet.skills.edits import skill_blocks
from skillratchet.skills.storage import read_skill
from skillratchet.tasks.columns import Layout
from skillratchet.tasks.load import load_tasks
from skillratchet.tasks.options import label_set, with_options
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.pools import Pools, Split, make_pools
from skillratchet.workspace.runs import RunRecord
from skillratchet.workspace.split import Ratios, default_ratios
from skillratchet.workspace.versions import Version, Versions

T = TypeVar("T")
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
    else:
        raise UserError(f"A skill is text or a pathlib.Path, not {type(given).__name__}.")
    skill_blocks(skill)  # names a frozen mark that has no partner
    # A skill is stored byte for byte, so a key in it could not be masked.
    if variable := Redactor().variable_in(skill.text):
        raise UserError(f"{path or 'The skill'} holds the value of {variable}. Take it out.")
    return skill, path


class Project:
    def __init__(
        self, given: Mapping[str, Any], with_teacher: bool = False, with_agent: bool = True
    ) -> None:
        self.settings = settings = check_settings(given)
        if settings.tasks is None:
            raise UserError("No tasks are set. Pass --tasks FILE, or run `skillratchet init`.")
        self.notes: list[str] = []
        self.progress = StderrProgress(settings.quiet)
        self.skill, self.skill_path = load_skill(settings.skill)
        parts = Parts(settings)
        self.scorer, model = parts.scorer(), parts.agent_model()
        self.tasks, labels = self._load_tasks(model)
        if model is not None and with_agent:
            _check_for_model(self.tasks, model)
            self.notes += _template_notes(self.tasks[0], skill_placeholders(self.skill.text))
        self.agent = parts.agent(labels, self.skill_path) if with_agent else parts.echo()
        self.teacher = parts.teacher(labels) if with_teacher else None
        used: list[Part] = [self.agent, self.scorer, *filter(None, [self.teacher])]
        self.models = list({id(each): each for part in used for each in part.models}.values())
        self.usd = self._dollar_cap()
        constants = [constants_read(function) for function in parts.functions]
        self.setup = digest(
            self.agent.identity, self.scorer.identity, list(map(defining, constants))
        )
        self.constants = digest(constants)
        self.values = digest(constants, constants_read(parts.own_teacher))

    def identity(self, command: str, tasks: Sequence[Task], *rest: Any) -> str:
        return digest(command, self.setup, sorted(task.fingerprint for task in tasks), rest)

    @property
    def pins(self) -> list[str]:
        """Part of the identity of a run that can promote a candidate."""
        return sorted(task.id for task in self.tasks if task.pinned)

    def pools(self, split: Split | None, settling: bool = False) -> Pools:
        return make_pools(split, self.tasks, self.ratios, self.settings.seed, settling)

    @property
    def ratios(self) -> Ratios:
        return default_ratios(len(self.tasks), self.settings.test_ratio, self.settings.val_ratio)

    def about(self, **more: Any) -> dict[str, Any]:
        names = Redactor()({"agent": self.agent.name, "scorer": self.scorer.name})
        return {**names, "setup": self.setup, "constants": self.constants, **more}

    def prepare(self) -> None:
        """Keys and weights are needed only when calls will be made."""
        for model in self.models:
            model.prepare()

    def announce(self, notes: Sequence[str]) -> None:
        for note in notes:
            self.progress.note(note)

    def adopt(self, journal: Journal, known: Version | None) -> Version:
        """The version to work from: the known one, or else the given skill as a new one."""
        versions = Versions(journal)
        base = known or versions.add(self.skill)
        versions.make_current(base)
        if self.skill_path is not None:
            versions.set_path(base.line, self.skill_path)
        return base

    def execute(
        self,
        journal: Journal,
        run: RunRecord,
        budget: Budget,
        job: Callable[[Runner], Awaitable[T]],
    ) -> T:
        settings = self.settings
        rig = Rig(
            agent=self.agent,
            scorer=self.scorer,
            budget=budget,
            own_cap=settings.budget.usd is not None,
            concurrency=settings.concurrency,
            keep_going=settings.keep_going,
            progress=self.progress,
        )
        if run.values != self.values:
            if run.values is not None:
                self.progress.note(
                    "A constant or a helper that your functions use has changed since this run "
                    "began. If that changes their results, pass --again to start anew."
                )
            journal.append("values", {"digest": self.values}, run=run.number)
        journal.commit()
        runner = Runner(journal, run.number, rig, run.about.get("scope", run.number))
        try:
            return drive(runner, lambda: job(runner), self.models)
        finally:
            self.progress.clear()

    def _load_tasks(self, model: Model | None) -> tuple[list[Task], tuple[str, ...]]:
        settings, wanted = self.settings, skill_placeholders(self.skill.text)
        layout = Layout(settings.columns, settings.template, wanted, self.scorer.needs_answer)
        tasks, columns = load_tasks(settings.tasks, layout)
        if columns["answer"] == ["category"] and "answer" not in settings.columns:
            self.notes.append("The answers are read from the column 'category'.")
        tasks, labels = self._with_labels(tasks, model)
        for task in tasks:
            try:
                self.scorer.check(task)
            except ValueError as error:
                raise UserError(f"{task.origin}: {error}.") from error
        return tasks, labels

    def _with_labels(
        self, tasks: list[Task], model: Model | None
    ) -> tuple[list[Task], tuple[str, ...]]:
        """The tasks, and the options that they have all been given, if any."""
        options = self.settings.options
        plain = self.scorer.name in ("default", "choice") and not self.settings.tools
        # Small local models write unreadable answers unless they are held to the labels.
        if options is None and model and not model.remote and plain and (found := label_set(tasks)):
            options = list(found)
            self.notes.append(f"The model chooses among the {len(found)} answers in the tasks.")
        if not options or options == "none":
            return tasks, ()
        tasks = with_options(tasks, options)
        return tasks, tasks[0].options

    def _dollar_cap(self) -> float | None:
        usd, agent = self.settings.budget.usd, self.agent
        silent = isinstance(agent, FunctionAgent) and agent.returns_only_text and agent.usd is None
        if usd is not None and silent:
            raise no_cost_error(agent)
        if usd is None and any(model.paid for model in self.models):
            self.notes.append(f"No dollar cap is set, so it is {dollars(DEFAULT_USD)} (--usd).")
            return DEFAULT_USD
        return usd


def _template_notes(task: Task, wanted: Sequence[str]) -> list[str]:
    unfilled = [f"{{{{{name}}}}}" for name in wanted if name not in ("input", *task.fields)]
    if not unfilled:
        return [f"The skill is a template, filled with: {', '.join(wanted)}."] if wanted else []
    if len(unfilled) < len(wanted):
        raise UserError(f"The skill has {unfilled[0]}, and no input column has that name.")
    return [f"The skill's {unfilled[0]} names no input column, so it is sent as it is."]


def _check_for_model(tasks: Sequence[Task], model: Model) -> None:
    for task in tasks:
        if re.search(r"[\ud800-\udfff]", task.input):
            raise UserError(f"{task.origin}: the input has half of a character (a lone surrogate).")
        for path in task.media:
            if not model.remote:
                raise UserError(f"{task.origin}: it has media, and {model.name} reads only text.")
            if not os.path.isfile(path):  # noqa: PTH113
                raise UserError(f"{task.origin}: its media file {path} is missing.")
