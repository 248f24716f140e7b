import json
import os
import pty
import re
import shlex
import subprocess
import tomllib
from contextlib import suppress
from dataclasses import fields
from pathlib import Path

import pytest
import toy

import skillratchet as sr
from skillratchet.api.starting import init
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


def test_init_names_both_columns_at_once_and_finds_an_installed_skill():
    Path("tasks.csv").write_text("ticket,intent\nhello,hello\n")
    with pytest.raises(sr.UserError, match="--columns input=ticket --columns answer=intent"):
        init({})
    Path(".claude/skills/triage").mkdir(parents=True)
    Path(".claude/skills/triage/SKILL.md").write_text("Route it.")
    started = init({"columns": {"input": "ticket", "answer": "intent"}, "agent": "command:cat"})
    assert tomllib.loads(started.config)["skill"] == ".claude/skills/triage"


def test_init_picks_the_agent_whose_key_is_set(provider, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    toy.write_tasks(toy.make_tasks(2))
    Path("AGENTS.md").write_text("Be right.")
    assert 'skill = "AGENTS.md"' in toy.cli("init").stdout
    toy.cli("run")
    assert {(seen.api, seen.system) for seen in provider.seen} == {("openai", "Be right.")}


def test_init_tells_tasks_from_other_files_and_says_what_learn_lacks():
    Path("package.json").write_text('{"name": "shop"}')
    with pytest.raises(sr.UserError, match="Found no task file"):
        init({})
    Path("data").mkdir()
    toy.write_tasks(toy.make_tasks(3), "data/cases.jsonl")
    for name in ("AGENTS.md", "prompt.txt", "data/prices.csv"):
        Path(name).write_text("item,price\n")
    started = init({})
    assert {'tasks = "data/cases.jsonl"', 'skill = "prompt.txt"'} <= {
        line.partition("  #")[0] for line in started.config.splitlines()
    }
    assert "No key is set" in started.notes[0]
    assert "Nothing can be proven" in started.notes[-1]


def test_init_gives_tasks_from_git_a_coding_agent_and_the_instruction_file(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "dummy-key")
    for folder in (".skillratchet", "app"):
        Path(folder).mkdir()
    for name in ("SKILL.md", "CLAUDE.md", "app/main.py"):
        Path(name).write_text("pass\n")
    task = {"request": "Add a size.", "repo": "../app", "hidden_test": "false"}
    toy.write_tasks([task], ".skillratchet/tasks.jsonl")
    config = tomllib.loads(init({}).config)
    assert config == {"tasks": ".skillratchet/tasks.jsonl", "agent": "codex", "skill": "CLAUDE.md"}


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


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    with subprocess.Popen(toy.command(*arguments), stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    return shown


def test_a_terminal_shows_live_progress():
    toy.write_project()
    Path("slow.py").write_text("import time\ndef agent(t, s):\n    time.sleep(0.15); return 'no'")
    shown = on_a_terminal("learn", "--agent", "python:slow.py:agent", "--calls", 100)
    assert b"/100 calls" in shown
    assert b"edits: own case" in shown


def test_colour_is_only_for_a_terminal_without_no_color(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE"):
        monkeypatch.delenv(name, raising=False)
    colour = re.compile(rb"\x1b\[[\d;]*3\d[\d;]*m")
    assert colour.search(on_a_terminal("doctor"))
    assert "\x1b" not in toy.cli("doctor", code=1).stdout
    monkeypatch.setenv("NO_COLOR", "1")
    assert b"FAIL" in (shown := on_a_terminal("doctor"))
    assert not colour.search(shown)


def test_a_reader_that_has_left_changes_neither_the_run_nor_the_exit_code():
    toy.write_project(toy.make_tasks(5))
    Path("loud.py").write_text("def agent(task, skill):\n    print('thinking'); return 'right'")
    reader, closed = os.pipe()
    os.close(reader)
    for words, code in [(["run", "--agent", "python:loud.py:agent"], 0), (["lern", "--json"], 2)]:
        assert subprocess.call(toy.command(*words), stdout=closed, stderr=closed) == code
    os.close(closed)
    assert [run.score for run in sr.log().runs] == [1]


@pytest.mark.parametrize(
    ("redirect", "code", "said"), [(">&-", 0, ""), (">/dev/full", 2, "cannot be written")]
)
def test_output_that_is_closed_or_full(redirect, code, said):
    line = f"{shlex.join(toy.command('--version'))} {redirect}"
    done = subprocess.run(line, shell=True, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr.count("\n"), said in done.stderr) == (code, bool(said), 1)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("graph lnt", 'Did you mean "lint"?'),
        ("video ask a b --max-step 1", "Did you mean --max-steps?"),
        ("--verison", "Did you mean --version?"),
        ("--json learn", "Flags go after the command"),
        ("learn tasks.csv", "`skillratchet learn` has no use for tasks.csv"),
    ],
)
def test_a_slip_gets_a_hint(line, hint):
    assert hint in toy.cli(*line.split(), code=2).stderr


def test_bash_completes_commands_and_flags():
    Path("completion.bash").write_text(toy.cli("completion", "bash").stdout)
    script = """
    . ./completion.bash; set -- $(complete -p skillratchet); function=${@: -2:1}
    offer() { COMP_WORDS=(skillratchet "$@"); COMP_CWORD=$#; $function; echo "${COMPREPLY[@]}"; }
    offer lea; offer graph li; offer learn --dry
    """
    offered = subprocess.check_output(["bash", "-c", script], text=True)
    assert offered.split() == ["learn", "lint", "--dry-run"]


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
