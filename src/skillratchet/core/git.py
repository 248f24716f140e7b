"""Running git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.text import excerpt

_USUAL = ("PATH", "HOME", "XDG_CONFIG_HOME")
_PLAIN = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_ATTR_NOSYSTEM": "1",
}


class GitError(UserError):
    pass


def git(
    folder: Path, *arguments: str, given: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """With `env`, it has none of the user's settings. Without, it reads their repository."""
    usual = {name: os.environ[name] for name in _USUAL if name in os.environ}
    variables = usual if env is None else {"PATH": usual.get("PATH", os.defpath), **_PLAIN, **env}
    variables["GIT_NO_LAZY_FETCH"] = "1"  # which would write to a partial clone
    line = ["git", "-C", str(folder), *arguments]
    try:
        # In a session of its own, since after a Ctrl-C the calls in flight still finish.
        done = subprocess.run(
            line, input=given, capture_output=True, env=variables, start_new_session=True
        )
    except FileNotFoundError:
        raise UserError("Coding tasks need git. Install it, and put it on the path.") from None
    if done.returncode:
        raise GitError(excerpt(done.stderr.decode(errors="replace"), 400).removeprefix("fatal: "))
    return done.stdout
