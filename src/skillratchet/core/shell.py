"""Running a user's command. Tasks and outputs reach it by file and stdin, never as shell text."""

import asyncio
import json
import os
import re
import shlex
import shutil
import signal
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Self

from skillratchet.core.errors import OperationalError, TimeLimitError, UserError
from skillratchet.core.identity import digest, media_digest
from skillratchet.core.steps import step_variables
from skillratchet.core.text import excerpt
from skillratchet.core.values import Step, Task

TEMPORARY_FAULT = 75  # EX_TEMPFAIL
_CANNOT_RUN = (126, 127)
_SHELL_WORDS = {"cd", "exit", "exec", "export", "for", "if", "case", "while", "read", "set", "."}
_INTERPRETER = re.compile(r"python[\d.]*|(ba|z)?sh|node|ruby|perl")
# It ends the command's processes if ours is killed. It is detached, so `wait` ignores it.
_WATCHER = "( ({{ read _; kill -9 0; }} </dev/fd/{}) >/dev/null 2>&1 & ); "
_MAX_OUTPUT = 16 << 20


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str


class ShellCommand:
    def __init__(self, line: str, folder: Path, seconds: float) -> None:
        self.line, self.folder, self._seconds = line, folder.resolve(), seconds
        try:
            words = shlex.split(line)
        except ValueError:  # such as an apostrophe in a comment or a here-document
            words = line.split()
        is_plain = words and words[0] not in _SHELL_WORDS and not set(words[0]) & set("=$({~!;|&<>")
        self.program = words[0] if is_plain else ""
        # Editing the script is a new agent, but a log that the command appends to is not.
        self.scripts = list(filter(_is_code, words))
        digests = [media_digest(str(self.folder / word)) for word in self.scripts]
        self.identity = digest(line, [each.removeprefix(str(self.folder)) for each in digests])

    def check(self, folder: Path | None = None) -> Self:
        """Refuse now what could only fail at every call."""
        try:
            program, *rest = shlex.split(self.line) or [""]
        except ValueError as error:
            raise UserError(f"The command {self.line!r} cannot be read: {error}.") from error
        if not program:
            raise UserError("The command is empty. Write it after 'command:'.")
        if not self.program:
            return self
        folder = folder or self.folder
        if not shutil.which(str(folder / program) if "/" in program else program):
            raise UserError(f"The command's program {program!r} is missing or not executable.")
        script = rest[0] if rest and _INTERPRETER.fullmatch(Path(program).name) else ""
        if _is_code(script) and not (set(script) & set("$~*") or (folder / script).exists()):
            raise UserError(f"The command's script {script!r} is missing.")
        return self

    async def run(
        self, task: Task, stdin: str, scratch: Path, paths: Mapping[str, Path]
    ) -> Finished:
        """Run with each of `paths` as a variable, and leave no process behind."""
        task_file, given, out, err = (scratch / name for name in ("task.json", "in", "out", "err"))
        about = {name: value for name, value in asdict(task).items() if name != "given_mark"}
        task_file.write_text(json.dumps(about, default=str))
        given.write_bytes(stdin.encode(errors="replace"))
        variables = {"TASK": task_file, **paths, **step_variables(task, scratch)}
        env = os.environ | {f"SKILLRATCHET_{name}": str(path) for name, path in variables.items()}
        with given.open("rb") as reading, out.open("wb") as stdout, err.open("wb") as stderr:
            process = await asyncio.create_subprocess_shell(
                _WATCHER.format(lifeline := _lifeline()) + self.line,
                pass_fds=[lifeline],
                stdin=reading,
                stdout=stdout,
                stderr=stderr,
                cwd=task.workdir if isinstance(task, Step) else self.folder,
                env=env,
                start_new_session=True,
            )
        try:
            code = await asyncio.wait_for(process.wait(), self._seconds)
        except TimeoutError:
            raise TimeLimitError(f"no answer within {self._seconds:g} seconds") from None
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
        finished = Finished(code, read_tail(out), read_tail(err))
        # In a graph, such a code may come from the work that is being tested.
        if (fault := fault_of(finished)) and not (fault.fatal and isinstance(task, Step)):
            raise fault
        return finished


def fault_of(done: Finished) -> OperationalError | None:
    if done.code not in (TEMPORARY_FAULT, *_CANNOT_RUN):
        return None
    message = f"the command exited with {done.code}: {excerpt(done.stderr, 300)}".strip(": ")
    return OperationalError(message, fatal=done.code in _CANNOT_RUN)


@cache
def _lifeline() -> int:
    """A pipe that nobody writes to, and that ends when this process does, however it dies."""
    return os.pipe()[0]


def _is_code(word: str) -> bool:
    suffixes = ".py", ".sh", ".js", ".mjs", ".ts", ".rb", ".pl", ".jar", ".toml", ".yaml", ".yml"
    return word.endswith(suffixes) or (word.startswith("./") and not Path(word).suffix)


def read_tail(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _MAX_OUTPUT, 0))
        return file.read().decode(errors="replace")
