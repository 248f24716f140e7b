"""The command line: parse, call, print."""

import json
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import asdict

from cyclopts import CycloptsError

from skillratchet.cli import (
    commands,
    experiment_commands,
    graph_commands,
    page_commands,
    result_commands,
    task_commands,
    video_commands,
)
from skillratchet.cli.app import DONE, MISTAKE, STOPPED, Outcome, app
from skillratchet.core.errors import Stopped, UserError
from skillratchet.core.secrets import Redactor
from skillratchet.core.text import printable

_MODULES = (
    commands,
    experiment_commands,
    graph_commands,
    page_commands,
    result_commands,
    task_commands,
    video_commands,
)


def main() -> int:
    as_json = "--json" in sys.argv[1:]
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if signal.getsignal(signal.SIGINT) == signal.SIG_IGN:  # as in a script's background job
        signal.signal(signal.SIGINT, lambda *_: None)  # users' tests must not inherit that
    try:
        command, arguments, _ = app.parse_args(print_error=False, exit_on_error=False)
        ours = sys.modules[command.__module__] in _MODULES
        with _stdout_to_stderr() if ours else nullcontext():
            outcome = command(*arguments.args, **arguments.kwargs)
    except (CycloptsError, UserError) as error:
        return _fail(str(error), MISTAKE, as_json)
    except Stopped as stop:
        return _fail(f"{stop} The same command goes on from here.", STOPPED, as_json)
    except KeyboardInterrupt:
        return _fail("Interrupted. The same command goes on from here.", STOPPED, as_json)
    if not isinstance(outcome, Outcome):
        return DONE
    if as_json:
        print(json.dumps(asdict(outcome.result), indent=2))
    else:
        from skillratchet.report.terminal import show

        show(outcome.lines())
    if outcome.then:
        sys.stdout.flush()
        outcome.then()
    return outcome.code


def _fail(message: str, code: int, as_json: bool) -> int:
    message = Redactor()(message)
    print("Error: " * (code == MISTAKE) + printable(message), file=sys.stderr)
    if as_json:
        print(json.dumps({"error": message, "exit_code": code}))
    return code


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    """Whatever the user's code and its children print must not get into our output."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, 1)
        os.close(stdout)
