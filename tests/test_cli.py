import json
import os
import pty
import subprocess
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import pytest
import toy

from skillratchet.learning.results import LearnResult


def test_the_whole_way_from_a_project_to_a_written_skill():
    toy.write_project(extra="test_ratio = 0.25")
    assert "can detect a gain of about" in toy.cli("learn", "--dry-run").stdout
    assert toy.cli_json("doctor")["ok"]
    assert not Path(".skillratchet").exists()
    assert "Score: 40.0% (95% interval" in toy.cli("run").stdout
    learned = toy.cli("learn")
    assert "Pools: 45 diagnosis, 30 validation, 25 test" in learned.stderr
    for part in ("+Know alpha.", "Proven: +", "on 30 validation tasks", "Cost: ", "apply v2"):
        assert part in learned.stdout
    result = toy.cli_json("learn")
    assert set(result) == {field.name for field in fields(LearnResult)}
    assert "on 25 test tasks" in toy.cli("test").stdout
    assert toy.cli("apply").stdout == "Wrote v2 to SKILL.md.\n"
    assert Path("SKILL.md").read_text() == result["candidate"]["text"]
    assert (toy.cli_json("run")["score"], toy.cli_json("run", "v1")["tasks"]) == (1, 75)
    assert "v2 (current)" in toy.cli("log").stdout


def test_init_writes_a_config_that_runs():
    Path("bank.csv").write_text("body;intent\nhello;hello\n")
    flags = ("--agent", "command:cat", "--columns", "input=body", "--columns", "answer=intent")
    assert toy.cli_json("init", *flags)["created"] == ["SKILL.md", "skillratchet.toml"]
    assert toy.cli_json("run")["score"] == 1
    assert "exists already" in toy.cli("init", code=2).stderr


def test_init_picks_the_agent_whose_key_is_set(provider, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    toy.write_tasks(toy.make_tasks(2))
    Path("AGENTS.md").write_text("Be right.")
    assert 'skill = "AGENTS.md"' in toy.cli("init").stdout
    toy.cli("run")
    assert {(seen.api, seen.system) for seen in provider.seen} == {("openai", "Be right.")}


def test_flags_override_the_config_and_its_paths_are_its_own(monkeypatch):
    toy.write_project(extra="[budget]\ncalls = 3")
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    config = ("--config", "../skillratchet.toml")
    assert len(toy.cli_json("run", *config, code=3)["rollouts"]) == 3
    assert toy.cli_json("run", *config, "--calls", 100)["status"] == "done"
    assert not list(Path().iterdir())


def test_what_an_agent_prints_stays_out_of_the_json():
    toy.write_project(toy.make_tasks(2))
    Path("loud.py").write_text(
        "import os\nprint('loading')\ndef agent(task, skill):\n"
        "    print('thinking'); os.system('echo child'); return 'right'"
    )
    done = toy.cli("run", "--agent", "python:loud.py:agent", "--json")
    assert json.loads(done.stdout)["score"] == 1
    assert "child" in done.stderr


def test_an_agent_s_text_cannot_steer_the_terminal():
    toy.write_project(toy.make_tasks(1))
    done = toy.cli("run", "--agent", r"command:printf '\033[2J[red]x' >&2; exit 1")
    assert r"\x1b[2J[red]x" in done.stdout


def test_a_terminal_shows_live_progress():
    toy.write_project()
    Path("slow.py").write_text("import time\ndef agent(t, s):\n    time.sleep(0.15); return 'no'")
    ours, theirs = pty.openpty()
    command = toy.command("learn", "--agent", "python:slow.py:agent", "--calls", 100)
    with subprocess.Popen(command, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"/100 calls" in shown
    assert b"edits: own case" in shown


@pytest.mark.parametrize(
    ("files", "flags", "message"),
    [
        ({"tasks.jsonl": '{"input": "a", "answer": "b"}\n{oops'}, (), "tasks.jsonl, line 2"),
        (
            {"skillratchet.toml": 'tasks = "a"\nconcurency = 3'},
            (),
            "toml, line 2: There is no setting concurency. Did you mean concurrency?",
        ),
        ({"skillratchet.toml": 'tasks = "a"\n\nseed = "x"'}, (), "toml, line 3: seed"),
        ({"skillratchet.toml": "[budget]\ncalls = -1"}, (), "calls must be a number above 0"),
        ({"skillratchet.toml": "[budget]\nseed = 1"}, (), "belongs above the first [table]"),
        ({"skillratchet.toml": "tasks = tasks.csv"}, (), "at line 1"),
        ({"SKILL.md": "a\n<!-- /frozen -->"}, (), "SKILL.md, line 2"),
        ({"a.py": "x = 1\n1 / 0"}, ("--agent", "python:a.py:f"), "a.py, line 2"),
        ({"a.py": "def f(task): pass"}, ("--agent", "python:a.py:f"), "must take (task, skill)"),
        ({}, ("--agent", "openai:gpt-4o-mini"), "set OPENAI_API_KEY"),
        ({}, ("--skill", "Answer it."), "--skill-text"),
        ({}, ("--test-ratio", 2), "test_ratio"),
        ({}, ("--calls", "many"), "--calls"),
        ({}, ("--columns", "answer"), "FIELD=COLUMN"),
        ({}, ("--workspace", "SKILL.md"), "must be a folder"),
        ({}, ("--no-such-flag",), "--no-such-flag"),
    ],
)
def test_bad_input_gets_one_message_and_changes_nothing(files, flags, message):
    toy.write_project()
    for name, text in files.items():
        Path(name).write_text(text)
    before = toy.files_on_disk()
    done = toy.cli("learn", *flags, "--json", code=2)
    assert message in done.stderr
    assert done.stderr.count("\n") == 1
    assert message in json.loads(done.stdout)["error"]
    assert toy.files_on_disk() == before
    assert not Path(".skillratchet").exists()


def test_doctor_fails_on_a_missing_key():
    toy.write_project()
    done = toy.cli("doctor", "--agent", "anthropic:claude-haiku-4-5", code=1)
    assert (
        "FAIL agent: anthropic:claude-haiku-4-5 needs a key: set ANTHROPIC_API_KEY." in done.stdout
    )


def test_help_lists_the_commands():
    assert {"demo", "init", "run", "learn", "test", "apply", "log"} <= set(
        toy.cli("--help").stdout.split()
    )
    assert "--dry-run" in toy.cli("learn", "--help").stdout
    assert "lern" in toy.cli("lern", code=2).stderr
