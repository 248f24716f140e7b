"""Pages, from templates in which every value is escaped."""

import time
from collections.abc import Sequence
from functools import cache

import jinja2

from skillratchet.core.bill import cost
from skillratchet.core.text import count, excerpt
from skillratchet.graphs.status import GraphRun
from skillratchet.graphs.stepping import STEPS_A_RETRY
from skillratchet.report.graph_layout import HEIGHT, WIDTH, picture

MOST_ROWS = 200


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"count": count, "excerpt": excerpt, "cost": cost, "clock": _clock}
    return environment


def graph_page(run: GraphRun | None, runs: Sequence[int], token: str, nonce: str) -> str:
    drawn = {"picture": run and picture(run), "box": (WIDTH, HEIGHT), "most": MOST_ROWS}
    drawn["steps"] = STEPS_A_RETRY
    template = _templates().get_template("graph.html")
    return template.render(run=run, runs=runs, token=token, nonce=nonce, **drawn)


def _clock(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at))
