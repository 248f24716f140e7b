"""What all commands share. Each imports its job when called, which keeps `--help` quick."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from skillratchet.cli.flags import Flags

DONE, CHECK_FAILED, MISTAKE, STOPPED = range(4)
NO_FLAGS = Flags()
Json = Annotated[bool, Parameter(name="--json", negative=(), help="Print one JSON document.")]

app = App(
    name="skillratchet",
    help="Teach an agent from its failures, and keep only what provably helps.",
    help_format="plaintext",
    result_action="return_value",
    default_parameter=Parameter(show_default=False),
)


@dataclass(frozen=True)
class Outcome:
    result: Any
    lines: Callable[[], Iterable[Any]]
    code: int = DONE
    then: Callable[[], None] | None = None  # once the result is printed


def exit_code(status: str) -> int:
    return STOPPED if status == "incomplete" else DONE


def job(
    call: Callable[..., Any],
    lines: Callable[[Any], Iterable[Any]],
    flags: Flags,
    dry_run: bool,
    **options: Any,
) -> Outcome:
    from skillratchet.api.plan import Plan
    from skillratchet.report.terminal import plan_lines

    result = call(**flags.settings(), **options, dry_run=dry_run)
    if isinstance(result, Plan):
        return Outcome(result, lambda: plan_lines(result))
    status = result.verdict if hasattr(result, "verdict") else result.status
    return Outcome(result, lambda: lines(result), exit_code(status))


def workspace_setting(workspace: Path | None, config: Path | None) -> dict[str, Any]:
    settings = Flags(workspace=workspace, config=config).settings()
    return {name: value for name, value in settings.items() if name == "workspace"}
