"""A graph as an agent. Each rollout is a whole run, in a working folder of its own."""

import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from skillratchet.core.bill import Bill
from skillratchet.core.errors import CostlyError, OperationalError, StepLimitError, UserError
from skillratchet.core.files import is_inside
from skillratchet.core.identity import digest, media_digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.values import Reply, Skill, Task
from skillratchet.graphs.actions import Action
from skillratchet.graphs.engine import Ending, Engine, Setting, Work
from skillratchet.graphs.node_skills import NodeSkills
from skillratchet.graphs.state import Event, State
from skillratchet.graphs.status import ending
from skillratchet.graphs.workflow import Workflow
from skillratchet.skills.layout import BLAME
from skillratchet.skills.storage import folder_files
from skillratchet.tasks.options import with_letters

_AT_ONCE = 32


class GraphAgent:
    def __init__(
        self,
        workflow: Workflow,
        actions: Mapping[str, Action],
        skills: NodeSkills,
        skill: Skill,
        models: Sequence[Model],
        version: str,
    ) -> None:
        self.workflow, self.actions, self.skills, self.models = workflow, actions, skills, models
        self.name, tree = f"graph:{workflow.name}", workflow.tree
        unknown = any(each.usd is None and each.is_agent for each in actions.values())
        # The most that a rollout can cost: every node again at each step back, an agent twice.
        most = sum((each.usd or 0) * (1 + each.is_agent) for each in actions.values())
        self.usd = None if unknown else most * (1 + tree.graph.max_steps_back)
        skills.shared(skill)
        commands = [
            (c, tree.leaves[node].folder) for node, a in actions.items() for c in a.commands
        ]
        self._scripts = {
            word: (folder / word).absolute()
            for command, folder in commands
            for word in command.scripts
            if is_inside(word) and (folder / word).is_file()
        }
        for name in tree.graph.files:
            if not (is_inside(name) and (tree.folder / name).exists()):
                raise UserError(f"The graph's files: {name} is not in {tree.folder.absolute()}.")
        given = [tree.folder / name for name in tree.graph.files]
        files = [
            file for each in given for file in (folder_files(each) if each.is_dir() else [each])
        ]
        self.identity = digest(
            workflow.outline,
            [actions[node].identity for node in workflow.order],
            [vars(workflow.contracts.promises[node]) for node in workflow.order],
            [command.identity for command, _ in commands],
            [media_digest(str(file)) for file in files],
            skills.not_in(skill),
            tree.graph.answer,
            version,
        )

    async def act(self, task: Task, skill: Skill, meter: Meter) -> Reply:
        host = _InRollout(meter, state := State(self.workflow.outline))
        with TemporaryDirectory(prefix="skillratchet-") as scratch:
            root, workdir = Path(scratch, "attempts"), self._lay_out(Path(scratch, "work"))
            setting = Setting(_as_goal(task), self.skills.by_node(skill), root, workdir, _AT_ONCE)
            try:
                await Engine(self.workflow, self.actions, setting, state, host).run()
                if (why := ending(state))[0] == "completed":
                    author, answer = self._answer(state, root)
                    return Reply(answer, self._trace(state, skill, author), host.usd)
                if any(each.code == "cannot_run" for each in state.nodes.values()):
                    raise OperationalError(
                        why[1].rstrip("."), fatal=True
                    )  # so it is for every task
                raise StepLimitError(why[1], self._trace(state, skill, None))
            except CostlyError as error:
                error.usd = host.usd
                raise

    def _lay_out(self, workdir: Path) -> Path:
        tree = self.workflow.tree
        workdir.mkdir()
        for name in tree.graph.files:
            (copy := workdir / name).parent.mkdir(parents=True, exist_ok=True)
            source = tree.folder / name
            if source.is_dir():
                shutil.copytree(source, copy, dirs_exist_ok=True)
            else:
                shutil.copy(source, copy)
        for name, script in self._scripts.items():
            if not (copy := workdir / name).exists():
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(script, copy)
        return workdir

    def _answer(self, state: State, root: Path) -> tuple[str, str]:
        """Its author, and its text."""
        wanted, order = self.workflow.tree.graph.answer, self.workflow.order
        live = [each for node in order for each in state.nodes[node].artifacts]
        named = [node for node in order if f"{node}/".startswith(f"{wanted}/")]
        node = (named or order)[-1]
        said = state.nodes[node].attempts[-1].output
        choices = [[each for each in live if wanted in (each.kind, Path(each.name).stem)]]
        if not named:
            choices.append([each for each in live if each.kind == "artifact"])
            choices.append([each for each in live if each.kind not in (None, "log") and not said])
        if not (found := next(filter(None, choices), None)):
            return node, said
        last = [a for a in found if (a.producer, a.kind) == (found[-1].producer, found[-1].kind)]
        texts = [(root / each.path).read_text("utf-8", "replace") for each in last]
        return last[0].producer, "\n".join(texts).strip()

    def _trace(self, state: State, skill: Skill, author: str | None) -> str:
        files = {node: self.skills.file_of(node, skill) for node in state.nodes}
        # A wrong answer is its author's, or else the fault of what came before it.
        order = self.workflow.order
        upstream = order[order.index(author) :: -1] if author else []
        suspects = [*_suspects(state), *upstream, *reversed([each.node for each in state.attempts])]
        blamed = next(filter(None, map(files.get, suspects)), None)
        lines = [f"{BLAME}{blamed}"] if blamed else []
        for each in state.attempts:
            reads = f" (skill: {files[each.node]})" if files[each.node] else ""
            lines.append(f"## {each.node}{reads}, attempt {each.number}: {each.verdict}")
            wrote = [
                a.name
                for a in state.artifacts
                if (a.producer, a.attempt) == (each.node, each.number)
            ]
            said = dict.fromkeys([each.output, each.note, each.reason * bool(each.code)])
            lines += filter(None, [*said, f"Wrote: {', '.join(wrote)}" * bool(wrote)])
        return "\n".join([*lines, ending(state)[1]])


class _InRollout:
    """The rollout is the call that is journalled, and its models' requests are metered."""

    def __init__(self, meter: Meter, state: State) -> None:
        self._meter, self._state = meter, state
        self.usd: float | None = 0.0

    def record(self, events: Iterable[Event]) -> None:
        for event in events:
            self._state.apply(event, time.time())

    async def attempt(self, key: str, action: Action, work: Work, ending: Ending) -> None:
        outcome = await work(self._meter)
        usd = action.usd if outcome.usd is None else outcome.usd
        self.usd = None if usd is None or self.usd is None else Bill.total(self.usd, usd)
        self.record([ending(outcome.value)])


def _suspects(state: State) -> list[str]:
    """A node that blocks is at fault, unless it only kept sending work back."""
    found = []
    for node, each in state.nodes.items():
        if each.state == "blocked":
            about = state.outline["nodes"][node]
            found += [about["back"]] * (each.code == "force_terminated") + [node]
    return found


def _as_goal(task: Task) -> Task:
    return replace(task, input="\n".join([task.input, *with_letters(task.options)]))
