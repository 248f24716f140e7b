"""The user's mistakes, a provider's faults and an agent's failures are different exceptions."""

from collections.abc import Iterator
from contextlib import contextmanager


class UserError(ValueError):
    """Bad input or settings. The message names the cause and what to change."""


class CostlyError(Exception):
    """An ending with no answer. `usd` is what the attempt is known to have cost."""

    usd: float | None = None
    trace = ""


class OperationalError(CostlyError):
    """A fault of transport or provider: retried, and never scored as a wrong answer.

    `fatal` means that waiting will not help, as with a bad key or an exhausted quota.
    `billed` means that the provider may have charged for the attempt.
    """

    def __init__(
        self,
        message: str = "operational error",
        *,
        retry_after: float | None = None,
        fatal: bool = False,
        billed: bool = False,
        usd: float | None = None,
    ) -> None:
        super().__init__(message)
        self.retry_after, self.fatal, self.billed, self.usd = retry_after, fatal, billed, usd


class StepLimitError(CostlyError):
    """The agent used all its steps without answering."""

    def __init__(self, message: str, trace: str) -> None:
        super().__init__(message)
        self.trace = trace


class TimeLimitError(CostlyError):
    """The user's function or command ran past its time limit."""


class Stopped(Exception):
    """The run cannot go on now, and the same call resumes it."""


class BudgetSpent(Stopped):
    """The next call would pass the cap."""


class Interrupted(Stopped):
    """The user pressed Ctrl-C."""


def reworded(message: str) -> str:
    """One of pydantic's, to follow the name of a key."""
    return message.removeprefix("Value error, ").replace("Input should", "it must")


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional package into its install command."""
    try:
        yield
    except ImportError as error:
        from importlib.metadata import requires

        parts = (each.partition(";") for each in requires("skillratchet") or ())
        packages = [f"'{package.strip()}'" for package, _, when in parts if f"'{extra}'" in when]
        command = f"pip install {' '.join(packages)}"
        raise UserError(f"{purpose} needs the extra '{extra}'. Run: {command}") from error


def refuse_above(limit: int, found: int, things: str, where: object) -> None:
    if found > limit:
        raise UserError(f"{where}: more than the limit of {limit:,} {things}.")
