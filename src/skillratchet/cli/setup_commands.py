"""The commands that set up a project, a shell or a coding agent, and check the set-up."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from skillratchet.cli.app import CHECK_FAILED, DONE, NO_FLAGS, Json, Outcome, app
from skillratchet.cli.flags import Flags
from skillratchet.core.errors import UserError
from skillratchet.core.text import count


@dataclass(frozen=True)
class Completion:
    script: str


@app.command(sort_key=1)
def init(
    *,
    snapshot: Annotated[str | None, Parameter(name="--from")] = None,
    flags: Flags = NO_FLAGS,
    json: Json = False,
) -> Outcome:
    """Write skillratchet.toml for the tasks and the skill in this folder.

    Args:
        snapshot: Start from this snapshot's file or name, with its pools and baseline.
    """
    from skillratchet.api import starting

    if flags.config:
        raise UserError("init writes ./skillratchet.toml, and takes no --config.")
    started = (
        starting.init_from(snapshot, flags.given()) if snapshot else starting.init(flags.given())
    )
    wrote = f"Wrote {', '.join(started.created)}, for {count(started.tasks, 'task')}."
    lines = [started.config, wrote, *started.notes, f"Next: {started.next}"]
    return Outcome(started, lambda: lines)


@app.command(sort_key=13)
def doctor(*, flags: Flags = NO_FLAGS, json: Json = False) -> Outcome:
    """Check the install, settings, tasks, keys and workspace, without making a call."""
    from skillratchet.api.doctor import doctor as examine

    result = examine(flags.config, flags.given())
    lines = [
        (f"{'ok  ' if each.ok else 'FAIL'} {each.name}: {each.detail}", "" if each.ok else "red")
        for each in result.checks
    ]
    return Outcome(result, lambda: lines, DONE if result.ok else CHECK_FAILED)


@app.command(sort_key=14)
def install_skill(*folders: Path, json: Json = False) -> Outcome:
    """Teach Claude Code and Codex to use skillratchet, with an Agent Skill.

    Args:
        folders: Folders of skills (.claude/skills and .agents/skills, in this project).
    """
    from skillratchet.api.guide import install_own_skill

    done = install_own_skill(folders)
    return Outcome(done, lambda: [f"The skill is in {path}." for path in done.paths])


@app.command(sort_key=15)
def completion(shell: Literal["bash", "zsh", "fish"], /, *, json: Json = False) -> Outcome:
    """Print the script with which a shell completes commands and flags.

    bash, in ~/.bashrc: eval "$(skillratchet completion bash)"

    zsh, in ~/.zshrc after compinit: eval "$(skillratchet completion zsh)"

    fish, in config.fish: skillratchet completion fish | source
    """
    script = app.generate_completion(shell=shell)
    if shell == "bash":  # where it has nothing to offer, as for a run or a file, files are offered
        script = script.replace(" -F _skillratchet", " -o default -F _skillratchet")
    if shell == "zsh":  # cyclopts writes it for a folder of functions, where it needs no compdef
        script += "compdef _cyclopts_skillratchet skillratchet\n"
    return Outcome(Completion(script), script.splitlines)
