"""What a page shows."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Page:
    """`kind` names its template. `opened` has the held-out tasks that it shows, by pool."""

    kind: str
    name: str
    shows: dict[str, Any]
    opened: dict[str, list[str]] = field(default_factory=dict)
