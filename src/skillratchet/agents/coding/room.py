"""One rollout's folders, and running commands confined to them."""

import asyncio
import os
import shlex
import signal
import time
import uuid
from collections.abc import AsyncIterator, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from skillratchet.agents.coding.sandbox import Mounts, Sandbox
from skillratchet.agents.coding.toolchains import within
from skillratchet.core.errors import OperationalError
from skillratchet.core.shell import Finished, read_tail
from skillratchet.core.text import excerpt

_LOOK_SECONDS, _GRACE_SECONDS, _PROBE_SECONDS = 0.25, 5, 120
_MOST_PRINTED = 256 << 20
# It comes on stdin, so that no credential is in a file or an argument. The end of stdin, which
# our death causes too, ends the command: killing a container's client would not.
_LAUNCHER = """{{ exec 9<&0; {exports}
cd {repo} && : >{mark} || exit
(read _ <&9; kill -9 0) >/dev/null 2>&1 &
sh -c {line} <{given} 9<&-; exit $?; }}
"""


@dataclass(frozen=True)
class Ended(Finished):
    """`cut` is "timeout", or why the watcher stopped it. `idle` is how long it was silent."""

    cut: str = ""
    idle: float = 0.0


class Room:
    """`host` has its folders as we see them, and `inside` as its commands do."""

    def __init__(self, sandbox: Sandbox, root: Path, workdir: Path | None) -> None:
        self._sandbox, self._root = sandbox, root
        # Hooks written there would run outside the sandbox, at the user's next commit.
        guarded = [workdir / ".git"] if workdir and (workdir / ".git").exists() else []
        self.host = Mounts(root / "room", workdir or root / "repo", guarded)
        self.inside = sandbox.inside(self.host)
        for name in ("repo", "room/repo", "room/home", "room/tmp"):
            (root / name).mkdir(parents=True)
        if path := sandbox.variables(False).get("PATH"):  # a login shell resets it
            self.write("home/.profile", f"export PATH={shlex.quote(path)}\n")

    def write(self, name: str, content: str | bytes, mode: str = "644") -> Path:
        """Its path inside. Write before any command runs, since one may leave links."""
        (path := self.host.room / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        path.chmod(int(mode[-3:], 8) or 0o644)
        return self.inside.room / name

    def files(self, pattern: str) -> list[Path]:
        """Plain files only: a link could point at anything of the user's."""
        found = self.host.room.glob(pattern)
        return sorted(path for path in found if path.is_file() and path.resolve() == path)

    async def run(
        self,
        line: str,
        seconds: float,
        *,
        stdin: str = "",
        env: Mapping[str, str] | None = None,
        network: bool = False,
        watch: Callable[[], str] = str,
    ) -> Ended:
        """`watch` gives a reason to stop the command, if there is one."""
        name, inside = uuid.uuid4().hex, self.inside
        variables = {"HOME": inside.room / "home", "TMPDIR": inside.room / "tmp", "LANG": "C.UTF-8"}
        variables |= {**self._sandbox.variables(False), **(env or {})}
        script = _LAUNCHER.format(
            exports="".join(f"export {k}={shlex.quote(str(v))}; " for k, v in variables.items()),
            repo=shlex.quote(str(inside.repo)),
            mark=shlex.quote(str(inside.room / f".{name}.began")),
            line=shlex.quote(line),
            given=shlex.quote(str(self.write(f".{name}", stdin))),
        )
        out, err = self._root / "stdout", self._root / "stderr"
        with out.open("wb") as stdout, err.open("wb") as stderr:
            process = await asyncio.create_subprocess_exec(
                *self._sandbox.command(self.host, network),
                *("sh", "-s"),
                stdin=asyncio.subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                env=self._sandbox.own_variables(),
                start_new_session=True,
            )
        assert process.stdin
        exited, cut, late = asyncio.ensure_future(process.wait()), "", time.monotonic() + seconds
        try:
            process.stdin.write(script.encode(errors="replace"))
            while not cut and not (await asyncio.wait([exited], timeout=_LOOK_SECONDS))[0]:
                flood = out.stat().st_size + err.stat().st_size > _MOST_PRINTED
                cut = "timeout" if time.monotonic() > late else "it printed without end" * flood
                cut = cut or watch()
        finally:
            process.stdin.close()
            await asyncio.wait([exited], timeout=_GRACE_SECONDS)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        idle = time.time() - out.stat().st_mtime
        ended = Ended(await exited, read_tail(out), read_tail(err), cut, idle)
        if not (self.host.room / f".{name}.began").exists() and not ended.stdout:
            said = excerpt(ended.stderr, 300) or "it ran nothing from its stdin"
            raise OperationalError(f"the sandbox did not start ({said})", fatal=True, usd=0.0)
        return ended


@asynccontextmanager
async def open_room(sandbox: Sandbox, workdir: Path | None = None) -> AsyncIterator[Room]:
    """With a `workdir`, commands work in that folder of the user's instead of a fresh one."""
    if sandbox.container and workdir and any(within(p, [workdir]) for p in sandbox.hidden):
        advice = "Put the workspace outside the working folder"
        raise OperationalError(f"a container could read the journal. {advice}", fatal=True, usd=0.0)
    folder = TemporaryDirectory(prefix="skillratchet-", ignore_cleanup_errors=True)
    try:
        yield Room(sandbox, Path(folder.name).resolve(), workdir)
    finally:
        await asyncio.to_thread(folder.cleanup)


def try_out(sandbox: Sandbox, line: str = "true") -> Ended:
    """Run a line, unless the sandbox does not start or does not confine."""

    async def attempt() -> Ended:
        async with open_room(sandbox) as room:
            outside = shlex.quote(str(room.host.room.parent / "stdout"))
            test = f"if cat {outside} >/dev/null 2>&1; then echo open; else {line}; fi"
            return await room.run(test, _PROBE_SECONDS)

    sandbox.check()
    with ThreadPoolExecutor(1) as pool:  # a notebook's thread has a running loop
        try:
            ended = pool.submit(asyncio.run, attempt()).result()
        except OperationalError as error:
            raise sandbox.refusal(str(error)) from None
    if ended.stdout == "open\n":
        raise sandbox.refusal("this one can read files that were not given to it")
    return ended
