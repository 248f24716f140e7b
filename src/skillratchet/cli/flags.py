"""The flags that override skillratchet.toml."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from skillratchet.core.errors import UserError

Switch = Annotated[bool, Parameter(negative=())]
Repeated = Annotated[list[str] | None, Parameter(negative=())]
Params = Annotated[list[str] | None, Parameter(negative=(), alias="--param")]
_BUDGET = ("calls", "usd", "minutes")


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class Flags:
    config: Path | None = None
    """The settings file, if not ./skillratchet.toml."""
    tasks: Path | None = None
    """A JSONL, JSON, CSV, TSV, xlsx or Parquet file."""
    agent: str | None = None
    """PROVIDER:MODEL, claude, codex, video, python:FILE.py:NAME, command:COMMAND, graph:FILE."""
    node_agent: str | None = None
    """The agent of a graph's nodes that name none."""
    params: Params = None
    """NAME=VALUE, for a graph. Repeat it for more."""
    skill: Path | None = None
    """The skill's file or folder."""
    skill_text: str | None = None
    """The skill as text."""
    teacher: str | None = None
    """A model, examples, or python:FILE.py:NAME."""
    scorer: str | None = None
    """choice, exact, numeric, contains, regex, json, judge:MODEL, command:... or python:..."""
    rubric: str | None = None
    """What a judge grades against."""
    columns: Repeated = None
    """FIELD=COLUMN, such as answer=category or input=context,question. Repeat it for more."""
    template: str | None = None
    """Builds the input from columns, such as "{{context}} {{question}}"."""
    options: str | None = None
    """Options for all tasks: answers, none, or a list with commas."""
    tools: Repeated = None
    """FILE.py:NAME of a tool for a model agent. Repeat it for more."""
    max_steps: int | None = None
    """Model calls in one rollout with tools (10; 100 for claude and codex)."""
    calls: int | None = None
    """Cap on rollouts plus teacher calls."""
    usd: float | None = None
    """Cap on dollars (2 for a paid model)."""
    minutes: float | None = None
    """Cap on running time."""
    agent_usd: float | None = None
    """The most that one rollout of a function, a command, claude or codex costs (1 for those)."""
    agent_version: str | None = None
    """Change it when the agent changes outside its own source."""
    sandbox: str | None = None
    """A container command for coding agents, instead of bubblewrap or sandbox-exec."""
    sandbox_read: Repeated = None
    """A folder that the sandbox may read, beyond the tools on the path. Repeat it for more."""
    sandbox_env: Repeated = None
    """A variable to pass into the sandbox. Repeat it for more."""
    videos: Path | None = None
    """The folder of the tasks' videos, if not that of the task file."""
    video_index: Path | None = None
    """The folder for videos' trees (videos in the workspace)."""
    video_skills: str | None = None
    """Who picks the video agent's skill: type (the task's, by default), agent or off."""
    vision: str | None = None
    """The model that looks at frames, or none."""
    workspace: Path | None = None
    """The workspace's folder (.skillratchet)."""
    concurrency: int | None = None
    """Calls at once (32; 4 in a sandbox)."""
    cluster: str | None = None
    """A Dask scheduler's address, to make the calls on its workers, or none."""
    timeout: float | None = None
    """Seconds for one function, command or request (600; 1800 in a sandbox)."""
    seed: int | None = None
    """For the split and the search (0)."""
    test_ratio: float | None = None
    """The test pool's share of groups (0.2, or 0 below 300 tasks)."""
    val_ratio: float | None = None
    """Validation's share of the rest (0.4)."""
    val_wrong_min: int | None = None
    """For split, the fewest failed tasks that validation must have (20)."""
    max_skill_tokens: int | None = None
    """The skill's size limit (its size now, plus 2000)."""
    margin: float | None = None
    """For audit, the difference in score that counts as none, as a fraction (0.05)."""
    keep_going: Switch = False
    """Go on when nearly every rollout crashes or fails exact match."""
    quiet: Switch = False
    """No notes or progress."""

    def given(self) -> dict[str, Any]:
        """The flags that were set, in the config file's terms."""
        given = {k: v for k, v in vars(self).items() if v is not None and v is not False}
        given.pop("config", None)
        if budget := {name: given.pop(name) for name in _BUDGET if name in given}:
            given["budget"] = budget
        if self.columns:
            given["columns"] = dict(map(_mapping, self.columns))
        if self.params:
            given["params"] = dict(map(_parameter, self.params))
        if self.options not in (None, "answers", "none"):
            given["options"] = [option.strip() for option in given["options"].split(",")]
        return given

    def settings(self) -> dict[str, Any]:
        from skillratchet.api.config import load_settings

        return {"tasks": None, "agent": None} | load_settings(self.config, self.given())


@dataclass(frozen=True, kw_only=True)
class SandboxFlags:
    """Those of the commands that take few settings."""

    usd: float | None = None
    """Cap on dollars."""
    concurrency: int | None = None
    """Pairs or commits at once (4)."""
    sandbox: str | None = None
    """A container command, instead of bubblewrap or sandbox-exec."""
    sandbox_read: Repeated = None
    """A further folder that the sandbox may read."""
    sandbox_env: Repeated = None
    """A further variable to pass into the sandbox."""
    quiet: Switch = False
    """No notes or progress."""


def _parameter(flag: str) -> tuple[str, str]:
    name, equals, value = flag.partition("=")
    if not equals:
        raise UserError(f"--param {flag}: write NAME=VALUE.")
    return name.strip(), value


def _mapping(flag: str) -> tuple[str, str | list[str]]:
    name, equals, columns = flag.partition("=")
    if not equals or "=" in columns:
        raise UserError(
            f"--columns {flag}: write FIELD=COLUMN, and repeat the flag for each field."
        )
    return name.strip(), columns.split(",") if "," in columns else columns
