"""From a file, a template's name or Python values to a checked Graph, with its parameters bound."""

import json
import os
import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath, read_text
from skillratchet.core.text import as_text, did_you_mean, excerpt
from skillratchet.graphs.problems import Problem
from skillratchet.graphs.spec import GRAPH, Edge, Graph, Kind, Node, Output
from skillratchet.tasks.formats.json_records import without_repeats

GraphSource = StrPath | Graph | Mapping[str, Any]
TEMPLATES = {path.stem: path for path in sorted(Path(__file__).parent.glob("templates/*.yaml"))}
MAX_BYTES, MAX_VALUES = 4 << 20, 500_000
_KEYS = {"source": "from", "target": "to"}
_LISTS = ("produces", "needs", "outputs", "tools", "files")
_PARAMETER = re.compile(r"(?<!\\)\{\{ *([\w-]+) *\}\}")
_UNQUOTABLE = re.compile(r"<<|\$\([^)]*$|`")
_QUOTED = re.compile(r"""(?<!\S)#[^\n]*|\\.|'[^']*(?:'|$)|"(?:\\.|[^"\\])*(?:"|$)""", re.DOTALL)


class _Loader(yaml.BaseLoader):
    """Every value is text, so that ids such as `007` and `no` stay as they were typed."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            raise yaml.MarkedYAMLError(problem="a key is repeated", problem_mark=node.start_mark)
        merged = mapping.pop("<<", {})
        return {**merged, **mapping} if isinstance(merged, dict) else mapping | {"<<": merged}

    def construct_scalar(self, node: yaml.ScalarNode | yaml.MappingNode) -> str:
        is_null = node.value in ("null", "~") and not getattr(node, "style", None)
        return "" if is_null else str(node.value)


@dataclass(frozen=True)
class Template:
    name: str
    text: str


def template_named(name: str) -> Template:
    if name not in TEMPLATES:
        raise UserError(f"There is no template {name!r}. Use one of {', '.join(TEMPLATES)}.")
    return Template(name, read_text(TEMPLATES[name]))


def find_graph(name: StrPath, folder: Path) -> Path:
    if os.path.isfile(path := folder / name):  # noqa: PTH113
        return path
    if name in TEMPLATES:
        return TEMPLATES[str(name)]
    raise UserError(f"{path}: no such graph file. The templates are {', '.join(TEMPLATES)}.")


def read_graph(
    source: Path | Graph | Mapping[str, Any], params: Mapping[str, str]
) -> tuple[Graph, list[Problem]]:
    name = str(source) if isinstance(source, Path) else "The graph"
    try:
        given = _parse(source) if isinstance(source, Path) else source
        if not isinstance(given, Mapping | Graph):
            raise UserError(f"{name}: a graph is a mapping with `nodes` and `edges`.")
        defaults = given.params if isinstance(given, Graph) else given.get("params") or {}
        if not isinstance(defaults, Mapping):
            raise UserError(f"{name}: params maps each name to its default.")
        binding = _Binding(name, defaults, params)
        graph = GRAPH.validate_python(binding.bind(given, ""))
    except RecursionError as error:
        raise UserError(f"{name}: nested too deeply.") from error
    except ValidationError as error:
        raise UserError(f"{name}: {_explain(error)}") from error
    problems = [
        Problem("unbound_parameter", where, f"{{{{{param}}}}} has no value.", _bind_it(param))
        for param, where in binding.unbound.items()
    ]
    for unused in sorted(params.keys() - binding.used - defaults.keys()):
        message = f"It has no parameter {unused}."
        problems.append(Problem("unknown_parameter", name, message, "Check the spelling."))
    return graph, problems


def _bind_it(param: str) -> str:
    return f"Pass --param {param}=VALUE, or give it a default. For plain text, write \\{{{{."


def _parse(path: Path) -> Any:
    text = read_text(path, limit=MAX_BYTES)
    try:
        if path.suffix.lower() == ".json":
            return json.loads(text, object_pairs_hook=without_repeats)
        return yaml.load(text, _Loader)
    except json.JSONDecodeError as error:
        raise UserError(f"{path}, line {error.lineno}: not valid JSON ({error.msg}).") from error
    except ValueError as error:
        raise UserError(f"{path}: {excerpt(error)}.") from error
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line if error.problem_mark else 0
        bare = re.search(r"[:\[,-] *\{\{", "".join(text.splitlines()[line : line + 1]))
        hint = " Put quotes around a value that begins with {{." if bare else ""
        raise UserError(
            f"{path}, line {line + 1}: not valid YAML ({error.problem}).{hint}"
        ) from error
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not valid YAML ({excerpt(error)}).") from error


_PARTS = Graph, Node, Edge, Kind, Output
_UNSET: tuple[object, ...] = None, (), {}, ""


class _Binding:
    """Parameters go into parsed values, so none can change the graph's shape."""

    def __init__(self, name: str, defaults: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        self._name, self._params, self._given, self._values = name, {**defaults, **given}, given, 0
        self.used: set[str] = set()
        self.unbound: dict[str, str] = {}  # where each was first met

    def bind(self, value: Any, key: str, where: str = "") -> Any:
        self._values += 1
        if self._values > MAX_VALUES:
            raise UserError(f"{self._name}: more than the limit of {MAX_VALUES:,} values.")
        if isinstance(value, str) and key not in _LISTS and "{{" not in value:
            return value
        if isinstance(value, _PARTS):
            value = {_KEYS.get(k, k): v for k, v in vars(value).items() if v not in _UNSET}
        if key in _LISTS and isinstance(value, str | Mapping):
            value = [value]
        if isinstance(value, (dict, Mapping)):  # the first is quicker to tell
            where = _place(value) or where
            given = {
                k: v for k, v in value.items() if v is not None and (v != "" or key == "params")
            }
            return {k: self.bind(v, "" if key == "params" else k, where) for k, v in given.items()}
        if isinstance(value, list | tuple):
            return [self.bind(each, "", where) for each in value]
        if isinstance(value, str) and "{{" in value:
            in_command = key in ("run", "check") or (
                key == "agent" and value.startswith("command:")
            )
            bound = _PARAMETER.sub(lambda found: self._value(found, in_command, where), value)
            return bound.replace("\\{{", "{{")
        return value

    def _value(self, found: re.Match[str], in_command: bool, where: str) -> str:
        self.used.add(found[1])
        if found[1] not in self._params:
            self.unbound.setdefault(found[1], where or self._name)
            return found[1]
        value = as_text(self._params[found[1]])
        if found[1] not in self._given:  # a default may be made of other parameters
            value = _PARAMETER.sub(
                lambda inner: as_text(self._params.get(inner[1], inner[0])), value
            )
        if not in_command or found[0] == found.string.strip():  # then it is the command
            return value
        if shlex.quote(value) != value and _UNQUOTABLE.search(found.string[: found.start()]):
            raise UserError(
                f"{self._name}, {where}: {found[0]} follows a here-document or a substitution, "
                f"where it cannot be quoted. Begin the command with x={found[0]}; and use $x."
            )
        # One word of text, whatever it holds and whichever quotes stand around it.
        spans = (each for each in _QUOTED.finditer(found.string) if each[0][0] in "'\"")
        quote = next(
            (each[0][0] for each in spans if each.start() < found.start() < each.end()), ""
        )
        return quote + shlex.quote(value) + quote


def _place(value: Mapping[str, Any]) -> str:
    if "from" in value and "to" in value:
        return f"edge {value['from']} -> {value['to']}"
    return f"node {value['id']}" if "id" in value else ""


def _explain(error: ValidationError) -> str:
    """Of a union's failures, the deepest says most."""
    first = error.errors()[0]["loc"][:3]
    problem = max((e for e in error.errors() if e["loc"][:3] == first), key=lambda e: len(e["loc"]))
    steps = [
        each for each in problem["loc"] if isinstance(each, int) or re.fullmatch("[a-z_]+", each)
    ]
    steps = [each for each in steps if each not in ("str", "callable")]
    place = "".join(f" {each + 1}" if isinstance(each, int) else f", {each}" for each in steps)[2:]
    if problem["type"] == "unexpected_keyword_argument":
        known = [
            _KEYS.get(f.name, f.name) for kind in (Graph, Node, Edge, Kind) for f in fields(kind)
        ]
        key = str(problem["loc"][-1])
        hint = did_you_mean(key, known)
        return f"{place.removesuffix(key).strip(', ') or 'at the top'}: no key {key!r}.{hint}"
    found = "" if problem["type"] == "missing" else f", not {excerpt(problem['input'])!r}"
    return f"{place}: {problem['msg'].replace('Input should', 'it must').lower()}{found}."
