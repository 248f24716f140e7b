"""From settings to the agent, the scorer and the teacher."""

import inspect
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skillratchet.agents.chat import ChatAgent
from skillratchet.agents.command import CommandAgent
from skillratchet.agents.function import FunctionAgent
from skillratchet.agents.tools import PythonTool
from skillratchet.api.imports import Importer
from skillratchet.api.settings import Settings
from skillratchet.core.errors import UserError
from skillratchet.core.protocols import Agent, Model, Scorer, Teacher
from skillratchet.core.shell import ShellCommand
from skillratchet.core.text import did_you_mean
from skillratchet.core.values import Skill, Task
from skillratchet.learning.teachers.custom import CustomTeacher
from skillratchet.learning.teachers.examples import ExampleTeacher
from skillratchet.learning.teachers.model import ModelTeacher
from skillratchet.models.spec import ModelOptions, build_model
from skillratchet.tasks.scorers.command import CommandScorer
from skillratchet.tasks.scorers.function import FunctionScorer
from skillratchet.tasks.scorers.judge import Judge
from skillratchet.tasks.scorers.matching import MATCHING, ByTask

if TYPE_CHECKING:
    from skillratchet.api.coding_parts import CodingParts
    from skillratchet.api.graph_parts import GraphParts
    from skillratchet.api.video_parts import VideoParts


def is_graph(agent: Any) -> bool:
    named = isinstance(agent, str) and agent.startswith("graph:")
    return named or isinstance(agent, dict) or type(agent).__module__ == "skillratchet.graphs.spec"


def is_program(agent: Any) -> bool:
    return isinstance(agent, str) and agent.partition(":")[0] in ("claude", "codex")


def is_video(agent: Any) -> bool:
    return isinstance(agent, str) and agent.partition(":")[0] == "video"


async def _say_the_skill(task: Task, skill: Skill) -> str:
    return skill.text


class Parts:
    ECHO, LOCAL_VISION = _say_the_skill.__name__, "for frames"  # an agent's name, and a model's

    def __init__(self, settings: Settings) -> None:
        self._settings, self._importer = settings, Importer()
        self.models: dict[str, Model] = {}
        self.functions: list[Any] = []  # the user's, whose code decides a rollout's result
        self.own_teacher: Any = None
        self.coding: CodingParts | None = None  # once a part needs the sandbox

    def need_coding(self) -> CodingParts:
        from skillratchet.api.coding_parts import CodingParts

        self.coding = self.coding or CodingParts(self._settings)
        return self.coding

    @cached_property
    def graph(self) -> GraphParts | None:
        given = self._settings.agent
        if not is_graph(given):
            return None
        from skillratchet.api.graph_parts import GraphParts

        return GraphParts(self._settings, self)

    @cached_property
    def video(self) -> VideoParts | None:
        if not is_video(self._settings.agent):
            return None
        from skillratchet.api.video_parts import VideoParts

        return VideoParts(self._settings, self)

    def agent_model(self) -> Model | None:
        return self._model_named(self._settings.agent)

    def agent(self, labels: tuple[str, ...], skill: Skill, skill_path: Path | None) -> Agent:
        settings = self._settings
        if settings.agent is None:
            raise UserError("No agent is set. Pass --agent, or run `skillratchet init`.")
        self.check_tools(settings)
        given = settings.agent
        can_code = is_program(given) or str(given).startswith("command:")
        if self.coding and self.coding.jobs and not can_code:
            raise UserError(
                "Coding tasks need an agent that edits files: claude, codex or command:COMMAND."
            )
        if self.graph:
            return self.graph.agent(skill)
        if self.video:
            return self.video.agent()
        agent = self.build(settings, labels, skill_path)
        if isinstance(agent, CommandAgent):
            agent.command.check()
        return agent

    def check_tools(self, settings: Settings) -> None:
        if settings.tools and not self._model_named(settings.agent):
            raise UserError("tools are for a model agent; a function or a command has its own.")

    def build(self, settings: Settings, labels: tuple[str, ...], skill_path: Path | None) -> Agent:
        """From the agent's settings, which for a graph's node are its own."""
        version = str(settings.agent_version)
        if is_video(settings.agent):
            raise UserError("The video agent cannot be a graph's node.")
        if is_program(settings.agent) or (self.coding and self.coding.jobs):
            from skillratchet.agents.coding.agent import CodingAgent

            coding = self.need_coding()
            return CodingAgent(
                coding.coder(settings.agent, settings), coding.jobs, version, skill_path
            )
        if model := self._model_named(settings.agent):
            ready = [
                PythonTool(self.function(t, settings.folder), settings.timeout)
                for t in settings.tools
            ]
            return ChatAgent(model, ready, settings.max_steps, labels, version)
        if isinstance(settings.agent, str) and settings.agent.startswith("command:"):
            command = ShellCommand(
                settings.agent.removeprefix("command:"), settings.folder, settings.timeout
            )
            folder = skill_path if skill_path and skill_path.is_dir() else None
            return CommandAgent(command, version, settings.agent_usd, folder)
        function = self.function(settings.agent, settings.folder)
        return FunctionAgent(function, version, settings.agent_usd, settings.timeout)

    def function(self, given: Any, folder: Path) -> Callable[..., Any]:
        found = self._importer.find(given, folder) if isinstance(given, str) else given
        if not callable(found):
            raise UserError(f"The agent must be a function or a name, not {type(found).__name__}.")
        self.functions.append(found)
        return found  # type: ignore[no-any-return]

    def echo(self) -> Agent:
        """Stands in where no agent is run. It says its skill, so a prediction can be scored."""
        return FunctionAgent(_say_the_skill, "", 0.0, self._settings.timeout)

    def scorer(self) -> Scorer:
        settings, given = self._settings, self._object(self._settings.scorer)
        if callable(given):
            self.functions.append(given)
            return FunctionScorer(given, settings.timeout)
        name, _, argument = str(given or ("judge" if settings.rubric else "")).partition(":")
        if name == "judge":
            return self._judge(argument)
        if settings.rubric:
            raise UserError(f"A rubric is for the scorer judge:MODEL, and the scorer is {name}.")
        if name == "command":
            return CommandScorer(ShellCommand(argument, settings.folder, settings.timeout).check())
        if name and name not in MATCHING:
            raise UserError(
                f"There is no scorer {name!r}.{did_you_mean(name, [*MATCHING, 'judge'])} "
                f"Use one of {', '.join(MATCHING)}, judge:MODEL, "
                "command:COMMAND or python:FILE.py:NAME."
            )
        return MATCHING[name](argument) if name else ByTask()

    def teacher(self, labels: tuple[str, ...]) -> Teacher:
        if self.video:
            return self.video.teacher(self._teacher(()) if self._settings.teacher else None)
        return self._teacher(labels)

    def _teacher(self, labels: tuple[str, ...]) -> Teacher:
        """By default a hosted agent teaches itself, and any other learns from examples."""
        given = self._object(self._settings.teacher)
        models = self.graph.models() if self.graph else filter(None, [self.agent_model()])
        if given is None and (hosted := next((each for each in models if each.remote), None)):
            return ModelTeacher(hosted)
        if given is None and is_program(self._settings.agent):
            given = self._settings.agent
        if given is None and self.coding and self.coding.jobs:
            raise UserError(
                "Examples cannot teach coding. Pass --teacher: a model, claude or codex."
            )
        if given is None or given == "examples":
            return ExampleTeacher()
        if isinstance(given, str):
            model = self.model(given, "examples or python:FILE.py:NAME")
            # A small model is slow to diagnose, and gives like failures unlike names.
            return ModelTeacher(model, by_answer=bool(labels) and not model.remote)
        try:
            given = given() if inspect.isclass(given) else given
        except TypeError as error:
            raise UserError(f"The teacher's class cannot be made: {error}.") from error
        self.own_teacher = given
        return CustomTeacher(given, self._settings.timeout)

    def _judge(self, name: str) -> Scorer:
        model = self.model(name) if name else self.agent_model()
        if model is None or not self._settings.rubric:
            raise UserError(
                "A judge needs a model and a rubric: --scorer judge:MODEL --rubric TEXT."
            )
        return Judge(model, self._settings.rubric)

    def _object(self, given: Any) -> Any:
        named = isinstance(given, str) and given.startswith("python:")
        return self._importer.find(given, self._settings.folder) if named else given

    def _model_named(self, agent: Any) -> Model | None:
        if isinstance(agent, str) and not agent.startswith(("python:", "command:", "graph:")):
            others = "claude, codex, video, python:FILE.py:NAME, command:COMMAND or graph:FILE"
            return None if is_program(agent) or is_video(agent) else self.model(agent, others)
        return None

    def model(self, name: str, otherwise: str = "") -> Model:
        if name not in self.models and is_program(name):
            from skillratchet.agents.coding.as_model import ProgramModel

            self.models[name] = ProgramModel(self.need_coding().coder(name, self._settings))
        if name not in self.models:
            known = self._settings.models
            options = known.get(name) or known.get(name.partition("@")[0]) or ModelOptions()
            self.models[name] = build_model(name, options, self._settings.timeout, otherwise)
        return self.models[name]
