"""From a graph's nodes to the things that do their work."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from skillratchet.agents.command import CommandAgent
from skillratchet.agents.function import FunctionAgent
from skillratchet.api.settings import Settings
from skillratchet.core.constants import constants_read, defining
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Model
from skillratchet.core.shell import ShellCommand
from skillratchet.core.values import Skill
from skillratchet.graphs.actions import Action, AgentAction, CommandAction, FunctionAction
from skillratchet.graphs.as_agent import GraphAgent
from skillratchet.graphs.node_skills import NodeSkills
from skillratchet.graphs.tree import Leaf
from skillratchet.graphs.workflow import load_workflow

if TYPE_CHECKING:
    from skillratchet.api.parts import Parts


def graph_arguments(settings: Settings) -> tuple[Any, dict[str, str], Path]:
    given = settings.agent
    source = given.removeprefix("graph:") if isinstance(given, str) else given
    return source, {name: str(value) for name, value in settings.params.items()}, settings.folder


class GraphParts:
    def __init__(self, settings: Settings, parts: Parts) -> None:
        self._settings, self._parts = settings, parts
        self.workflow, self.warnings = load_workflow(*graph_arguments(settings))
        self.skills = NodeSkills(self.workflow.tree)
        self._models: list[Model] = []
        self._by_function: dict[tuple[int, float | None, float | None], Action] = {}

    def agent(self, skill: Skill) -> GraphAgent:
        version = str(self._settings.agent_version)
        actions = self.actions
        return GraphAgent(self.workflow, actions, self.skills, skill, self._models, version)

    def models(self) -> list[Model]:
        return self._models if self.actions else []

    @cached_property
    def actions(self) -> dict[str, Action]:
        found = {}
        for node, leaf in self.workflow.tree.leaves.items():
            try:
                found[node] = self._action(leaf)
            except UserError as error:
                raise UserError(f"node {node}: {error}") from error
        return found

    def _action(self, leaf: Leaf) -> Action:
        spec, settings = leaf.spec, self._settings
        seconds = spec.timeout or settings.timeout
        if spec.run:
            return self._command(spec.run, leaf, spec.usd)
        if spec.function:
            function = self._parts.function(spec.function, leaf.folder)
            # Reading a function's source is slow, and one function may serve many nodes.
            if (key := (id(function), seconds, spec.usd)) not in self._by_function:
                self._by_function[key] = FunctionAction(function, seconds, spec.usd)
            return self._by_function[key]
        given = spec.agent or settings.node_agent
        if given is None:
            raise UserError("it has no agent. Pass --node-agent (or --agent, to `graph run`).")
        if str(given).startswith("graph:"):
            raise UserError("for a sub-graph, write `graph: FILE`.")
        own = {"agent": given, "tools": list(spec.tools)}
        own |= {"timeout": spec.timeout} if spec.timeout else {}
        own |= {"folder": leaf.folder} if spec.agent else {}
        own |= {} if spec.usd is None else {"agent_usd": spec.usd}
        self._parts.check_tools(of_node := settings.model_copy(update=own))
        agent = self._parts.build(of_node, (), None)
        self._models += agent.models
        check = self._command(spec.check, leaf, 0.0) if spec.check else None
        named = (
            defining(constants_read(self._parts.functions[-1]))
            if isinstance(agent, FunctionAgent)
            else {}
        )
        return AgentAction(agent, spec.prompt or "", check, digest(settings.agent_version, named))

    def _command(self, line: str, leaf: Leaf, usd: float | None) -> CommandAction:
        command = ShellCommand(line, leaf.folder, leaf.spec.timeout or self._settings.timeout)
        return CommandAction(CommandAgent(command, "", usd, None))
