"""What `graph lint` finds."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Problem:
    """`where` is the edge, or else the node."""

    code: str
    where: str
    message: str
    fix: str
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        return f"{self.where}: {self.message} {self.fix} [{self.code}]"


@dataclass(frozen=True)
class Lint:
    ok: bool
    errors: list[Problem]
    warnings: list[Problem]
    nodes: list[str]
