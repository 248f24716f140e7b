"""A command as the scorer: exit code 0 passes."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from skillratchet.core.errors import TimeLimitError
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.shell import ShellCommand
from skillratchet.core.text import as_text, keep_ends
from skillratchet.core.values import Score, Task

_FEEDBACK_TOKENS = 1000


class CommandScorer:
    name = "command"
    needs_answer = instant = False
    models: Sequence[Model] = ()

    def __init__(self, command: ShellCommand) -> None:
        self._command, self.identity = command, command.identity

    def check(self, task: Task) -> None:
        pass

    async def score(self, task: Task, output: str, meter: Meter) -> Score:
        with TemporaryDirectory(prefix="skillratchet-") as folder:
            paths = {"OUTPUT": Path(folder, "output"), "ANSWER": Path(folder, "answer")}
            for path, text in zip(paths.values(), (output, as_text(task.answer)), strict=True):
                path.write_bytes(text.encode(errors="replace"))
            try:
                done = await self._command.run(task, output, Path(folder), paths)
            except TimeLimitError as error:  # such as tests on code that loops for ever
                return Score(0.0, f"The check gave {error}.")
        return Score(float(done.code == 0), keep_ends(done.stdout + done.stderr, _FEEDBACK_TOKENS))
