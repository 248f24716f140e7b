"""An experiment's thresholds, pairs and oracles, arranged for its page."""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from skillratchet.experiments.config import Gain, Hypotheses
from skillratchet.experiments.verdict import Cell, Verdict

# By whether the control and the treatment passed: a style, a sign and a meaning.
OUTCOMES = {
    (False, True): ("won", "+", "only the treatment passed"),
    (True, False): ("lost", "\N{MINUS SIGN}", "only the control passed"),
    (True, True): ("both", "=", "both passed"),
    (False, False): ("neither", "0", "neither passed"),
    None: ("due", "", "not in"),
}


class OracleTally(NamedTuple):
    name: str
    tag: str
    decides: bool
    passed: int
    failed: int


def threshold(registered: Hypotheses, name: str) -> float:
    """The least difference with which that hypothesis holds."""
    given = getattr(registered, name, None) or registered.gain
    return float(given.min_gain if isinstance(given, Gain) else -given.margin)


def pair_grid(result: Verdict) -> Iterator[tuple[Cell, list[tuple[str, str, str]]]]:
    """Each cell's outcomes, by repeat."""
    passes = {pair.id: (pair.control.passed, pair.treatment.passed) for pair in result.pairs}
    for cell in result.cells:
        ids = (f"{cell.family}/{cell.fixture}/{n}" for n in range(1, result.repeats + 1))
        yield cell, [OUTCOMES[passes.get(each)] for each in ids]


def oracle_tallies(result: Verdict) -> list[OracleTally]:
    tally = Counter((o.name, o.tag, o.decides, o.passed) for o in result.oracles)
    return [
        OracleTally(*oracle, tally[*oracle, True], tally[*oracle, False])
        for oracle in sorted({key[:3] for key in tally})
    ]
