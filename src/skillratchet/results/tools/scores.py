"""Choosing among the scores that a tool logged."""

from collections.abc import Collection

from skillratchet.core.errors import UserError
from skillratchet.results.selection import Selection


def only_score(selection: Selection, names: Collection[str]) -> str | None:
    """The one that there is. Among several, the user chooses."""
    if len(names) > 1 and "score" not in selection.given:
        raise UserError(
            f"{selection.path} has the scores {', '.join(names)}. "
            f"Choose one, as in {selection.with_also(score=next(iter(names)))}"
        )
    return next(iter(names), None)
