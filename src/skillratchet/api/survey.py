"""What `init` finds in the folder: the tasks, the skill, and an agent whose key is set."""

import os
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from skillratchet.api.settings import DEFAULT_WORKSPACE
from skillratchet.core.errors import UserError
from skillratchet.models.spec import KEY_VARIABLES
from skillratchet.tasks.coding import is_coding
from skillratchet.tasks.columns import Layout
from skillratchet.tasks.formats import FORMATS
from skillratchet.tasks.load import load_tasks

_LOCAL_AGENT = "local:HuggingFaceTB/SmolLM2-360M-Instruct"
_HOSTED_AGENTS = {
    "anthropic:claude-haiku-5-5": KEY_VARIABLES["anthropic"],
    "openai:gpt-6-luna": KEY_VARIABLES["openai"],
    "gemini:gemini-3.5-flash-lite": KEY_VARIABLES["gemini"],
}
_TASK_FOLDERS = (".", "data", "evals", "tasks")
_PROMPTS = ("prompt.md", "prompt.txt", "system_prompt.md", "system_prompt.txt")
_INSTRUCTIONS = ("AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md")
_LISTED, _OURS = 8, "skillratchet"


@dataclass(frozen=True)
class Survey:
    """`notes` give the reasons for a choice that the user may not expect."""

    tasks: Path
    is_coding: bool
    skill: str | None
    agent: str
    notes: list[str]


def survey(flags: Mapping[str, Any]) -> Survey:
    layout = Layout(flags.get("columns", {}), flags.get("template"), needs_answer=False)
    tasks = Path(flags.get("tasks") or _task_file(flags, layout)).expanduser()
    coding = False
    with suppress(UserError):  # the project says what is wrong, since it knows every setting
        coding = any(is_coding(task.metadata) for task in load_tasks(tasks, layout)[0])
    # Most repositories have an AGENTS.md, which is not the prompt of the product in them.
    names = [*_INSTRUCTIONS, "SKILL.md"] if coding else ["SKILL.md", *_PROMPTS, *_INSTRUCTIONS]
    installed = [each for each in Path().glob(".*/skills/*/SKILL.md") if each.parent.name != _OURS]
    if len({each.parent.name for each in installed}) == 1:
        names.insert(len(names) if coding else -len(_INSTRUCTIONS), str(min(installed).parent))
    skill = next((name for name in names if Path(name).exists()), None)
    if "agent" in flags:
        return Survey(tasks, coding, skill, flags["agent"], [])
    agent, reason = _agent(coding)
    return Survey(tasks, coding, skill, agent, [reason])


def _task_file(flags: Mapping[str, Any], layout: Layout) -> Path:
    files = [
        path
        for folder in _TASK_FOLDERS
        for path in sorted(Path(folder).glob("[!.~]*"))
        if path.suffix.lower() in FORMATS and path.is_file()
    ]
    from_git = Path(flags.get("workspace", DEFAULT_WORKSPACE)).glob("tasks.jsonl")
    found = (
        [path for path in files if path.stem == "tasks"]
        or list(from_git)
        or [path for path in files if _has_tasks(path, layout)]
        or [path for path in files if path.suffix != ".json"]  # its columns may need naming
    )
    if len(found) == 1:
        return found[0]
    if found:
        names = ", ".join(shlex.quote(str(path)) for path in found[:_LISTED])
        raise UserError(f"Found {names}. Name one: skillratchet init --tasks FILE")
    from_history = " Or make tasks from this repository's commits: skillratchet tasks from-git"
    raise UserError(
        "Found no task file, such as a tasks.csv with the columns input and answer. "
        "Name one with --tasks FILE." + from_history * Path(".git").exists()
    )


def _has_tasks(path: Path, layout: Layout) -> bool:
    with suppress(UserError):
        return bool(load_tasks(path, layout))
    return False


def _agent(coding: bool) -> tuple[str, str]:
    """With the reason."""
    agents: Mapping[str, Any] = _HOSTED_AGENTS
    otherwise, what = _LOCAL_AGENT, "a small local model, which needs the extra 'local'"
    if coding:
        from skillratchet.api.coding_parts import VENDORS

        agents = {name: vendor.keys for name, vendor in VENDORS.items()}
        otherwise, what = "claude", "claude, which will need one"
    for agent, variables in agents.items():
        if variable := next((name for name in variables if os.environ.get(name)), None):
            return agent, f"{variable} is set, so the agent is {agent}."
    wanted = ", ".join(variables[0] for variables in agents.values())
    return otherwise, f"No key is set ({wanted}), so the agent is {what}."
