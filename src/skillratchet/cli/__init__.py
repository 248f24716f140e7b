"""The command line: parse, call, print."""

import difflib
import json
import shlex
import signal
import sys
from contextlib import nullcontext, suppress
from dataclasses import fields
from itertools import islice
from typing import Any

from cyclopts import CycloptsError, UnknownCommandError, UnusedCliTokensError

from skillratchet.cli import (
    commands,
    experiment_commands,
    graph_commands,
    page_commands,
    result_commands,
    setup_commands,
    task_commands,
    video_commands,
)
from skillratchet.cli.app import DONE, MISTAKE, STOPPED, Outcome, app
from skillratchet.cli.streams import open_streams, stdout_to_stderr
from skillratchet.core.errors import Stopped, UserError
from skillratchet.core.garbage import fewer_collections
from skillratchet.core.secrets import Redactor
from skillratchet.core.text import printable

_PIECES_A_WRITE = 10_000
_MODULES = (
    commands,
    experiment_commands,
    graph_commands,
    page_commands,
    result_commands,
    setup_commands,
    task_commands,
    video_commands,
)


def main() -> int:
    as_json = "--json" in sys.argv[1:]
    open_streams()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a script's background job
        signal.signal(signal.SIGINT, lambda *_: None)  # users' tests must not inherit that
    try:
        command, arguments, _ = app.parse_args(print_error=False, exit_on_error=False)
        ours = sys.modules[command.__module__] in _MODULES
        with stdout_to_stderr() if ours else nullcontext(), fewer_collections():
            outcome = command(*arguments.args, **arguments.kwargs)
        if not isinstance(outcome, Outcome):
            return DONE
        _print(outcome, as_json)
    except CycloptsError as error:
        return _fail(_explained(error), MISTAKE, as_json)
    except UserError as error:
        return _fail(str(error), MISTAKE, as_json)
    except Stopped as stop:
        return _fail(f"{stop} The same command goes on from here.", STOPPED, as_json)
    except KeyboardInterrupt:
        return _fail("Interrupted. The same command goes on from here.", STOPPED, as_json)
    if outcome.then:
        outcome.then()
    return outcome.code


def _print(outcome: Outcome, as_json: bool) -> None:
    if as_json:
        _print_json(outcome.result)
    else:
        from skillratchet.report.terminal import show

        show(outcome.lines())


def _print_json(result: object) -> None:
    """Piece by piece, since a long run's traces are not in memory."""
    pieces = json.JSONEncoder(indent=2, default=_by_field).iterencode(result)
    while some := "".join(islice(pieces, _PIECES_A_WRITE)):
        sys.stdout.write(some)
    print()


def _by_field(value: Any) -> dict[str, Any]:
    return {each.name: getattr(value, each.name) for each in fields(value)}


def _explained(error: CycloptsError) -> str:
    """cyclopts suggests commands, flags and choices. These are the slips that it leaves."""
    words = error.unused_tokens or [""]
    command = " ".join([*app.name, *(error.command_chain or ())])
    if isinstance(error, UnusedCliTokensError):
        return f"`{command}` has no use for {shlex.join(words)}. See `{command} --help`."
    if isinstance(error, UnknownCommandError):
        if close := difflib.get_close_matches(words[0], ["--help", "--version"], n=1, cutoff=0.75):
            return f'Unknown command "{words[0]}". Did you mean {close[0]}?'
        if words[0].startswith("-"):
            return f"Flags go after the command: {command} COMMAND {words[0]}"
    return str(error)


def _fail(message: str, code: int, as_json: bool) -> int:
    message = Redactor()(message)
    print("Error: " * (code == MISTAKE) + printable(message), file=sys.stderr)
    if as_json:
        with suppress(UserError):  # stdout is full, and stderr has the message
            print(json.dumps({"error": message, "exit_code": code}))
    return code
