"""The ways to confine a command: bubblewrap, sandbox-exec, or the user's container command."""

import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from skillratchet.agents.coding.toolchains import SYSTEM, search_path, tool_folders, within
from skillratchet.core.errors import UserError
from skillratchet.core.identity import digest
from skillratchet.core.secrets import is_secret_name
from skillratchet.core.text import fill, placeholders

ROOM, REPO = Path("/room"), Path("/room/repo")
CONTAINER = (
    "docker run --rm -i --init --network {{network}} --user {{user}} "
    "-v {{room}}:/room -v {{repo}}:/room/repo IMAGE"
)
_ROOTS_SECRETS = ("shadow", "shadow-", "gshadow", "gshadow-", "ssh", "ssl/private")
_MACOS_SYSTEM = ("/private/etc", "/private/var/db", "/private/var/select", "/Applications", "/dev")


@dataclass(frozen=True)
class Mounts:
    """The two folders that a command may write. `read_only` lies within `repo`."""

    room: Path
    repo: Path
    read_only: Sequence[Path] = ()


class Sandbox:
    """A command sees only what is shown to it. `hide` covers private paths that lie in that."""

    def __init__(self, container: str | None, readable: Sequence[Path], variables: Sequence[str]):
        self.container, self._readable, self._variables = container, readable, variables
        self.identity = digest(container, readable, self.variables(with_secrets=False))
        self.hidden: set[Path] = set()
        self._shown: list[Path] | None = None

    def hide(self, paths: Iterable[Path]) -> None:
        resolved = {path.resolve() for path in paths}
        self.hidden |= resolved
        for path in (each for each in resolved if within(each, SYSTEM)):
            self.hide_project(next((p for p in path.parents if (p / ".git").exists()), path))
        self._shown = None

    def hide_project(self, folder: Path) -> None:
        """One that lies among the system's folders, as /usr/src/app does."""
        if within(folder := folder.resolve(), SYSTEM) and folder not in (
            *SYSTEM,
            Path("/usr/local"),
        ):
            self.hidden.add(folder)

    def check(self) -> None:
        if missing := [path for path in self._readable if not path.exists()]:
            raise UserError(f"sandbox_read: there is no {missing[0]}.")
        if self.container and not {"room", "repo", "network"} <= {*placeholders(self.container)}:
            raise UserError(
                "sandbox must use {{room}}, {{repo}} and {{network}}, as in: " + CONTAINER
            )
        if not shutil.which(program := self._program()):
            raise self.refusal(f"{program} is not on the path")

    def check_variables(self) -> None:
        """Only before agents run, so that tests can be checked with no key."""
        if unset := [name for name in self._variables if name not in os.environ]:
            raise UserError(f"sandbox_env names {unset[0]}, which is not set.")

    def refusal(self, why: str) -> UserError:
        return UserError(
            f"Coding agents run only in a sandbox, and {why}. On Linux install bubblewrap "
            "(apt install bubblewrap) and allow user namespaces, or name a container command: "
            f'sandbox = "{CONTAINER}"'
        )

    def variables(self, with_secrets: bool) -> dict[str, str]:
        wanted = [name for name in self._variables if with_secrets or not is_secret_name(name)]
        path = {} if self.container else {"PATH": os.pathsep.join(map(str, search_path()))}
        return path | {name: os.environ[name] for name in wanted if name in os.environ}

    def own_variables(self) -> dict[str, str] | None:
        """Those of the confining program. A container's client needs the user's."""
        return None if self.container else {"PATH": os.environ.get("PATH", os.defpath)}

    def inside(self, mounts: Mounts) -> Mounts:
        """Paths that are alike in every rollout keep prompts equal, and cached."""
        return mounts if self._program() == "sandbox-exec" else Mounts(ROOM, REPO)

    def command(self, mounts: Mounts, network: bool) -> list[str]:
        if self.container:
            values = {"room": str(mounts.room), "repo": str(mounts.repo)}
            values["network"] = "bridge" if network else "none"
            values["user"] = f"{os.getuid()}:{os.getgid()}"
            return [fill(word, values) for word in self._words()]
        if self._shown is None:
            shown = {*filter(Path.exists, SYSTEM), Path("/etc/resolv.conf").resolve()}
            shown |= {*tool_folders(self.hidden), *(path.absolute() for path in self._readable)}
            self._shown = sorted(filter(Path.exists, shown))
        hidden = [*self.hidden, Path(tempfile.gettempdir()).resolve()]
        hidden += [Path("/etc", name) for name in _ROOTS_SECRETS]
        confine = _seatbelt if self._program() == "sandbox-exec" else _bubblewrap
        return confine(mounts, self._shown, [p for p in hidden if os.path.lexists(p)], network)

    def _program(self) -> str:
        if self.container:
            return self._words()[0]
        return "sandbox-exec" if sys.platform == "darwin" else "bwrap"

    def _words(self) -> list[str]:
        try:
            return shlex.split((self.container or "").replace("{{ ", "{{").replace(" }}", "}}"))
        except ValueError as error:
            raise UserError(f"sandbox cannot be read: {error}.") from error


def _bubblewrap(mounts: Mounts, shown: list[Path], hidden: list[Path], network: bool) -> list[str]:
    steps = [(Path("/tmp"), "--bind", str(mounts.room / "tmp"))]
    steps += [(ROOM, "--bind", str(mounts.room)), (REPO, "--bind", str(mounts.repo))]
    steps += [(REPO / p.relative_to(mounts.repo), "--ro-bind", str(p)) for p in mounts.read_only]
    sources = {path: path.resolve() for path in shown}
    for path, source in sources.items():
        above = [each for each in shown if each != path and path.is_relative_to(each)]
        covered = any(within(h, above) and path.is_relative_to(h) for h in hidden)
        if covered or not above:
            steps.append((path, "--ro-bind", str(source)))
    covers = [
        (place / path.relative_to(source), path.is_dir())
        for place, source in {**sources, REPO: mounts.repo}.items()
        for path in hidden
        if path.is_relative_to(source) and (place, path) != (REPO, source)
    ]
    for place, is_folder in dict(covers).items():
        steps.append((place, "--tmpfs", "") if is_folder else (place, "--ro-bind", os.devnull))
    steps.sort(key=lambda step: len(step[0].parts))
    line = ["bwrap", "--unshare-pid", "--unshare-ipc", "--die-with-parent", "--new-session"]
    line += ["--cap-drop", "ALL", "--proc", "/proc", "--dev", "/dev"]
    line += [] if network else ["--unshare-net"]
    return line + [word for place, *how in steps for word in (*how, str(place)) if word]


def _seatbelt(mounts: Mounts, shown: list[Path], hidden: list[Path], network: bool) -> list[str]:
    """The last rule that matches wins, so deeper paths come later. Paths go in as parameters."""
    rules = [(path.resolve(), "allow file-read-data") for path in shown]
    rules += [(Path(path), "allow file-read-data") for path in _MACOS_SYSTEM]
    rules += [(path, "allow file-read-data file-write*") for path in (mounts.room, mounts.repo)]
    rules += [(path, "deny file-write*") for path in mounts.read_only]
    rules += [(p, "deny file-read-data file-write*") for p in hidden if p != mounts.repo]
    rules.sort(key=lambda rule: len(rule[0].parts))
    profile = [
        "(version 1) (allow default) (deny file-read-data file-write*)",
        '(allow file-read-data (literal "/")) (allow file-write* (subpath "/dev"))',
        *(f'({rule} (subpath (param "P{n}")))' for n, (_, rule) in enumerate(rules)),
        *["(deny network*)"] * (not network),
    ]
    given = [word for n, (path, _) in enumerate(rules) for word in ("-D", f"P{n}={path}")]
    return ["sandbox-exec", *given, "-p", "\n".join(profile)]
