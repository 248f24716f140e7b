"""`tasks from-git`, on small repositories and in the real sandbox."""

import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import toy
from conftest import need
from toy_history import TEST, commit, everything, feature, git
from toy_repo import command, write_files

import skillratchet as sr

pytestmark = pytest.mark.usefixtures("sandbox")


def rows(result):
    return {row["id"]: row for row in map(json.loads, Path(result.path).read_text().splitlines())}


def is_golden(path):
    sr.new_experiment("trial")
    config = Path("trial/experiment.toml")
    config.write_text(config.read_text().replace('"tasks.jsonl"', f'"../{path}"'))
    Path("trial/hypotheses.toml").write_text("[helps]\nmin_gain = 0.1\nmin_pairs = 1\n")
    return sr.check_experiment("trial").ok


def test_a_commit_is_kept_or_dropped_for_its_reason():
    first = commit("Start it", feature("base") | {"tests/test_broken.sh": "false"})
    kept = commit("Add a\n\nCo-authored-by: x <x@localhost>", feature("a") | {"CLAUDE.md": "Hi."})
    expected = {
        first: "no_parent",
        commit("Tidy up", {"src/other": "x"}): "no_tests",
        commit("Test more", {"tests/test_more.sh": "true", "README.md": "x"}): "no_code",
        commit("wip", feature("b")): "vague",
        commit("Add much", feature("c") | {"src/big": "x\n" * 600}): "too_large",
        commit("Reword it", {"src/d": "x", "tests/test_d.sh": "true"}): "passes_before",
        commit("Break it", {"src/e": "x", "tests/test_e.sh": "echo WHY; false"}): "fails_after",
        commit("Say total = price * 2", feature("f") | {"src/f.py": "total = price * 2\n"}): (
            "gives_away"
        ),
    }
    changed = commit("Change base", feature("base", "new") | {"tests/test_a.sh": None})
    result = sr.tasks_from_git(test=TEST)
    assert {each.commit: each.reason for each in result.dropped} == expected
    assert "WHY" in next(each.detail for each in result.dropped if each.reason == "fails_after")
    found = rows(result)
    assert (list(found), found[kept]["request"]) == ([changed, kept], "Add a")
    assert found[kept]["regression_test"] == TEST.replace("{{files}}", "tests/test_base.sh")
    assert ["base" in found[changed][each] for each in ("hidden_test", "regression_test")] == [1, 0]
    assert is_golden(result.path)


def test_tests_that_differ_the_second_time_are_dropped():
    """This one passes only in a copy where no other test has run."""
    commit("Start it", {"src/base": "x", "tests/test_base.sh": "touch ran"})
    commit("Add a", feature("a") | {"tests/test_a.sh": "test -e src/a && ! test -e ran"})
    result = sr.tasks_from_git(test=TEST)
    assert (result.path, result.reasons) == (None, {"flaky": 1, "no_parent": 1})


def test_the_agent_gets_no_later_history_and_the_repository_never_changes():
    commit("Start it", feature("base"))
    commit("Add a", feature("a"))
    commit("Add later", feature("later"))
    write_files({"src/base": "dirty", "staged": "x", "untracked": "x"})
    git("add", "staged")
    status, before = git("status", "--porcelain"), everything()
    line = [sys.executable, "-m", "skillratchet", "tasks", "from-git", "--concurrency=1"]
    line += ["--test", f"sleep 0.2; {TEST}"]
    with subprocess.Popen(line, stderr=subprocess.DEVNULL) as killed:
        while not toy.has_begun_journal() or not toy.records("finish"):
            time.sleep(0.05)
        killed.send_signal(signal.SIGKILL)
    resumed = subprocess.run(line, capture_output=True, text=True, check=True)
    assert ("Resuming" in resumed.stderr, "Kept 2 of 3 commits" in resumed.stdout) == (True, True)
    assert len(toy.records("finish")) == 2
    look = "git log --all --oneline | wc -l; ls src tests; echo right > src/a"
    later, first = sr.run(".skillratchet/tasks.jsonl", command(look)).rollouts
    assert first.trace.split()[-5:] == ["1", "src:", "base", "tests:", "test_base.sh"]
    assert (first.score, later.score) == (1, 0)
    assert (everything(), git("status", "--porcelain")) == (before, status)


def test_only_new_commits_are_tried_and_an_edited_task_file_is_kept():
    commit("Start it", feature("base"))
    commit("Add a", feature("a"))
    sr.tasks_from_git(test=TEST)
    commit("Add b", feature("b"))
    path = Path(sr.tasks_from_git(test=TEST).path)
    assert (len(toy.records("finish")), len(path.read_text().splitlines())) == (2, 2)
    path.write_text(path.read_text().replace("Add b", "Add b, please"))
    with pytest.raises(sr.UserError, match="did not write"):
        sr.tasks_from_git(test=TEST)
    assert [run.status for run in sr.log().runs] == ["done", "done"]


def test_commits_on_the_same_code_share_a_group_and_a_hub_joins_none():
    lines = [f"line {n}\n" for n in range(100)]
    commit("Start it", {"src/hub": "".join(lines)})
    names = []
    for n, line in enumerate([0, 20, 40, 60, 80, 81]):
        lines[line] = f"changed {n}\n"
        files = (
            feature(f"f{n}") | {"src/hub": "".join(lines)} | ({"src/pair": str(n)} if n < 2 else {})
        )
        names.append(commit(f"Add f{n}", files))
    found = rows(sr.tasks_from_git(test=TEST, max_regression=0))
    assert [names.index(found[name]["group"]) for name in names] == [0, 0, 2, 3, 4, 4]


def test_a_new_commit_never_joins_two_frozen_pools():
    commit("Start it", feature("base"))
    names = [f"f{n}" for n in range(6)]
    for name in names:
        commit(f"Add {name}", feature(name))
    path = sr.tasks_from_git(test=TEST, max_regression=0).path
    agent = command("echo right > src/f0; echo right > src/f1; echo right > src/f2")
    sr.split(path, baseline=sr.run(path, agent), val_wrong_min=0)
    commit("Change all", {k: v for name in names for k, v in feature(name, "new").items()})
    result = sr.tasks_from_git(test=TEST, max_regression=0, commits=6)
    assert (result.reasons, result.kept, result.removed) == ({"joins_pools": 1}, 5, 1)


@pytest.mark.parametrize(
    ("message", "code", "wanted"),
    [
        (
            "Subtract it (#4)",
            "int sub(int a) {\n",
            "Subtract it\n\nUse these new names: sub in a.c",
        ),
        (
            "Subtract it. Fixes o/r#4",
            "  static sub(n) {\n",
            "Subtract it.\n\nUse these new names: sub in a.c",
        ),
        ("Fix: return round(n * 2);", "  return round(n * 2); // cents\n", None),
        ("Check\n\nif a is None or b is None:", "if a is None or b is None:\n", None),
    ],
)
def test_a_request_has_new_names_and_no_way_to_the_solution(message, code, wanted):
    commit("Start it", feature("base"))
    commit(message, {"a.c": code, "tests/test_a.sh": "test -e a.c # sub(1)"})
    result = sr.tasks_from_git(test=TEST, max_regression=0)
    assert (result.path and next(iter(rows(result).values()))["request"]) == wanted


def test_it_works_on_a_folder_in_another_language_with_a_command_that_cannot_choose():
    need(shutil.which("node"), "node")

    def case(name, call, value):
        check = f"require('assert').equal(require('../index.js').{call}, {value});\n"
        return {f"web app/test/{name}.js": check}

    add, twice = "exports.add = (a, b) => a + b;\n", "exports.twice = (a) => a * 2;\n"
    commit("Start it", {"web app/index.js": add} | case("add", "add(1, 2)", 3))
    kept = commit("Double numbers", {"web app/index.js": add + twice} | case("2", "twice(4)", 8))
    commit("Elsewhere too", feature("a"))
    result = sr.tasks_from_git("web app", test="node --test", setup="touch made")
    row = rows(result)[kept]
    assert row["request"] == "Double numbers\n\nUse these new names: twice in index.js"
    assert (result.commits, row["regression_test"]) == (2, "node --test")
    assert is_golden(result.path)


@pytest.mark.parametrize(
    ("reply", "request_"),
    [("Prices must double.", "Prices must double."), ("Write total = price * 2.", "Add a")],
)
def test_a_writer_never_sees_the_solution_and_is_paid_once(provider, reply, request_):
    commit("Start it", feature("base"))
    kept = commit("Add a", feature("a") | {"src/a.py": "total = price * 2\n"})
    provider.script = lambda seen: reply
    for _ in range(2):
        assert (
            rows(sr.tasks_from_git(test=TEST, writer="openai:gpt-5.5"))[kept]["request"] == request_
        )
    (seen,) = provider.seen
    assert ("grep -q right" in seen.user, "price" in seen.user) == (True, False)


def test_a_wrong_command_stops_early_with_what_it_printed():
    for n in range(8):
        commit(f"Add f{n}", feature(f"f{n}"))
    with pytest.raises(sr.UserError, match=r"(?s)newest 6 commits.*pytset: not found"):
        sr.tasks_from_git(test="pytset")
    assert len(toy.records("finish")) == 6
    for given, message in [
        ({"test": "pytest {{file}}"}, "not file"),
        ({"test": TEST, "revisions": "--all"}, "cannot read --all"),
        ({"test": TEST, "repo": "nowhere"}, "cannot read HEAD of"),
        ({"test": TEST, "out": "tasks.csv"}, "must end in .jsonl"),
    ]:
        with pytest.raises(sr.UserError, match=message):
            sr.tasks_from_git(**given)
