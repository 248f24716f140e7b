"""Pages, from templates in which every value is escaped, and every key masked."""

import base64
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol
from urllib.parse import urlencode

import jinja2
from jinja2.runtime import Context
from markupsafe import Markup, escape

from skillratchet.core.bill import cost
from skillratchet.core.secrets import Redactor
from skillratchet.core.text import count, dollars, excerpt, points, printable
from skillratchet.experiments import markdown
from skillratchet.graphs.stepping import STEPS_A_RETRY
from skillratchet.report import (
    audit,
    audit_layout,
    charts,
    comparison,
    experiment,
    experiment_layout,
    figures,
    graph_layout,
    history,
    pools,
    scoring,
    terminal,
    verdicts,
    video,
)
from skillratchet.video.tree import clock

MOST_ROWS = 200
GENERATOR = '<meta name="generator" content="skillratchet">'
_OFFLINE = "default-src 'none'; style-src 'nonce-{0}'; img-src data:; base-uri 'none'"
_SERVED = "script-src 'nonce-{0}'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'"


class Shown(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def name(self) -> str: ...
    @property
    def shows(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True)
class Links:
    """A server has a `token`, and every page. A file has only the pages in `names`."""

    token: str | None
    names: Collection[str]

    def url(self, path: str, **query: object) -> Markup:
        return escape(f"{path}?{urlencode(query | {'token': self.token})}")

    def to_run(self, number: int) -> str:
        if self.token:
            return self.url("/", run=number)
        return f"#{_anchor(name)}" if (name := f"run {number}") in self.names else ""

    def to_index(self) -> str:
        return self.url("/index") if self.token else "#runs" * ("runs" in self.names)


def document(pages: Sequence[Shown], nonce: str, token: str | None = None) -> str:
    """The first page is the one that it opens on. With a `token`, it follows its server."""
    shared = {"links": Links(token, {each.name for each in pages}), "redact": Redactor()}
    articles = []
    for page in pages:
        anchor = _anchor(page.name)
        given = {**page.shows, **shared, "name": page.name, "at": "" if token else f"{anchor}-"}
        articles.append((anchor, _templates().get_template(f"{page.kind}.html").make_module(given)))
    # A server sends the policy as a header.
    head = {"nonce": escape(nonce), "policy": None if token else escape(policy(nonce, False))}
    return _templates().get_template("base.html").render(articles=articles, **shared, **head)


def policy(nonce: str, served: bool) -> str:
    """Should any text ever get past the escaping, it could still run and fetch nothing."""
    return "; ".join([_OFFLINE, *[_SERVED] * served]).format(nonce)


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_as_shown,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    plain = count, excerpt, cost, dollars, points, clock, figures.interval_of, terminal.when
    environment.filters |= {each.__name__: each for each in plain}
    environment.filters |= {"time_of_day": _time_of_day, "jpeg": _jpeg, "number": "{:,}".format}
    words = audit, comparison, experiment, figures, history, markdown, pools, scoring, verdicts
    for module in (*words, terminal, video, audit_layout, charts, experiment_layout, graph_layout):
        environment.globals[module.__name__.rpartition(".")[2]] = module
    environment.globals |= {"most": MOST_ROWS, "steps": STEPS_A_RETRY}
    environment.globals["generator"] = Markup(GENERATOR)
    return environment


@jinja2.pass_context
def _as_shown(context: Context, value: Any) -> Any:
    is_text = isinstance(value, str) and not isinstance(value, Markup)
    return printable(context["redact"](value)) if is_text else value


def _anchor(name: str) -> str:
    return "-".join(name.split())


def _time_of_day(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at))


def _jpeg(data: bytes) -> Markup:
    return escape(f"data:image/jpeg;base64,{base64.b64encode(data).decode()}")
