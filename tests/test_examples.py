"""The commands of examples/README.md as they stand there, with a scripted model."""

import csv
import json
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import scripted_coder
import toy
from mock_provider import Say

EXAMPLES = Path(__file__).parents[1] / "examples"
SECTIONS = r"(?ms)^## (\S+)$.*?^```sh\n(.*?)^```"
COMMANDS = dict(re.findall(SECTIONS, (EXAMPLES / "README.md").read_text()))


@pytest.fixture
def enter(provider, monkeypatch):
    shutil.copytree(EXAMPLES, "examples", ignore=shutil.ignore_patterns(".skillratchet"))
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    return lambda name: monkeypatch.chdir(Path("examples", name))


def follow(name):
    """Each skillratchet command's result."""
    results = []
    for program, *words in map(shlex.split, COMMANDS[name].splitlines()):
        if program == "python":
            runpy.run_path(*words)
        else:
            results.append(toy.cli_here(*words))
    return results


def answers():
    return dict(csv.reader(Path("tasks.csv").read_text().splitlines()))


def taught(rule, agent, **diagnosis):
    """A model that, as the teacher, finds one cause and writes this rule."""

    def script(seen):
        cases = re.findall(r'<failure case="(\d+)"', seen.user)
        said = {"edit": "add", "text": rule} if '"edit"' in seen.system else diagnosis
        lines = [json.dumps({"case": case, "cause": "a house rule", **said}) for case in cases]
        return "\n".join(lines) or agent(seen)

    return script


def bookkeeper(right, knows):
    return lambda seen: right[seen.user] if knows in seen.system else "office"


def test_every_example_has_its_commands_and_a_test():
    folders = {path.name for path in EXAMPLES.iterdir() if path.is_dir()}
    assert folders == set(COMMANDS)
    assert {f"test_{name.replace('-', '_')}" for name in folders} <= set(globals())


def test_prompt(enter, provider):
    enter("prompt")
    provider.script = taught("Follow the house rules.", bookkeeper(answers(), "house rules"))
    plan, learned, _ = follow("prompt")
    assert (plan.calls, learned.verdict) == (200, "proven")
    assert Path("skills/expenses/SKILL.md").read_text().endswith(learned.candidate.text)


def test_pydantic_ai(enter, provider):
    def clerk(seen):
        if not seen.tool_results:
            return Say(tool=("look_up_order", {"number": re.search(r"\d+", seen.user)[0]}))
        is_right = "on sale" in seen.system or right[seen.user] != "voucher"
        return right[seen.user] if is_right else "refund"

    enter("pydantic-ai")
    right, provider.script = answers(), taught("What was on sale gets a voucher.", clerk)
    learned, _ = follow("pydantic-ai")
    assert (learned.verdict, learned.spend.unpriced_calls) == ("proven", 0)
    assert any("look_up_order -> {'order'" in seen.user for seen in provider.seen)
    assert "gets a voucher" in Path("SKILL.md").read_text()


def test_langgraph(enter, provider):
    def node(seen):
        if seen.system.startswith("Copy"):
            return "/".join(reversed(right[seen.user].split("-")))
        day, month, year = seen.user.split("/")
        return f"{year}-{month}-{day}" if "day first" in seen.system else f"{year}-{day}-{month}"

    enter("langgraph")
    right, provider.script = answers(), taught("Dates are day first.", node, file="convert.md")
    assert follow("langgraph")[0].verdict == "proven"
    assert "day first" in Path("skill/convert.md").read_text()
    assert "day first" not in Path("skill/find.md").read_text()


def test_agents_md(enter, provider):
    def reader(seen):
        if right[seen.user] == "make schema":
            return "make migrate" if "make migrate" in seen.system else "make schema"
        return right[seen.user] if right[seen.user] in f"git diff {seen.system}" else "make"

    enter("agents-md")
    right, provider.script = answers(), reader
    static, audited = follow("agents-md")
    assert [finding.subject for finding in static.findings] == ["make migrate"]
    signs = [(block.delta > 0) - (block.delta < 0) for block in audited.blocks]
    assert (signs, audited.blocks[-1].verdict) == ([1, 0, -1, 1], "helpful")


def test_gate(enter, provider):
    scripted_coder.commit(Path("examples"))
    enter("gate")
    few = Path("../prompt/tasks.csv").read_text().splitlines()[:17]
    Path("../prompt/tasks.csv").write_text("\n".join(few))
    provider.script = bookkeeper(dict(csv.reader(few)), "small firm")
    Path("../prompt/prompt.md").write_text("Name the account.\n")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        COMMANDS["gate"],
        shell=True,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "worse" in done.stdout.lower()) == (1, True), done.stderr


def test_graph(enter, provider):
    def writer(seen):
        note = "Baskets are kept." if "over 40 words" in seen.user else "word " * 41
        return f'<file name="note.md">{note}</file>\nVERDICT: pass'

    enter("graph")
    provider.script = writer
    _, run = follow("graph")
    assert (run.steps_back, Path("RELEASE.md").read_text().strip()) == (1, "Baskets are kept.")


def test_video(enter, provider):
    submit = Say(tool=("submit", {"answer": "A fern.", "times": ["0:07"]}))
    enter("video")
    provider.script = lambda seen: submit if "oldest plant?" in seen.user else "A slide."
    _, asked = follow("video")
    assert (asked.answer, asked.evidence[0].node) == ("A fern.", "s1.e2")
    assert "is a fern" in asked.evidence[0].text
