import json
from pathlib import Path

import jsonschema
import pytest
import toy
import yaml

import skillratchet as sr
from skillratchet.graphs.reading import TEMPLATES
from skillratchet.graphs.spec import schema

ROOT = Path(__file__).parents[1]
SHIPPED = [*TEMPLATES.values(), *ROOT.glob("examples/*.yaml")]


def graph(edges, nodes="abc", **of_nodes):
    """An edge is "a>b" or, for a fail edge, "b!a", then perhaps its contract."""
    found = []
    for edge in edges:
        text, contract = (edge, {}) if isinstance(edge, str) else edge
        condition = "fail" if text[1] == "!" else "success"
        found.append({"from": text[0], "to": text[2], "condition": condition, **contract})
    return {
        "nodes": [{"id": n, "run": "true"} | of_nodes.get(n, {}) for n in nodes],
        "edges": found,
    }


BACK = ["b!a", "c!a"]
OPTIONAL_LOG = {"kind": "log", "required": False}


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_every_template_and_example_passes_lint_and_fits_the_published_schema(path):
    found = toy.cli_json("graph", "lint", path)
    assert (found["ok"], found["warnings"]) == (True, [])
    published = json.loads((ROOT / "docs/graph.schema.json").read_text())
    assert published == schema()
    jsonschema.validate(yaml.safe_load(path.read_text()), published)


def test_a_parameter_prefixes_the_ids():
    assert len(TEMPLATES) == 4
    assert sr.lint_graph("executor", {"orgNode": "x"}).nodes == ["x-impl", "x-test", "x-validator"]


@pytest.mark.parametrize(
    ("given", "code", "where"),
    [
        (graph(["a>b", ("b>c", {"needs": ["x"]}), *BACK]), "no_producer", "edge b -> c"),
        (
            graph(
                [
                    "a>b",
                    "a>c",
                    ("b>d", {"produces": ["x"]}),
                    ("c>d", {"needs": ["x"]}),
                    *BACK,
                    "d!a",
                ],
                "abcd",
            ),
            "no_producer",
            "edge c -> d",
        ),
        (
            graph([("a>b", {"produces": [OPTIONAL_LOG]}), ("b>c", {"needs": ["log"]}), *BACK]),
            "no_producer",
            "edge b -> c",
        ),
        (
            graph(
                ["a>b", ("b>c", {"produces": ["log"]}), *BACK], b={"outputs": ["r.md", "r.json"]}
            ),
            "outputs_never_match",
            "edge b -> c",
        ),
        (graph(["a>b", "b>c", "b!a"]), "missing_fail_edge", "node c"),
        (graph(["a>b", *BACK]), "unreachable", "node c"),
        (graph(["a>b", "b>c", "c>b", *BACK]), "success_cycle", "edge c -> b"),
        (graph(["a>b", "c>b", *BACK]), "merge_never_fires", "edge c -> b"),
        (graph(["a>b", "b>c", "b!c", "c!a"]), "bad_fail_edge", "edge b -> c"),
        (graph(["a>b", "b>c", "c!b", *BACK]), "bad_fail_edge", "edge c -> a"),
        (graph(["a>b", "b>z", "b!a"], "ab"), "unknown_node", "edge b -> z"),
        (graph([], "a", a={"run": "echo {{who}}"}), "unbound_parameter", "node a"),
        (graph([], "a", a={"id": "../up"}), "bad_id", "node ../up"),
        (graph([], "a", a={"prompt": "Go."}), "bad_node", "node a"),
        (graph([], "a", a={"run": None, "graph": "g.json"}), "recursive_subgraph", "node a"),
    ],
)
def test_lint_refuses_with_the_place_and_a_fix_and_so_does_a_run(given, code, where):
    Path("g.json").write_text(json.dumps(given))
    found = sr.lint_graph("g.json")
    assert (found.ok, (code, where) in [(e.code, e.where) for e in found.errors]) == (False, True)
    assert all(each.fix.endswith(".") for each in found.errors)
    with pytest.raises(sr.UserError, match=code):
        sr.run_graph("g.json")
    assert not Path(".skillratchet").exists()


@pytest.mark.parametrize(
    "given",
    [
        graph(["a>b", ("b>c", {"needs": [OPTIONAL_LOG]}), *BACK]),
        graph(
            ["a>b", ("b>c", {"produces": [OPTIONAL_LOG]}), *BACK], b={"outputs": ["r.md", "r.json"]}
        ),
    ],
)
def test_an_optional_kind_that_nothing_can_produce_is_a_warning(given):
    found = sr.lint_graph(given)
    assert (found.ok, [each.code for each in found.warnings]) == (True, ["optional_never_produced"])


@pytest.mark.parametrize(
    "outputs", [["x.txt", "y"], ["one.txt"], ["*.md"], [{"file": "q", "kind": "x"}, "y"]]
)
def test_declared_outputs_that_can_match_pass(outputs):
    assert sr.lint_graph(
        graph([("a>b", {"produces": ["x"]}), "b!a"], "ab", a={"outputs": outputs})
    ).ok


def test_ids_stay_as_they_were_typed():
    edges = "edges:\r\n- {from: 007, to: no, produces: x}\r\n- {from: no, to: 007, condition: fail}"
    text = f"\ufeffnodes:\r\n- {{id: 007, run: true}}\r\n- {{id: no, run: true}}\r\n{edges}"
    Path("g.yml").write_bytes(text.encode())
    found = sr.lint_graph("g.yml")
    assert (found.ok, found.nodes) == (True, ["007", "no"])


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("nodes:\n- id: {{x}}-a\n", "line 2: not valid YAML.*quotes"),
        ("nodes:\n- {id: a, run: x, run: y}\n", "line 2.*repeated"),
        ("nodes:\n- {id: a, rnu: x}\n", "nodes 1: no key 'rnu'. Did you mean run"),
        ("nodes: [{id: a}]\nedges: [{from: a, to: a, condition: ok}]", "edges 1, condition.*'ok'"),
        ("nodes: [{id: a}]\nedges: [{from: a}]", "edges 1, to: field required"),
        ("- a\n", "a mapping"),
        ("", "a mapping"),
        (BOMB, "limit"),
        ("[" * 5000, "nested too deeply"),
    ],
    ids=range(9),
)
def test_a_bad_file_is_named(text, message):
    Path("g.yaml").write_text(text)
    with pytest.raises(sr.UserError, match=f"^g.yaml.*{message}"):
        sr.lint_graph("g.yaml")


def test_yaml_s_own_forms_and_plain_braces_are_read():
    Path("g.yaml").write_text(r"""
params: {a: x, b: "{{a}}-y"}
nodes:
  - &first {id: a, check: null, run: "echo {{b}} '{{json .State}}' '\\{{kept}}'"}
  - {<<: *first, id: b}
edges: [{from: a, to: b, produces: null}, {from: b, to: a, condition: fail}]
""")
    assert sr.run_graph("g.yaml").attempts[1].output == "x-y {{json .State}} {{kept}}"
