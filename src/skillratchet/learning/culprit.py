"""Finding the change that breaks something."""

from collections.abc import Awaitable, Callable


async def first_to_break(changes: list[int], holds: Callable[[list[int]], Awaitable[bool]]) -> int:
    """By bisection. It is taken that all is well with none of the changes, and not with all."""
    good, bad = 0, len(changes)
    while bad - good > 1:
        middle = (good + bad) // 2
        good, bad = (middle, bad) if await holds(changes[:middle]) else (good, middle)
    return changes[good]
