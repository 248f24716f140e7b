from pathlib import Path

import pytest
import toy
from mock_provider import MODELS, Say

import skillratchet as sr
from skillratchet import Edge, Graph, Node

PASS = "VERDICT: pass\nNOTE: Done."
EXAMPLE = Path(__file__).parents[1] / "examples/plan-and-execute.yaml"


def dutiful(brief):
    """Writes the first file that it is asked for."""
    name = brief.partition('<file name="')[2].partition('"')[0]
    return f'<file name="{name}">\nThe {name}.\n</file>\n{PASS}' if name else PASS


def pipeline(agent, **options):
    nodes = [Node("writer", agent=agent, prompt="Write.", **options), Node("reader", run="true")]
    return Graph(
        nodes, [Edge("writer", "reader", produces=["plan"]), Edge("reader", "writer", "fail")]
    )


@pytest.mark.parametrize(
    ("reply", "verdict", "plan"),
    [
        (
            f'<file name="plan.md">\nVERDICT: fail\n```\nx\n```\n</file>\n{PASS}',
            "pass",
            "VERDICT: fail\n```\nx\n```\n",
        ),
        (
            "**plan.md**\n```md\nx\n```sh\ny\n```\nz\n```\n**Verdict:** Pass",
            "pass",
            "x\n```sh\ny\n```\nz\n",
        ),
        ("<think>VERDICT: pass</think>```\nx\n```\n\n# Verdict\nFAIL\nNOTE: No.", "fail", "x\n"),
        ('{"verdict": "pass", "note": "ok", "files": {"plan.md": "x"}}', "pass", "x"),
        (
            f'<file name="plan.md"></file> and </think></file>\n{PASS}',
            "pass",
            "</file> and </think>",
        ),
        (f'<file name="../plan.md">x</file><file name="/plan.md">x</file>\n{PASS}', "pass", None),
        ("```\nx\n```\nVERDICT: pass or fail", None, "x\n"),
        ("VERDICT: fail\nNOTE: The log says 'verdict: pass', but it crashes.", "fail", None),
        ('{"verdict": "fail", "note": "the log claims verdict: pass"}', "fail", None),
        ("Tester's verdict: pass. I disagree. VERDICT: \u274c fail", "fail", None),
        (
            '<file name="plan.md">\n```\nx\n```\n\nVERDICT: pass\nNOTE: ok\n```\n</file>',
            "pass",
            "x\n",
        ),
        (
            '<file name="plan.md">\n```\nx\n```\nVERDICT: pass\nNOTE: ok\n```\n</file>\n```',
            "pass",
            "x\n",
        ),
        ("VERDICT: fail\nVERDICT: pass", None, None),
        (Say("VERDICT: pass is what the tester said, but", cut_off=True), None, None),
    ],
)
def test_a_reply_gives_files_and_a_verdict(provider, reply, verdict, plan):
    provider.script = lambda seen: reply
    run = sr.run_graph(pipeline(MODELS["openai"]))
    texts = [Path(run.folder, each.path).read_text() for each in run.artifacts if each.kind]
    assert (run.attempts[0].own_verdict, texts[0] if texts else None) == (verdict, plan)
    assert len(list(Path().rglob("plan.md"))) <= len(texts)


@pytest.mark.parametrize("mends", [True, False])
def test_an_agent_is_told_the_names_and_gets_one_chance_to_mend(mends):
    briefs = []

    def agent(task, skill):
        briefs.append(task.input)
        return dutiful(task.input) if mends and len(briefs) > 1 else PASS

    run = sr.run_graph(pipeline(agent), "The goal.")
    assert ["The goal." in each and "plan.md" in each for each in briefs] == [True, True]
    assert "expected as plan.md" in briefs[1]
    assert (run.status, run.loops) == ("completed" if mends else "blocked", [])


def test_a_command_agent_writes_into_its_folder_and_reads_its_skill():
    line = 'command:cp "$SKILLRATCHET_SKILL" "$SKILLRATCHET_OUT/plan.md"; echo VERDICT: pass'
    run = sr.run_graph(pipeline(line, skill_text="Be brief."))
    assert Path(run.folder, run.artifacts[0].path).read_text() == "Be brief."


def test_a_quotation_does_not_replace_a_file_that_the_agent_wrote():
    def agent(task, skill):
        (task.out / "work.py").write_text("The whole.")
        return f"work.py:\n```\nA part.\n```\nUse it so:\n```\npython work.py\n```\n{PASS}"

    run = sr.run_graph(pipeline(agent))
    (artifact,) = run.artifacts
    assert (artifact.kind, Path(run.folder, artifact.path).read_text()) == ("plan", "The whole.")


def test_a_failed_check_overrules_the_agent_and_both_are_shown():
    params = {
        "check": "grep -q mended $SKILLRATCHET_IN/artifact.md || { echo not mended; exit 1; }"
    }

    def agent(task, skill):
        return dutiful(task.input).replace("The ", "mended " * ("not mended" in task.note))

    run = sr.run_graph("executor", "Build it.", agent=agent, params=params)
    first = run.attempts[1]
    assert (first.node, first.own_verdict, first.verdict) == ("main-test", "pass", "fail")
    assert (run.status, run.steps_back) == ("completed", 1)


@pytest.mark.parametrize(
    ("graph", "nodes"), [("planner", 5), ("executor-fanout", 6), ("validator", 1), (EXAMPLE, 8)]
)
def test_the_templates_complete_with_a_hosted_model(provider, graph, nodes):
    provider.script = lambda seen: dutiful(seen.user)
    run = sr.run_graph(graph, "A parser.", agent=MODELS["anthropic"])
    assert (run.status, len(provider.seen), run.spend.usd > 0) == ("completed", nodes, True)
    assert all("A parser." in each.user for each in provider.seen)
    if graph in ("planner", EXAMPLE):
        assert all(f"The {name}.md." in provider.seen[3].user for name in ("brd", "prd", "sdd"))


def test_a_dollar_cap_is_refused_for_an_agent_that_reports_no_cost():
    with pytest.raises(sr.UserError, match="writer reports no cost"):
        sr.run_graph(pipeline(lambda task, skill: dutiful(task.input)), budget=sr.Budget(usd=1))


GRAPH = """
nodes:
  - {id: solve, function: "nodes.py:solve", skill: skills/solver.md}
  - {id: review, run: sh review.sh, skill: skills/reviewer.md}
edges:
  - {from: solve, to: review, produces: [answer]}
  - {from: review, to: solve, condition: fail}
max_steps_back: 1
"""
NODES = """
import toy

async def solve(step):
    assert not list(step.workdir.glob("used-by-*")) or step.attempt > 1
    (step.workdir / "used-by-solve").touch()
    (step.out / "answer.txt").write_text(toy.solve(step.goal, step.skill.text))
"""


def write_graph_project(review="grep -q right $SKILLRATCHET_IN/answer.txt"):
    Path("skills").mkdir()
    files = {"g.yaml": GRAPH, "nodes.py": NODES, "review.sh": review, "skills/README.md": "Ours."}
    files |= {"skills/solver.md": "Solve it.\n", "skills/reviewer.md": "Review it.\n"}
    for name, text in files.items():
        Path(name).write_text(text)


def test_a_graph_is_an_agent_and_a_blocked_run_scores_zero():
    write_graph_project()
    run = sr.run(toy.make_tasks(10), "graph:g.yaml")
    assert (run.score, run.failures) == (0.4, {"step_limit": 6})
    assert "## review (skill: reviewer.md), attempt 2: fail" in run.rollouts[1].trace
    Path("review.sh").write_text("true")
    assert sr.run(toy.make_tasks(10), "graph:g.yaml").failures == {}


@pytest.mark.parametrize("review", ["grep -q right $SKILLRATCHET_IN/answer.txt", "true"])
def test_edits_go_to_the_skill_of_the_node_at_fault(review):
    write_graph_project(review)
    result = sr.learn(
        toy.make_tasks(60), "graph:g.yaml", teacher=toy.Teacher(), budget=sr.Budget(300)
    )
    assert result.verdict == "proven"
    assert sr.apply().changed == ["skills/solver.md"]
    assert toy.rule("alpha") in Path("skills/solver.md").read_text()


def test_an_audit_measures_each_node_s_blocks():
    async def solve(step):
        return toy.solve(step.goal, step.skill.text)

    nodes = [Node("solve", function=solve, skill_text=toy.rule("alpha"))]
    nodes.append(Node("idle", function=lambda step: True, skill_text=toy.rule("beta")))
    graph = Graph(nodes, [Edge("solve", "idle"), Edge("idle", "solve", "fail")], answer="solve")
    found = [(each.file, each.verdict) for each in sr.audit(toy.make_tasks(120), graph).blocks]
    assert found == [("solve.md", "helpful"), ("idle.md", "idle")]


def test_the_artifact_is_the_answer_and_a_missing_program_stops_the_run():
    def graph(check):
        nodes = [
            Node("impl", run="echo right > $SKILLRATCHET_OUT/artifact.md"),
            Node("test", run=check),
        ]
        return Graph(
            nodes, [Edge("impl", "test", produces=["artifact"]), Edge("test", "impl", "fail")]
        )

    assert sr.run(toy.make_tasks(5), graph("echo ok")).score == 1
    assert sr.run(toy.make_tasks(5), graph("pytestt")).status == "incomplete"


def test_a_function_agent_may_return_its_verdict_and_note():
    run = sr.run_graph(Graph([Node("a", agent=lambda task, skill: (False, 'No "x".'))]))
    assert (run.attempts[0].own_verdict, run.attempts[0].note) == ("fail", 'No "x".')


def test_init_leaves_a_graph_its_own_skills():
    write_graph_project()
    Path("nodes.py").write_text(NODES.replace("import toy", ""))
    toy.write_tasks(toy.make_tasks())
    assert "skill" not in toy.cli_json("init", "--agent", "graph:g.yaml")["config"]
