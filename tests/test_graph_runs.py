import asyncio
import json
import signal
import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import toy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import skillratchet as sr
from skillratchet import Edge, Graph, Kind, Node

STORY = """
nodes:
  - {id: impl, run: "echo done > $SKILLRATCHET_OUT/artifact.md"}
  - {id: test, run: "cd $SKILLRATCHET_OUT; echo ok > summary.md; echo {} > cases.json"}
  - {id: validator, run: "grep done $SKILLRATCHET_IN/artifact.md && touch validated"}
edges:
  - {from: impl, to: test, condition: success, produces: [artifact]}
  - {from: test, to: validator, produces: [LOG], needs: [artifact]}
  - {from: test, to: impl, condition: fail}
  - {from: validator, to: test, condition: fail}
"""


def passes(step):
    return True


def writes(*names):
    def write(step):
        for name in names:
            (step.out / name).parent.mkdir(exist_ok=True)
            (step.out / name).write_text(f"{name} of attempt {step.attempt}")

    return write


def chain(*functions, produces=(), **options):
    """Nodes a, b, c..., each of which steps back to a. The first edge has the contract."""
    ids = "abcdef"[: len(functions)]
    edges = [Edge(ids[n], ids[n + 1], produces=() if n else produces) for n in range(len(ids) - 1)]
    edges += [Edge(each, "a", "fail") for each in ids[1:]]
    return Graph(
        [Node(i, function=f) for i, f in zip(ids, functions, strict=True)], edges, **options
    )


def states(run):
    return {name: (node.status, node.attempts) for name, node in run.nodes.items()}


def test_a_node_that_leaves_no_required_log_blocks_itself_at_once():
    Path("g.yaml").write_text(STORY.replace("LOG", "log"))
    run = toy.cli_json("graph", "run", "g.yaml", code=1)
    test = run["nodes"]["test"]
    assert (run["status"], run["loops"], run["nodes"]["validator"]["attempts"]) == (
        "blocked",
        [],
        0,
    )
    assert (test["status"], test["attempts"], test["code"]) == (
        "blocked",
        1,
        "missing_required_output",
    )
    assert (test["own_verdict"], test["verdict"]) == ("pass", "fail")
    assert all(name in test["reason"] for name in ("summary.md", "cases.json", "log.txt"))

    toy.cli("graph", "retry", "test")
    again = toy.cli_json("graph", "run", code=1)
    assert (again["nodes"]["test"]["attempts"], len(again["retries"]), again["loops"]) == (2, 1, [])

    Path("g.yaml").write_text(STORY.replace("LOG", "log").replace("summary.md", "run.log"))
    mended = toy.cli_json("graph", "run", "g.yaml")
    assert (mended["id"], mended["status"], mended["nodes"]["impl"]["attempts"]) == (
        1,
        "completed",
        1,
    )
    assert toy.cli_json("graph", "status")["nodes"] == mended["nodes"]


def test_an_optional_log_never_blocks():
    Path("g.yaml").write_text(STORY.replace("LOG", "{kind: log, required: false}"))
    assert "is completed" in toy.cli("graph", "run", "g.yaml").stdout
    assert Path("validated").exists()
    assert sr.run_graph("g.yaml").reused


@pytest.mark.parametrize(
    ("files", "kinds", "expected"),
    [
        (["Log.TXT", "run.log", "x"], ["log"], {"Log.TXT": "log"}),
        (["run.log", "x"], ["log"], {"run.log": "log"}),
        (["run.log", "x"], ["log", "plan"], {"run.log": "log", "x": "plan"}),
        (["plan/a.md", "plan/b.md", "x"], ["plan"], {"plan/a.md": "plan", "plan/b.md": "plan"}),
        (["x"], ["plan", Kind("log", required=False)], {"x": "plan"}),
        (["x.py", "build.log"], ["plan"], {"x.py": "plan"}),
        (["plan.html", "plan.log"], ["plan", "log"], {"plan.html": "plan", "plan.log": "log"}),
        (["plan/log.py"], ["plan", Kind("log", required=False)], {"plan/log.py": "plan"}),
        (["error.log"], ["artifact"], {}),
        (["data.json"], ["data.csv"], {}),
        (["x", "y"], ["plan"], {}),
        (["x"], ["plan", "log"], {}),
    ],
)
def test_a_kind_comes_from_a_name_a_known_name_or_the_one_file_left(files, kinds, expected):
    run = sr.run_graph(chain(writes(*files), passes, produces=kinds))
    assert {each.name: each.kind for each in run.artifacts if each.kind} == expected
    assert run.status == ("completed" if expected else "blocked")


def test_a_step_back_hands_over_the_note_and_supersedes_what_follows():
    seen = []

    def first(step):
        seen.append((step.goal, step.note))
        writes("plan.md")(step)

    def last(step):
        return step.attempt > 1, "Too short."

    def second(step):
        seen.append(step.read("plan"))

    run = sr.run_graph(chain(first, second, last, produces=["plan"]), "The goal")
    assert seen == [
        ("The goal", ""),
        "plan.md of attempt 1",
        ("The goal", "c failed: Too short."),
        "plan.md of attempt 2",
    ]
    assert [(each.edge, each.count, each.reason) for each in run.loops] == [
        ("c -> a", 1, "Too short.")
    ]
    assert [each.superseded_by for each in run.artifacts] == ["attempt 2 of a", None]
    events = [each for record in toy.records("step") for each in record["events"]]
    assert {bool(each["reason"]) for each in events if "state" in each} == {True}


def test_a_superseded_file_satisfies_nothing():
    def once(step):
        writes(*["plan.md"] * (step.attempt == 1))(step)

    run = sr.run_graph(chain(once, lambda step: False, produces=["plan"]))
    assert states(run) == {"a": ("blocked", 2), "b": ("pending", 1)}


def test_the_sixth_step_back_is_refused_and_a_retry_grants_a_stated_number():
    notes, told = [], []

    def reviewer(step):
        notes.append(step.note)
        return False, f"Still wrong at {step.attempt}."

    run = sr.run_graph(graph := chain(lambda step: told.append(step.note), reviewer))
    assert [each.outcome for each in run.loops] == ["stepped_back"] * 5 + ["force_terminated"]
    assert states(run) == {"a": ("completed", 6), "b": ("blocked", 6)}
    assert all(each in run.reason for each in ("b -> a", "step back 6", "Still wrong at 6."))
    assert sr.run_graph(graph).spend.calls == 12
    with pytest.raises(sr.UserError, match="only a blocked node"):
        sr.retry_node("a")
    assert sr.retry_node("b", "Look again.", steps=2).nodes["b"].status == "ready"
    run = sr.run_graph(graph)
    assert (run.status, run.steps_back, run.retries[0].steps_granted) == ("blocked", 7, 2)
    assert notes[6:] == ["Look again.", "", ""]
    assert ["Look again." in each for each in told[5:]] == [False, True, False]
    assert sr.run_graph(graph, again=True).id == 2


@pytest.mark.parametrize(
    ("node", "code", "reason"),
    [
        (Node("a", run="echo no luck; exit 4"), "entry_failed", "exit code 4: no luck"),
        (Node("a", run="sleep 30", timeout=0.1), "entry_failed", "timeout"),
        (Node("a", function=lambda step: 1 / 0), "entry_failed", "ZeroDivisionError"),
        (Node("a", function=lambda step: "Failed 3 tests"), "entry_failed", "3 tests"),
        (Node("a", function=lambda step: 0.5), "cannot_run", "It must return"),
        (Node("a", run="./absent.sh"), "entry_failed", "absent.sh"),
    ],
)
def test_a_failed_entry_blocks(node, code, reason):
    run = sr.run_graph(Graph([node]))
    assert (run.status, run.nodes["a"].code, reason in run.reason) == ("blocked", code, True)


def test_a_lost_input_names_its_producer_and_costs_nothing():
    def spoil(step):
        if step.attempt == 1:
            step.inputs[0].path.write_text("spoilt")

    nodes = [
        Node("a", function=writes("plan.md")),
        Node("b", function=spoil),
        Node("c", function=passes),
    ]
    edges = [Edge("a", "b", produces=["plan"]), Edge("b", "c", needs=["plan"])]
    graph = Graph(nodes, [*edges, Edge("b", "a", "fail"), Edge("c", "b", "fail")])
    run = sr.run_graph(graph)
    assert (states(run)["c"], run.steps_back, run.spend.calls) == (("blocked", 0), 0, 2)
    assert "missing_required_input: the plan that a produced" in run.reason
    sr.retry_node("c")
    assert sr.run_graph(graph).status == "completed"


def diamond(first, left, right):
    nodes = {"a": first, "left": left, "right": right, "merge": passes}
    edges = [Edge("a", "left"), Edge("a", "right"), Edge("left", "merge"), Edge("right", "merge")]
    edges += [Edge(name, "a", "fail") for name in list(nodes)[1:]]
    return Graph([Node(name, function=each) for name, each in nodes.items()], edges)


def test_branches_run_at_once_and_their_failures_share_one_step_back():
    barrier, notes = asyncio.Barrier(2), []

    async def branch(step):
        await barrier.wait()
        await asyncio.sleep(0.02 * (step.id == "left"))
        return step.attempt > 1, f"{step.id} objects"

    run = sr.run_graph(diamond(lambda step: notes.append(step.note), branch, branch), timeout=5)
    assert (run.status, run.steps_back, states(run)["merge"]) == ("completed", 1, ("completed", 1))
    assert notes == ["", "right failed: right objects\n\nleft failed: left objects"]


def test_sub_graphs_make_a_tree_with_one_allowance():
    inner = chain(writes("part.md"), lambda step: step.attempt % 2 == 0, produces=["part"])
    nodes = [
        Node("first", graph=inner),
        Node("judge", graph=chain(lambda step: (False, step.read("part")))),
    ]
    run = sr.run_graph(
        Graph(nodes, [Edge("first", "judge", produces=["part"]), Edge("judge", "first", "fail")])
    )
    assert [each.edge for each in run.loops] == ["first/b -> first/a", "judge/a -> first/a"] * 3
    assert run.loops[1].reason == "part.md of attempt 2"
    assert (run.nodes["judge"].status, run.nodes["judge/a"].parent) == ("blocked", "judge")
    assert sr.retry_node("judge").nodes["judge/a"].status == "ready"


@pytest.mark.parametrize("line", ["printf %s {{x}}", "printf %s '{{x}}'", 'printf %s "{{x}}"'])
def test_the_goal_and_parameters_stay_text_in_a_command(line):
    text = "a 'b' \"$(touch owned)\" `touch owned`; *"
    run = sr.run_graph(
        Graph([Node("a", run=line + '; printf %s "$SKILLRATCHET_GOAL"')]), text, params={"x": text}
    )
    assert (run.attempts[0].output, Path("owned").exists()) == (2 * text, False)


def test_a_cap_stops_the_run_and_a_higher_one_goes_on():
    graph = chain(*[lambda step: sr.Reply(True, usd=0.4)] * 4)
    run = sr.run_graph(graph, budget=sr.Budget(usd=1))
    assert (run.status, run.spend.usd, "cap of $1.00" in run.reason) == ("stopped", 0.8, True)
    assert sr.run_graph(graph, budget=sr.Budget(calls=3)).status == "stopped"
    assert (sr.run_graph(graph).spend.calls, sr.graph_status().status) == (4, "completed")


@pytest.mark.usefixtures("quick_retries")
def test_an_outage_is_no_failure_and_uses_no_step_back():
    down = [True]

    def flaky(step):
        if down:
            raise sr.OperationalError("down")

    graph = chain(passes, flaky)
    assert sr.run_graph(graph).status == "stopped"
    down.clear()
    run = sr.run_graph(graph)
    assert (run.status, run.loops, states(run)["b"]) == ("completed", [], ("completed", 1))


@pytest.mark.parametrize(
    ("lines", "how"),
    [(1, signal.SIGKILL), (4, signal.SIGKILL), (7, signal.SIGKILL), (3, signal.SIGINT)],
)
def test_a_killed_run_goes_on_and_repeats_no_finished_attempt(lines, how):
    line = "echo $SKILLRATCHET_NODE$SKILLRATCHET_ATTEMPT >> calls; sleep 0.1"
    line += "; touch $SKILLRATCHET_OUT/x"
    nodes = [{"id": n, "run": line + "; [ $SKILLRATCHET_ATTEMPT = 3 ]" * (n == "c")} for n in "abc"]
    edges = [{"from": a, "to": b, "produces": ["x"]} for a, b in ("ab", "bc")]
    edges += [{"from": n, "to": "a", "condition": "fail"} for n in "bc"]
    Path("g.json").write_text(json.dumps({"nodes": nodes, "edges": edges}))
    (calls := Path("calls")).touch()
    with subprocess.Popen(
        toy.command("graph", "run", "g.json"), stdout=subprocess.DEVNULL
    ) as child:
        while len(calls.read_text().split()) < lines and child.poll() is None:
            time.sleep(0.005)
        child.send_signal(how)
    assert sr.graph_status().status == "stopped"
    run = toy.cli_json("graph", "run", "g.json")
    assert (run["status"], len(run["loops"])) == ("completed", 2)
    made = calls.read_text().split()
    assert list(dict.fromkeys(made)) == [f"{n}{k}" for k in "123" for n in "abc"]
    assert len(made) <= 9 + (how == signal.SIGKILL)


KINDS = st.lists(
    st.builds(Kind, st.sampled_from("xyz"), st.booleans()), max_size=2, unique_by=lambda k: k.kind
)


@st.composite
def random_graphs(draw, function, depth=1):
    ids, edges, ancestors = [f"n{n}" for n in range(draw(st.integers(1, 5)))], [], {"n0": set()}
    for place, node in enumerate(ids[1:], 1):
        earlier = draw(st.lists(st.sampled_from(ids[:place]), min_size=1, max_size=2, unique=True))
        ancestors[node] = set(earlier).union(*map(ancestors.get, earlier))
        for each in earlier:
            needs = draw(KINDS) if draw(st.integers(0, 3)) == 0 else []
            edges.append(Edge(each, node, produces=draw(KINDS), needs=needs))
        edges.append(Edge(node, draw(st.sampled_from([node, *sorted(ancestors[node])])), "fail"))
    nested = draw(st.sampled_from([None, None, *ids])) if depth else None
    nodes = [
        Node(n, graph=draw(random_graphs(function, 0)))
        if n == nested
        else Node(n, function=function)
        for n in ids
    ]
    return Graph(nodes, edges)


@settings(max_examples=120)
@given(st.data(), st.randoms(use_true_random=False))
def test_a_graph_that_passes_lint_never_meets_a_missing_input(data, rng):
    luck, handed = {}, []

    async def keeps_its_contract(step):
        for _ in range(luck.setdefault(step.id, len(luck) % 3)):
            await asyncio.sleep(0)
        handed.append((step.id, {each.kind for each in step.inputs}))
        writes(
            *(name for name, required in step.outputs.items() if required or rng.random() < 0.5)
        )(step)
        return rng.random() < 0.85

    graph = data.draw(random_graphs(keeps_its_contract))
    assume(sr.lint_graph(graph).ok)
    with TemporaryDirectory() as workspace:
        run = sr.run_graph(graph, workspace=workspace, quiet=True)
        assert sr.graph_status(workspace=workspace).nodes == run.nodes
    assert {node.code for node in run.nodes.values()} <= {"", "force_terminated", "entry_failed"}
    assert (run.status in ("completed", "blocked"), run.steps_back <= 5) == (True, True)
    assert all([run.reason, *(node.reason for node in run.nodes.values())])
    for edge in graph.edges:
        required = {kind.kind for kind in [*edge.produces, *edge.needs] if kind.required}
        assert all(required <= kinds for node, kinds in handed if node.split("/")[0] == edge.target)


def two(first, second, **edge):
    return Graph([first, second], [Edge("a", "b", **edge), Edge("b", "a", "fail")])


@pytest.mark.parametrize(
    ("node", "steps"),
    [
        (Node("b", function=lambda step: undefined), 1),  # noqa: F821
        (Node("b", run="python3 absent.py"), 1),
        (Node("b", run="pytestt -q"), 0),
        (Node("b", function=lambda step: json.loads("")), 5),
        (Node("b", agent="command:echo Not logged in >&2; exit 1"), 0),
        (Node("b", run="sh -c ehco"), 5),
    ],
)
def test_a_node_s_own_breakage_does_not_burn_the_steps_back(node, steps):
    run = sr.run_graph(two(Node("a", function=passes), node))
    assert (run.nodes["b"].status, run.steps_back) == ("blocked", steps)


def test_a_declared_file_has_no_stand_in_and_the_last_node_s_is_required():
    first = Node("a", function=writes("stderr.txt"), outputs=["./dist/"])
    last = Node("b", function=passes, outputs=["report.pdf"])
    assert sr.run_graph(two(first, last, produces=["app"])).nodes["a"].status == "blocked"
    first = Node("a", function=writes("dist/x", "dist/y"), outputs=["./dist/"])
    run = sr.run_graph(two(first, last, produces=["app"]), again=True)
    assert "expected as report.pdf" in run.reason


def test_what_is_required_of_a_sub_graph_is_required_of_the_node_that_makes_it():
    inner = chain(passes, passes, produces=[Kind("log", required=False)])
    run = sr.run_graph(two(Node("a", graph=inner), Node("b", function=passes), produces=["log"]))
    assert (run.nodes["a/a"].code, run.nodes["a/b"].attempts) == ("missing_required_output", 0)


def test_each_node_on_the_way_back_is_told_what_to_mend():
    def middle(step):
        writes(*["mended"] * ("Mend b." in step.note))(step)

    run = sr.run_graph(chain(passes, middle, lambda step: (step.attempt > 1, "Mend b.")))
    assert [each.name for each in run.artifacts] == ["mended"]


def test_a_changed_script_or_setting_runs_its_node_again_and_no_other():
    Path("b.sh").write_text("true")
    Path("g.yaml").write_text(
        'nodes: [{id: a, run: "true"}, {id: b, run: sh b.sh}, {id: c, run: "{{last}}"}]\n'
        "edges: [{from: a, to: b}, {from: b, to: c}, {from: b, to: a, condition: fail},\n"
        "  {from: c, to: c, condition: fail}]\nmax_steps_back: 0"
    )
    toy.cli("graph", "run", "g.yaml", "--input", "Go.", "--param", "last=false", code=1)
    assert "has a goal" in toy.cli("graph", "run", "g.yaml", "--param", "last=true", code=2).stderr
    Path("b.sh").write_text(": mended")
    run = toy.cli_json("graph", "run", "--param", "last=true")
    assert [node["attempts"] for node in run["nodes"].values()] == [1, 2, 2]
    assert "Nothing ran" in toy.cli("graph", "run").stdout


def test_branches_of_unknown_cost_do_not_pass_the_cap_together():
    async def left(step):
        return sr.Reply(True, usd=0.6)

    run = sr.run_graph(diamond(passes, left, lambda step: left(step)), budget=sr.Budget(usd=1))
    assert (run.status, run.spend.usd) == ("stopped", 0.6)


def test_a_command_does_not_outlive_a_killed_run():
    Path("g.yaml").write_text(
        'nodes: [{id: a, run: "true & wait; touch began; sleep 1; touch late"}]'
    )
    with subprocess.Popen(toy.command("graph", "run", "g.yaml")) as child:
        while not Path("began").exists() and child.poll() is None:
            time.sleep(0.005)
        child.kill()
    time.sleep(1.3)
    assert (Path("began").exists(), Path("late").exists()) == (True, False)


def test_a_script_that_a_node_is_to_write_is_its_work_and_may_be_mended_by_hand():
    impl = Node("a", run='[ -z "$SKILLRATCHET_NOTE" ] || echo false > solution.sh')
    graph = two(impl, Node("b", run="sh solution.sh"))
    assert sr.run_graph(graph).steps_back == 5
    Path("solution.sh").write_text("true")
    sr.retry_node("b")
    assert states(sr.run_graph(graph)) == {"a": ("completed", 6), "b": ("completed", 7)}
