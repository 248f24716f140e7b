"""Everything that a command is given, loaded and checked before anything is spent or written."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from skillratchet.api.parts import is_video
from skillratchet.api.rigging import Rigging
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Model
from skillratchet.core.text import skill_placeholders
from skillratchet.core.values import Task
from skillratchet.tasks.coding import is_coding
from skillratchet.tasks.columns import Layout
from skillratchet.tasks.load import load_tasks
from skillratchet.tasks.options import label_set, with_options
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.pools import Pools, Split, make_pools
from skillratchet.workspace.split import Ratios, default_ratios
from skillratchet.workspace.versions import Version, Versions


class Project(Rigging):
    def __init__(
        self, given: Mapping[str, Any], with_teacher: bool = False, with_agent: bool = True
    ) -> None:
        super().__init__(given)
        if self.settings.tasks is None:
            raise UserError("No tasks are set. Pass --tasks FILE, or run `skillratchet init`.")
        parts = self.parts
        self.scorer, model = parts.scorer(), parts.agent_model()
        self.tasks, labels = self._load_tasks(model)
        if self.settings.skill == "" and parts.video:
            self.skill = parts.video.starting_skill(self.tasks)
        if any(is_coding(task.metadata) for task in self.tasks):
            self._adopt_coding_tasks()
        elif with_agent and parts.video:
            self.tasks = parts.video.adopt(self.tasks)
        elif model is not None and with_agent:
            _check_for_model(self.tasks, model)
            self.notes += _template_notes(self.tasks[0], skill_placeholders(self.skill.text))
        agent = parts.agent(labels, self.skill, self.skill_path) if with_agent else parts.echo()
        self.wire(agent, self.scorer, parts.teacher(labels) if with_teacher else None)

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

    def adopt(self, journal: Journal, known: Version | None) -> Version:
        """The version to work from: the known one, or else the given skill as a new one."""
        versions = Versions(journal)
        base = known or versions.add(self.skill)
        versions.make_current(base)
        if self.skill_path is not None:
            versions.set_path(base.line, self.skill_path, self.is_whole_folder)
        return base

    def _adopt_coding_tasks(self) -> None:
        from skillratchet.agents.coding.scorer import Tests

        coding = self.parts.need_coding()
        self.tasks = coding.adopt(self.tasks, filter(None, [self.skill_path]))
        self.notes += [
            *coding.workshop.sources.notes,
            *coding.placing_notes(self.skill, self.skill_path),
        ]
        if self.scorer.name == "default":
            self.scorer = Tests(coding.workshop, coding.jobs)

    def _load_tasks(self, model: Model | None) -> tuple[list[Task], tuple[str, ...]]:
        settings, wanted = self.settings, skill_placeholders(self.skill.text)
        needs_answer = self.scorer.needs_answer
        layout = Layout(settings.columns, settings.template, wanted, needs_answer)
        if settings.videos or is_video(settings.agent):
            layout = replace(layout, videos=settings.videos, expects_videos=True)
        tasks, columns = load_tasks(settings.tasks, layout)
        if columns["answer"] == ["category"] and "answer" not in settings.columns:
            self.notes.append("The answers are read from the column 'category'.")
        if self.scorer.name in ("default", "exact", "contains") and (task := _listing(tasks)):
            self.notes.append(
                f"{task.origin}: the answer is text that looks like a list, and must be matched "
                "whole. For several right answers, give a real list in JSONL or Parquet."
            )
        tasks, labels = self._with_labels(tasks, model)
        for task in tasks:
            try:
                if not is_coding(task.metadata):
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


def _listing(tasks: Sequence[Task]) -> Task | None:
    return next(
        (t for t in tasks if isinstance(t.answer, str) and t.answer[:2] in ('["', "['")), None
    )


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
