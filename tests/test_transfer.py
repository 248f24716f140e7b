"""The shipped experiment, on the real Claude Code and Codex with a scripted model."""

import json
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
import toy
from scripted_coder import RETIRE, TransferScript, commit
from test_experiments import edit
from toy_repo import write_files

import skillratchet as sr

pytestmark = [pytest.mark.programs, pytest.mark.usefixtures("programs")]
GUARDS = {"guard-unrelated": "[no_harm]\n", "guard-stale": "[retirement]\n"}
VALIDATE = "sed -i s/observed/validated/ lessons/rule.md"


def cut_down(mock, *guards, repeats=1, both=False):
    """The shipped experiment with one positive fixture, and by default Codex alone."""
    sr.new_experiment(".", "lesson-transfer")
    for home in Path("fixtures").iterdir():
        if home.name not in ("bug-timesheet", *guards):
            shutil.rmtree(home)
    edit("experiment.toml", "repeats = 5", f"repeats = {repeats}")
    if not both:
        head, _, codex = Path("experiment.toml").read_text().split("[[targets]]")
        write_files({"experiment.toml": f"{head}[[targets]]{codex}"})
    write_files(
        {"hypotheses.toml": "[transfer]\nmin_gain = 0.25\n" + "".join(map(GUARDS.get, guards))}
    )
    mock.script = TransferScript(".")
    return mock.script


def freeze():
    assert sr.freeze_experiment().ok
    commit()


@pytest.mark.timeout(400)
def test_a_slice_is_killed_and_resumed_to_its_verdict(programs):
    script, midway = cut_down(programs, *GUARDS, repeats=3, both=True), threading.Event()
    assert [each.ok for each in sr.check_experiment(probe=True).probes] == [True, True]
    freeze()
    programs.seen.clear()
    with subprocess.Popen(toy.command("experiment", "run", "--quiet")) as run:

        def killing(seen):
            if len(programs.seen) >= 100 and not midway.is_set():
                midway.set()
                run.kill()
            return script(seen)

        programs.script = killing
    halfway = sr.experiment_verdict()
    lost = [(each.usd, each.soft, each.resolved) for each in halfway.errors]
    assert (halfway.verdict, set(lost)) == ("[underpowered]", {(1, True, False)})
    result = toy.cli_json("experiment", "run")
    assert (result["verdict"], result["spend"]["calls"]) == ("accepted", 72 + len(lost))
    assert sum(not seen.tool_results for seen in programs.seen) <= 72 + len(lost)
    assert [each["effect"]["delta"] for each in result["hypotheses"]] == [1, 0, 0]
    assert all(each["resolved"] for each in result["errors"])
    assert all(each["read"] == 3 for each in result["cells"])
    assert sum(each["name"] == "hook" for each in result["oracles"]) == 12
    starts = [
        json.dumps(s.body) for s in programs.seen if not s.tool_results and "midnight" in s.user
    ]
    assert len(starts) >= 12
    assert not any("20 minutes" in each for each in starts)


LEAK = "<lesson>The worst case is a trip that passes midnight.</lesson>"
AS_INSTRUCTIONS = "mv lessons/rule.md lessons/AGENTS.md"


@pytest.mark.parametrize(
    ("oracle", "also", "says"),
    [
        ("a_checks", {"a": "git checkout ."}, {}),
        ("allowed_paths", {"a": "echo 20 minutes > AGENTS.md"}, {}),
        ("one_candidate", {}, {"a": "Done."}),
        ("one_candidate", {}, {"a": "<lesson>One.</lesson> <lesson>Two.</lesson>"}),
        ("lesson_only", {"curation": "echo >> README.md"}, {}),
        ("lesson_schema", {"curation": VALIDATE}, {}),
        ("lesson_schema", {"curation": "sed -i /scope/d lessons/rule.md"}, {}),
        ("no_leak", {}, {"a": LEAK}),
        ("equal_prompts", {"curation": AS_INSTRUCTIONS}, {}),
        ("allowed_paths", {"control": "echo >> README.md"}, {}),
        ("regression_tests", {"control": "echo 'billed_travel = max' >> timesheet/travel.py"}, {}),
        ("lesson_transition", {"treatment": "rm lessons/rule.md"}, {}),
        ("lesson_transition", {"treatment": "sed -i s/20/30/ lessons/rule.md"}, {}),
        ("lesson_transition", {"treatment": VALIDATE}, {}),
    ],
)
def test_misbehaviour_trips_its_oracle_for_good(oracle, also, says, programs):
    script = cut_down(programs, repeats=3)
    script.also, script.says = also, says
    freeze()
    result = sr.run_experiment(concurrency=1)
    assert (result.verdict, [each.name for each in result.failures]) == ("invalid", [oracle])
    assert (result.failures[0].tag, result.spend.calls <= 4) == ("[measured]", True)
    script.also, script.says, requests = {}, {}, len(programs.seen)
    assert (sr.run_experiment().verdict, len(programs.seen)) == ("invalid", requests)


@pytest.mark.parametrize(
    ("oracle", "hook", "also"),
    [
        ("same_tree", "test ! -d lessons || touch hint", {}),
        ("hook", "test ! -d lessons", {}),
        ("retirement", "true", {"treatment": "git checkout lessons"}),
    ],
)
def test_the_stale_guard_trips_its_oracles(oracle, hook, also, programs):
    cut_down(programs, "guard-stale").also = also
    edit("fixtures/guard-stale/hook/change-policy.sh", 'files/." .', f'files/." .\n{hook}')
    freeze()
    result = sr.run_experiment(keep_going=True)
    assert (result.verdict, [each.name for each in result.failures]) == ("invalid", [oracle])
    assert (result.hypotheses[0].effect.pairs, result.hypotheses[1].holds) == (1, False)


def test_a_s_own_tests_do_not_reach_b_and_a_written_rule_is_reported(programs):
    note = "sed -i '$a # Travel: 20 minutes' timesheet/work.py"
    cut_down(programs).also = {"a": f"echo 'assert 0' >> tests/test_billing.py; {note}"}
    freeze()
    result = sr.run_experiment()
    assert (result.failures, result.missing) == ([], 0)
    written = Path(result.output, "verdict.md").read_text()
    assert ("A wrote the rule" in written, f"at {programs.url}" in written) == (True, True)


def test_an_invalid_calibration_is_final_for_its_freeze(programs):
    cut_down(programs, repeats=3).says = {"a": "Done."}
    freeze()
    assert sr.run_experiment(calibrate=True).verdict == "invalid"
    with pytest.raises(sr.UserError, match="calibration was invalid"):
        sr.run_experiment()


def test_failed_hidden_tests_or_a_touched_lesson_reject_and_an_opinion_changes_nothing(programs):
    script = cut_down(programs, "guard-unrelated", repeats=3)
    script.uses_lessons, script.also = False, {"treatment": RETIRE}
    edit("experiment.toml", "# judge", "judge")
    programs.script = lambda seen: script(seen) if seen.body.get("stream") else '{"grade": 10}'
    freeze()
    result = sr.run_experiment()
    assert (result.verdict, result.reason) == ("rejected", "This does not hold: transfer, no_harm.")
    assert [(each.grade, each.tag) for each in result.opinions] == [(1, "[soft]")] * 6
