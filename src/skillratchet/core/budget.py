"""What a run may use, and what it has used."""

import math
from dataclasses import dataclass

from skillratchet.core.errors import UserError


@dataclass(frozen=True)
class Budget:
    """Caps on one run. `calls` counts rollouts plus teacher calls."""

    calls: int | None = None
    usd: float | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        for name, cap in vars(self).items():
            number = isinstance(cap, int | float) and not isinstance(cap, bool)
            if cap is not None and not (number and 0 < cap < math.inf):
                raise UserError(f"The budget's {name} must be a number above 0, not {cap!r}.")


@dataclass
class Spend:
    """What a run has used. `soft_usd` is the part of `usd` that is reserved, not measured."""

    calls: int = 0
    rollouts: int = 0
    teacher_calls: int = 0
    usd: float = 0.0
    soft_usd: float = 0.0
    input_tokens: int = 0
    output_tokens: int = 0
    unpriced_calls: int = 0  # rollouts of an agent that reports no cost
    faults: int = 0
    seconds: float = 0.0
