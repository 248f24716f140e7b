"""What differs between Claude Code, Codex and a command: how each is started, and read."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from skillratchet.agents.coding.kit import Kit
from skillratchet.agents.coding.room import Ended, Room
from skillratchet.core.errors import (
    CostlyError,
    OperationalError,
    StepLimitError,
    TimeLimitError,
    UserError,
)
from skillratchet.core.faults import as_fault
from skillratchet.core.identity import digest, media_digest
from skillratchet.core.secrets import treat_as_secret
from skillratchet.core.text import as_text, dollars, excerpt, keep_ends
from skillratchet.models.prices import Tokens
from skillratchet.models.spec import ModelOptions
from skillratchet.skills.blocks import front_matter

# An assumption, for plans: a small task of about ten turns, most of its input cached.
TYPICAL = Tokens(150_000, 3_000, cache_read_tokens=130_000)
_STOP_AT = 0.9  # of a call's dollars, since a program notices only after a request
_RESULT_TOKENS = 300
_STALL_SECONDS, _RATE_WAIT = 300, 60.0  # each new attempt is a whole rollout, so it waits long
_OWN_DOING = re.compile(
    r"ran out of room|context.(window|length)|too (long|large)|content filter|flagged",
    re.IGNORECASE,
)
_SPENT = re.compile(r"quota exceeded|usage limit|hit your .*limit|credit balance", re.IGNORECASE)
_ROUTE = (
    "HTTPS_PROXY",
    "https_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
)


@dataclass(frozen=True)
class Limits:
    """Of one call."""

    usd: float
    steps: int
    seconds: float

    @property
    def stop_usd(self) -> float:
        return round(self.usd * _STOP_AT, 9)

    def passed(self, limit: Literal["usd", "steps", "seconds"]) -> str:
        return {
            "usd": f"it was not done for {dollars(self.usd)} (agent_usd)",
            "steps": f"it was not done in {self.steps} steps (max_steps)",
            "seconds": f"it was not done in {self.seconds:g} seconds",
        }[limit]


@dataclass
class Transcript:
    """`seen` is all that its tools showed it. `ending` is None if it finished by itself."""

    message: str = ""
    lines: list[str] = field(default_factory=list)
    seen: list[str] = field(default_factory=list)
    usd: float | None = None
    turns: int = 0
    ending: CostlyError | None = None

    def acted(self, tool: str, arguments: Any) -> None:
        self.lines.append(f"> {tool}: {keep_ends(as_text(arguments), _RESULT_TOKENS)}")

    def saw(self, text: str) -> None:
        self.seen.append(text)
        self.lines += filter(None, [keep_ends(text.strip(), _RESULT_TOKENS)])

    def said(self, text: str) -> None:
        self.message = text
        self.lines.append(text)

    def has_read(self, text: str) -> bool:
        """By a line of its body, whichever tool showed it. Descriptions are always in view."""
        body = text.removeprefix(front_matter(text))
        telling = max(map(str.strip, body.splitlines()), key=len, default="")[:80]
        return bool(telling) and any(telling in each for each in self.seen)


class Program(Protocol):
    name: str
    identity: str
    server: str  # where its model is, if not at its provider
    release: str  # changes when the program is updated
    instructions: str  # the file that it loads at the start
    skills: str  # the folder of its Agent Skills
    own_folder: str  # in HOME
    usd: float | None  # the most for a call, if known
    typical_usd: float | None

    def probe(self) -> str:
        """A line that prints its version, or fails in a sandbox where it cannot run."""

    def credentials(self) -> dict[str, str]: ...

    def launch(self, room: Room, kit: Kit | None) -> tuple[str, dict[str, str]]:
        """Its line and variables. The prompt comes on stdin, and the `kit` is placed already."""

    def watch(self, room: Room) -> str:
        """The limit that it has passed, if it does not keep to them itself."""

    def read(self, room: Room, ended: Ended) -> Transcript: ...

    def has_read(self, kit: Kit, transcript: Transcript) -> bool: ...


class Vendor:
    """What Claude Code and Codex share."""

    command: str
    package: str
    keys: Sequence[str]
    url_variable: str

    def __init__(self, model: str, options: ModelOptions, limits: Limits, contained: bool) -> None:
        self._model, self._options, self._limits = model, options, limits
        self._url = options.url or os.environ.get(self.url_variable)
        self.name = f"{self.command}:{model}".rstrip(":")
        self.server = self._url or ""
        self.identity = digest(self.name, options.url, limits.usd, limits.steps)
        self.usd: float | None = limits.usd
        found = None if contained else shutil.which(self.command)
        self._path = self.command if contained else found and str(Path(found).resolve())
        files = [found, str(Path(found).resolve().parents[1] / "package.json")] if found else []
        self.release = digest([media_digest(file).removeprefix(file) for file in files])
        # A provider's key goes to another server only when the user names it for that server.
        self._keys = [options.key_env] if options.key_env else [] if options.url else self.keys
        for variable in self._keys:
            treat_as_secret(variable)

    def probe(self) -> str:
        if not self._path:
            raise UserError(
                f"{self.command} is not on the path. Run: npm install -g {self.package}"
            )
        return self._line("--version")

    def credentials(self) -> dict[str, str]:
        """The first that is set, under a name that the program reads."""
        for variable in self._keys:
            if value := os.environ.get(variable, "").strip():
                return {variable if variable in self.keys else self.keys[0]: value}
        if self._keys:
            raise UserError(
                f"{self.name} needs a key or a subscription token: set {' or '.join(self._keys)}. "
                "Its own login is not used, since each rollout has a fresh HOME."
            )
        return {self.keys[0]: "none"}

    def has_read(self, kit: Kit, transcript: Transcript) -> bool:
        return kit.name is None or transcript.has_read(kit.skill.files["SKILL.md"])

    def _line(self, *arguments: object) -> str:
        return shlex.join(map(str, [self._path, *arguments]))

    def _variables(self) -> dict[str, str]:
        return {
            name: os.environ[name] for name in _ROUTE if name in os.environ
        } | self.credentials()

    def _refused(self, message: str, status: int | None) -> CostlyError:
        """Unless it is about the conversation, what a provider refuses is a fault."""
        if status == 413 or (status in (None, 400) and _OWN_DOING.search(message)):
            return StepLimitError(excerpt(message, 300), "")
        error = _ApiError(excerpt(message, 300))
        error.status = status
        fault = as_fault(error) or OperationalError(str(error), fatal=bool(status))
        fault.fatal |= bool(_SPENT.search(message))
        fault.retry_after = fault.retry_after and _RATE_WAIT
        advice = f". Check {next(iter(self.credentials()))}" * (status in (401, 403))
        fault.args = (f"{self.name}: {str(error).rstrip('.')}{advice}",)
        return fault

    def _out_of_time(self, ended: Ended, in_tool: bool) -> CostlyError:
        """A long silence while it waits for its model is the provider's."""
        if not in_tool and ended.idle > min(_STALL_SECONDS, self._limits.seconds / 2):
            return self._no_result(ended)
        return TimeLimitError(self._limits.passed("seconds"))

    def _no_result(self, ended: Ended) -> OperationalError:
        said = excerpt(keep_ends(ended.stderr or ended.stdout, 80), 400)
        why = "no reply came in time" if ended.cut else f"it exited with {ended.code} and no result"
        return OperationalError(f"{self.name}: {why}. {said}".strip(". "), billed=True)


class _ApiError(Exception):
    status: int | None = None


def events(text: str) -> Iterator[Mapping[str, Any]]:
    """A half-written line is skipped."""
    for line in text.split("\n"):
        with suppress(ValueError):
            if isinstance(event := json.loads(line), dict):
                yield event
