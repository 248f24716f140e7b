"""What a report's file holds, and what it must not."""

import re
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
import toy

import skillratchet as sr

TASKS = toy.make_tasks(60)


async def agent(task, skill):
    number = task.input.split()[-1]
    return sr.Reply(toy.solve(task.input, skill.text), trace=f"[trace t{number}]")


def traced(*subject, **options):
    """The tasks whose trace, and those whose input, is anywhere in the file."""
    text = Path(sr.report(*subject, **options).path).read_text()
    inputs = {f"t{number}" for number in re.findall(r"question number (\d+)", text)}
    return set(re.findall(r"\[trace (t\d+)\]", text)) | inputs


def failing(*pools):
    hard = {task["id"] for task in TASKS if toy.topic(task["input"]) != "easy"}
    return hard & set().union(*map(toy.pool_ids, pools))


def run_then_split():
    """The run comes first, so it has traces of all three pools."""
    sr.run(TASKS, agent)
    sr.split(TASKS, test_ratio=0.2)


def test_held_out_traces_are_in_the_file_only_when_asked_and_log_tells():
    run_then_split()
    toy.write_project(TASKS)
    assert traced(tasks=TASKS) == failing("diagnosis")
    assert toy.records("opened") == []
    done = toy.cli_json("report", "--held-out", "--to", "all.html")
    assert done["opened"] == {pool: len(failing(pool)) for pool in ("validation", "test")}
    assert all(f"[trace {task}]" in Path("all.html").read_text() for task in failing("test"))
    (record,) = toy.records("opened")
    assert set(record["tasks"]["validation"]) == failing("validation")
    assert f"opened: the traces of {len(failing('test'))} test tasks and" in toy.cli("log").stdout
    toy.learn(TASKS, agent, budget=sr.Budget(300))
    assert traced(tasks=TASKS) == failing("diagnosis")
    assert "of these tasks had been opened" in Path("report.html").read_text()
    assert traced("v1", "v2", tasks=TASKS) == set()
    assert traced("v1", "v2", held_out=True) == failing("validation")


@pytest.mark.parametrize("show", [sr.report, lambda: sr.export(to="out.csv")])
def test_traces_that_were_shown_before_the_split_judge_no_text_of_the_user_s(show):
    sr.run(TASKS, agent)
    show()
    with pytest.raises(sr.UserError, match="validation tasks were shown"):
        toy.learn(TASKS, agent, candidate=toy.rule("alpha"))
    trusted = toy.learn(TASKS, agent, candidate=toy.rule("alpha"), trust_opened=True)
    assert trusted.evidence.opened >= len(failing("validation")) > 0
    assert toy.learn(TASKS, agent, candidate=toy.rule("alpha")).reused


def test_runs_of_a_learned_version_are_compared_as_no_proof_and_show_what_may_be_read():
    toy.learn(TASKS, agent)
    runs = [sr.run(TASKS, agent, version=name).id for name in ("v1", "v2")]
    assert [run.skill for run in sr.log().runs] == [None, "v1", "v2"]
    assert traced(*runs) == failing("diagnosis")
    assert "24 tasks of the validation pool, and is no counted look" in sr.compare(*runs).notes[0]


def test_a_task_stays_held_out_under_another_id_in_a_file_or_when_it_is_new():
    renamed = [task | {"id": other["id"]} for task, other in zip(TASKS, TASKS[::-1], strict=True)]
    sr.run([*renamed, *toy.make_tasks(5, start=60)], agent)
    sr.split(TASKS, test_ratio=0.2)
    assert traced(tasks=TASKS) == failing("diagnosis")
    for name, score in (("a.jsonl", 0), ("b.jsonl", 1)):
        rows = [{"id": t["id"], "score": score, "output": f"[trace {t['id']}]"} for t in TASKS]
        toy.write_tasks(rows, name)
    imported = sr.import_run("a.jsonl")
    assert traced("a.jsonl", "b.jsonl") == traced(imported.id) == toy.pool_ids("diagnosis")


def test_an_opening_during_a_run_is_logged_at_once_and_enters_the_journal_at_its_end():
    run_then_split()
    during = []

    def opener(task, skill):
        sr.report(1, held_out=True)
        during.append((len(sr.log().openings), len(toy.records("opened"))))
        return "right"

    task = next(each for each in TASKS if each["id"] in toy.pool_ids("diagnosis"))
    assert sr.run([task], opener).score == 1
    assert (during, len(toy.records("opened")), len(sr.log().openings)) == ([(1, 0)], 1, 1)


def test_what_cannot_be_recorded_is_not_shown():
    run_then_split()
    Path(".skillratchet/opened").write_text("in the way")
    with pytest.raises(sr.UserError, match="cannot be written"):
        sr.report(held_out=True)
    assert not Path("report.html").exists()


def test_keys_in_files_of_results_are_masked(monkeypatch):
    monkeypatch.setenv("SERVICE_KEY", key := "made<up>secret&value")
    for name, score in (("a.jsonl", 0), ("b.jsonl", 1)):
        toy.write_tasks([{"id": f"id {key}", "score": score, "output": f"said {key}"}], name)
    text = Path(sr.report("a.jsonl", "b.jsonl").path).read_text()
    assert ("said [redacted]" in text, "secret&" in text) == (True, False)
    assert not Path(".skillratchet").exists()


def test_mistakes_are_named_and_no_other_file_is_replaced():
    with pytest.raises(sr.UserError, match="no run yet"):
        sr.report()
    run = sr.run(TASKS, agent)
    Path("mine.html").write_text("My own page.")
    for subject, options, message in [
        ([9], {}, "no run 9. It has 1"),
        ([run], {}, "by its number"),
        (["mine.html"], {}, "name a second"),
        ([], {"limit": -1}, "from 0 up"),
        ([], {"to": "mine.html"}, "not a report"),
    ]:
        with pytest.raises(sr.UserError, match=message):
            sr.report(*subject, **options)
    assert Path("mine.html").read_text() == "My own page."


def test_traces_are_never_all_in_memory():
    async def wordy(task, skill):
        return sr.Reply("wrong", trace="x" * 3000)

    sr.run(toy.make_tasks(6000), wordy, keep_going=True)
    sr.report(limit=1)  # loads the modules and templates
    tracemalloc.start()
    sr.report(limit=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 3000


def test_report_is_the_function_also_after_the_package_of_that_name_is_imported():
    code = "import skillratchet.report.figures, skillratchet as sr; assert callable(sr.report)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
