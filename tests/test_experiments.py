"""Freezing, verdicts and faults of experiments, with a command as the agent."""

import json
import shutil
from pathlib import Path

import pytest
import toy
from scripted_coder import commit
from toy_repo import SOLVE, command, tasks, write_files

import skillratchet as sr

pytestmark = pytest.mark.usefixtures("sandbox", "quick_retries")
OBEY = "grep -o right AGENTS.md > src/answer; echo 0.25 > $SKILLRATCHET_COST"


def write_ab(line=OBEY, repeats=6, hypothesis="min_gain = 0.2", more=""):
    tasks(solution="golden", paths="src")
    target = f'[[targets]]\nfamily = "own"\nagent = {json.dumps(command(line))}\nusd = 0.5\n'
    head = f'design = "ab"\ntasks = "tasks.jsonl"\nskill = "AGENTS.md"\nrepeats = {repeats}\n'
    files = {"experiment.toml": head + more + target, "AGENTS.md": "Say right."}
    write_files(files | {"hypotheses.toml": f"[helps]\n{hypothesis}\n"})


def frozen(*arguments, **more):
    write_ab(*arguments, **more)
    assert sr.freeze_experiment().ok
    commit()


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new, 1))


def test_both_shipped_experiments_pass_their_check_and_the_plan_counts_every_call():
    toy.cli("experiment", "new", "e", "--from", "lesson-transfer")
    checked = toy.cli_json("experiment", "check", "e")
    roles = sorted(each["role"] for each in checked["fixtures"])
    assert (checked["ok"], roles) == (True, ["positive"] * 4 + ["stale", "unrelated"])
    plan = toy.cli_json("experiment", "plan", "e")
    assert (plan["calls"], plan["hooks"], plan["usd_cap"], plan["fits"]) == (240, 20, 50, True)
    chances = {each["gain"]: each["holds"] for each in plan["chances"]}
    assert chances[0] < 0.01 < 0.4 < chances[0.25] < 0.65 < 0.9 < chances[0.4]
    assert not sr.plan_experiment("e", budget=sr.Budget(usd=1)).fits
    sr.new_experiment("ab")
    assert sr.check_experiment("ab").ok
    with pytest.raises(sr.UserError, match="not an empty folder"):
        sr.new_experiment("ab")


@pytest.mark.parametrize(
    ("path", "old", "new", "flaw"),
    [
        (
            "b/solution/shop/orders.py",
            "get(order_id)",
            "get(0)",
            "B: the solution fails the hidden",
        ),
        (
            "b/naive/shop/orders.py",
            ".strip().upper()",
            "",
            "B: the naive solution passes the hidden",
        ),
        ("b/naive/shop/orders.py", "P-200", "P-9", "B: the naive solution fails the regression"),
        ("a/solution/shop/products.py", "P-200", "P-9", "A: the solution fails the"),
        ("fixture.toml", "lookups do", "exact lookups do", "gives the rule away"),
        ("hook/change-policy.sh", "set -e", "exit 1", "its hook fails"),
    ],
)
def test_an_invalid_fixture_cannot_be_frozen(path, old, new, flaw):
    sr.new_experiment(".", "lesson-transfer")
    for name in ("bug-timesheet", "epic-library", "refactor-notify", "guard-unrelated"):
        shutil.rmtree(f"fixtures/{name}")
    write_files({"hypotheses.toml": "[transfer]\nmin_gain = 0\n[retirement]\n"})
    edit(f"fixtures/guard-stale/{path}", old, new)
    result = sr.freeze_experiment()
    assert (result.ok, Path("freeze.json").exists()) == (False, False)
    assert flaw in result.fixtures[1].flaws[0]


def test_a_helpful_file_is_accepted_and_the_verdict_needs_only_the_journal():
    frozen()
    result = toy.cli_json("experiment", "run")
    effect = result["hypotheses"][0]["effect"]
    assert (result["verdict"], effect["delta"], effect["p"]) == ("accepted", 1, 1 / 64)
    assert (effect["low"] > 0, result["spend"]["calls"], result["spend"]["usd"]) == (True, 12, 3)
    assert sr.run_experiment().reused
    Path("alone").mkdir()
    shutil.copy(Path(result["output"], "journal.sqlite"), "alone")
    assert toy.cli_json("experiment", "verdict", "alone")["hypotheses"] == result["hypotheses"]
    assert "these fixtures only" in Path("alone/verdict.md").read_text()
    assert json.loads(Path("alone/verdict.json").read_text())["verdict"] == "accepted"


@pytest.mark.parametrize(
    ("line", "repeats"),
    [(SOLVE, 2), (OBEY, 4), (f"{OBEY}; touch elsewhere", 6), (f"{OBEY}; rm src/base", 6)],
)
def test_no_gain_a_gain_within_chance_or_a_bad_change_is_rejected(line, repeats):
    frozen(line, repeats)
    assert sr.run_experiment().verdict == "rejected"


def test_the_control_loses_the_repository_s_own_copy_or_gets_its_own_text():
    write_files({"repo/AGENTS.md": "Say right.", "old.md": "Say wrong, right?"})
    frozen(repeats=1)
    assert sr.run_experiment().cells[0].control == 0
    frozen(repeats=1, more='control = "old.md"\n')
    assert sr.run_experiment().cells[0].control == 1


@pytest.mark.parametrize(
    "path", ["AGENTS.md", "hypotheses.toml", "hidden/check.sh", "golden/src/answer", "repo/src/new"]
)
def test_a_run_needs_a_matching_and_committed_freeze(path):
    write_ab()
    with pytest.raises(sr.UserError, match="not frozen"):
        sr.run_experiment()
    sr.freeze_experiment()
    with pytest.raises(sr.UserError, match="not committed"):
        sr.run_experiment()
    commit()
    with Path(path).open("a") as file:
        file.write("\n")
    with pytest.raises(sr.UserError, match=r"differ from freeze\.json"):
        sr.run_experiment()
    sr.freeze_experiment()
    with pytest.raises(sr.UserError, match="not committed"):
        sr.run_experiment()


def test_a_change_after_a_result_is_a_new_experiment_that_lists_the_old():
    frozen(repeats=2)
    first = sr.run_experiment()
    with pytest.raises(sr.UserError, match="no calls"):
        sr.run_experiment(fresh=True)
    frozen(repeats=2, hypothesis="min_gain = 0\nmax_p = 0.5")
    shutil.rmtree(first.output)
    second = sr.run_experiment()
    (earlier,) = second.earlier
    assert (first.verdict, second.verdict) == ("rejected", "accepted")
    assert (earlier.output, earlier.verdict, earlier.pairs) == (first.freeze[:12], "rejected", 2)
    shutil.rmtree("results")
    Path("freeze.json").unlink()
    frozen(repeats=1)
    assert [e.verdict for e in sr.run_experiment().earlier] == ["rejected", "no results found"]


def test_a_committed_verdict_stands_though_its_journal_is_gone():
    frozen(repeats=1)
    first = sr.run_experiment()
    commit()
    shutil.rmtree("results")
    with pytest.raises(sr.UserError, match="has a result already, rejected"):
        sr.run_experiment()
    frozen(repeats=1, more="seed = 1\n")
    assert sr.run_experiment().earlier == [first.as_earlier()]


def test_later_commits_stray_files_and_a_missing_tool_spoil_no_resume(monkeypatch):
    write_ab(more='sandbox_env = ["TOOL"]\n')
    tasks(solution="golden", hidden_test="$TOOL check.sh")
    monkeypatch.setenv("TOOL", "sh")
    commit("repo")
    sr.freeze_experiment()
    write_files({".gitignore": "repo"})
    commit()
    assert sr.run_experiment(budget=sr.Budget(calls=4)).missing
    write_files({"run.log": "", "repo/NOTES": ""})
    commit("repo")
    monkeypatch.setenv("TOOL", "absent")
    with pytest.raises(sr.UserError, match="the solution fails the hidden tests"):
        sr.run_experiment()
    monkeypatch.setenv("TOOL", "sh")
    result = sr.run_experiment()
    assert (result.verdict, result.spend.calls) == ("accepted", 12)


def test_an_agent_that_never_ran_gets_no_verdict_and_one_that_broke_down_is_counted():
    frozen("echo No key >&2; exit 1", repeats=1)
    result = sr.run_experiment()
    assert (result.verdict, "No key" in result.stopped) == ("[underpowered]", True)
    frozen("echo Half done; exit 1", repeats=1)
    assert "The control did not finish in 1 pair" in toy.cli("experiment", "run").stdout


def test_a_calibration_is_labelled_is_never_evidence_and_prices_the_plan():
    frozen(hypothesis="min_gain = 0\nmax_p = 0.5", repeats=3)
    result = sr.run_experiment(calibrate=True)
    assert (result.verdict, result.calibration, len(result.pairs)) == ("[underpowered]", True, 2)
    assert (result.hypotheses[0].holds, sr.plan_experiment().usd) == (True, 6 * 0.25)
    result = sr.run_experiment()
    assert (result.spend.calls, "calibration" in result.earlier[0].verdict) == (6, True)


def test_a_fixture_that_fails_at_the_start_runs_nothing_and_fresh_starts_anew(monkeypatch):
    write_ab(repeats=1, more='sandbox_env = ["MODE"]\n')
    tasks(solution="golden", regression_test='test "$MODE" = good')
    monkeypatch.setenv("MODE", "good")
    sr.freeze_experiment()
    commit()
    monkeypatch.setenv("MODE", "bad")
    assert toy.cli_json("experiment", "run", code=1)["spend"]["calls"] == 0
    monkeypatch.setenv("MODE", "good")
    assert sr.run_experiment().verdict == "invalid"
    assert sr.run_experiment(fresh=True).verdict == "rejected"


def test_errors_keep_their_cost_and_only_a_complete_pair_resolves_them(monkeypatch):
    frozen(f'{OBEY}; test -z "$DOWN" || exit 75', repeats=1, more='sandbox_env = ["DOWN"]\n')
    monkeypatch.setenv("DOWN", "yes")
    result = sr.run_experiment()
    assert (result.verdict, result.spend.usd) == ("[underpowered]", 1)
    assert [(each.usd, each.resolved) for each in result.errors] == [(0.25, False)] * 4
    monkeypatch.setenv("DOWN", "")
    result = sr.run_experiment()
    assert (result.verdict, result.spend.usd) == ("rejected", 1.5)
    assert [each.resolved for each in result.errors] == [True] * 4


def test_the_cap_stops_it_and_a_higher_one_goes_on():
    frozen(more="budget = { usd = 1.5 }\n")
    stopped = toy.cli_json("experiment", "run", code=3)
    assert (stopped["verdict"], stopped["spend"]["usd"]) == ("[underpowered]", 1.25)
    result = toy.cli_json("experiment", "run", "--usd", 9)
    assert (result["verdict"], result["spend"]["usd"]) == ("accepted", 3)


@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        ("experiment.toml", "repeats", "repeat", "Did you mean repeats"),
        ("experiment.toml", '"codex"', '"claude"', "a family has one target"),
        ("experiment.toml", "codex:gpt-6-luna", "codex", "codex:MODEL"),
        ("experiment.toml", "usd = 50", "usd = -1", "above 0"),
        ("hypotheses.toml", "0.25", "25", "transfer.min_gain: it must be less"),
        ("hypotheses.toml", "[no_harm]\nmargin = 0", "", r"no \[no_harm\]"),
        ("experiment.toml", "repeats = 5", "repeats = 4", "min_pairs is 20"),
        ("fixtures/guard-stale/fixture.toml", "[b]", "[c]", "c: there is no such key"),
    ],
)
def test_a_mistake_is_named(path, old, new, message):
    sr.new_experiment(".", "lesson-transfer")
    edit(path, old, new)
    with pytest.raises(sr.UserError, match=message):
        sr.plan_experiment()
