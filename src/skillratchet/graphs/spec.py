"""A graph as its author writes it, in a file or in Python."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, TypeAdapter, with_config
from pydantic.json_schema import SkipJsonSchema

STEPS_BACK = 5
Name = Annotated[str, Field(min_length=1, max_length=100)]
_strict = with_config(
    ConfigDict(extra="forbid", coerce_numbers_to_str=True, use_attribute_docstrings=True)
)


@_strict
@dataclass(frozen=True)
class Kind:
    """A kind of artifact. A bare name is required."""

    kind: Name
    required: bool = True


@_strict
@dataclass(frozen=True)
class Output:
    """A file whose name does not tell its kind."""

    file: Name
    kind: Name


@_strict
@dataclass(frozen=True)
class Node:
    """It has one of `run`, `function` and `graph`, or is an agent with `agent` or `prompt`."""

    id: Name
    _: KW_ONLY
    run: str | None = None
    """A shell command. Its exit code is its verdict."""
    function: str | SkipJsonSchema[Callable[..., Any]] | None = None
    """FILE.py:NAME of a function that takes a Step."""
    agent: str | SkipJsonSchema[Callable[..., Any]] | None = None
    """PROVIDER:MODEL, python:FILE.py:NAME or command:COMMAND."""
    prompt: str | None = None
    """What the agent is to do in this node."""
    check: str | None = None
    """A command that runs first. The agent reads its output, and cannot pass if it fails."""
    tools: Sequence[str | SkipJsonSchema[Callable[..., Any]]] = ()
    skill: str | SkipJsonSchema[Path] | None = None
    """The path of a Markdown file."""
    skill_text: str | None = None
    graph: str | SkipJsonSchema[Path] | Graph | None = None
    """A sub-graph: its file, a template's name, or the graph itself."""
    params: Mapping[str, str] = field(default_factory=dict)
    """For the sub-graph."""
    outputs: Sequence[Name | Output] = ()
    """The files that it writes."""
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """Seconds."""
    usd: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None
    """The most that one attempt of a command or function costs."""


@_strict
@dataclass(frozen=True)
class Edge:
    source: Annotated[Name, Field(alias="from")]
    target: Annotated[Name, Field(alias="to")]
    condition: Literal["success", "fail"] = "success"
    _: KW_ONLY
    produces: Sequence[Name | Kind] = ()
    """What the source must leave, and the target is handed."""
    needs: Sequence[Name | Kind] = ()
    """What the target is handed from the source or a node before it."""


@_strict
@dataclass(frozen=True)
class Graph:
    nodes: Annotated[Sequence[Node], Field(min_length=1)]
    edges: Sequence[Edge] = ()
    _: KW_ONLY
    name: str = ""
    description: str = ""
    params: Mapping[str, str] = field(default_factory=dict)
    """Defaults for its {{parameters}}."""
    max_steps_back: Annotated[int, Field(ge=0)] = STEPS_BACK
    """For the whole run tree. That of a sub-graph is not used."""
    answer: str = "answer"
    """As an agent: the kind of artifact, or the node, whose text is the answer."""
    files: Sequence[str] = ()
    """As an agent: files and folders that are copied into each rollout's working folder."""


GRAPH = TypeAdapter(Graph)


def schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **GRAPH.json_schema()}


def as_kind(item: str | Kind) -> Kind:
    return Kind(item) if isinstance(item, str) else item
