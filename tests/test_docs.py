import re
import shlex
import shutil
from dataclasses import fields
from itertools import takewhile
from pathlib import Path

import pytest
import toy
from test_graph_agents import dutiful
from test_hosted import world

from skillratchet.api.config import load_settings
from skillratchet.api.guide import install_own_skill
from skillratchet.api.settings import Settings
from skillratchet.cli import app
from skillratchet.cli.flags import Flags
from skillratchet.skills.agent_skills import check_skill

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    return [
        pytest.param(code, id=page.name)
        for page in PAGES
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run_and_their_assertions_hold(code):
    assert "\nassert " in code
    exec(code, {})


@pytest.mark.parametrize("text", examples("toml"))
def test_toml_examples_are_valid_settings(text):
    Path("skillratchet.toml").write_text(text)
    assert load_settings(None, {})["agent"]


def test_every_setting_is_documented_and_has_a_flag():
    settings = set(Settings.model_fields) - {"folder"}
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/commands.md").read_text()))
    assert settings <= documented
    assert settings - {field.name for field in fields(Flags)} == {"budget", "models"}


def test_the_shipped_skill_is_valid_and_names_only_commands_and_flags_that_exist():
    claude, codex = (Path(path, "SKILL.md") for path in install_own_skill([]).paths)
    assert (claude.parts[:2], codex.parts[:2]) == ((".claude", "skills"), (".agents", "skills"))
    check_skill(text := claude.read_text(), claude.parent.name)
    lines = re.findall(r"(?m)(?:^|`)skillratchet ([^`\n]+)", text)
    assert len(lines) > 10
    for line in lines:
        app.parse_args(shlex.split(line), exit_on_error=False)
    prose = re.sub(r"(?m)(?:^|`)skillratchet [^`\n]+", "", text)
    of_learn = {name for each in app["learn"].assemble_argument_collection() for name in each.names}
    assert set(re.findall(r"--[a-z][a-z-]+", prose)) <= {*of_learn, "--help"}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "examples/README.md"])
def test_links_lead_to_files_and_headings(page):
    prose = re.sub(r"(?s)```.*?```", "", page.read_text())
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists()
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def commands(block):
    lines = (shlex.split(line, comments=True) for line in block.replace("\\\n", "").splitlines())
    ours = (words[1:] for words in lines if words[:1] == ["skillratchet"])
    return [list(takewhile(lambda word: word[0] not in ">|&", words)) for words in ours]


def commands_of(name):
    return [w for each in examples("sh") if each.id == name for w in commands(each.values[0])]


@pytest.mark.parametrize("block", [each for each in examples("sh") if commands(each.values[0])])
def test_commands_have_only_flags_that_exist(block):
    for words in commands(block):
        command = app.parse_args(words, exit_on_error=False)[0]
        assert command.__module__.startswith("skillratchet.cli")


def test_the_readme_s_commands_lead_to_a_written_skill(provider):
    provider.script = world
    toy.write_tasks(toy.make_tasks(100))
    for name in ("a.csv", "b.csv"):
        Path(name).write_text("id,score\n1,0\n2,1\n")
    (block,) = re.findall(r"(?s)```sh\n(pip install.*?)```", (ROOT / "README.md").read_text())
    for words in commands(block):
        toy.cli_here(*words)
    assert toy.rule("alpha") in Path("SKILL.md").read_text()
    assert "Proven" in Path("report.html").read_text()


def test_the_commands_for_pools(monkeypatch):
    toy.write_project(toy.make_tasks(200))
    *here, elsewhere = commands_of("pools.md")
    _, _, saved = (toy.cli_here(*words) for words in here)
    pool = toy.pool_ids("validation")
    Path("other").mkdir()
    shutil.copy(saved.path, "other/start.zip")
    monkeypatch.chdir("other")
    toy.cli_here(*elsewhere)
    assert toy.pool_ids("validation") == pool


def test_the_commands_to_export_and_compare(shared):
    toy.write_project()
    toy.cli_here("learn")
    for version in ("v2", "v1", "v1", "v2"):
        toy.cli_here("run", version, "--again")
    for words in commands_of("export.md"):
        assert Path(toy.cli_here(*words).path).exists()
    for run, name in (("3", "main.jsonl"), ("5", "branch.jsonl")):
        toy.cli_here("export", run, "--to", name)
    shutil.copy(shared / "data/eval_logs/promptfoo/simple-cli.v3.json", "output.json")
    gate, _, runs, versions = (toy.cli_here(*words) for words in commands_of("compare.md"))
    assert (gate.passed, runs.delta > 0.5, versions.delta > 0.5) == (True, True, True)


def test_the_graphs(provider):
    (graph,) = examples("yaml")
    Path("graph.yaml").write_text(graph.values[0])
    Path("test.sh").touch(0o755)
    provider.script = lambda seen: dutiful(seen.user)
    for words in (["graph", "run", "graph.yaml"], *commands_of("graphs.md")):
        assert toy.cli_here(*words).status == "completed"
