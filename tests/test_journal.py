import os
import signal
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest
import toy

import skillratchet as sr

JOURNAL = Path(".skillratchet/journal.sqlite")
AGENT = f"""
import os, signal, sys, time
import skillratchet as sr
sys.path.append({str(Path(toy.__file__).parent)!r})
import toy

def agent(task, skill):
    with open("calls.log", "a") as log:
        log.write(f"{{task.id}} {{skill.fingerprint}}\\n")
    if len(open("calls.log").readlines()) >= int(os.environ.get("KILL_AT", 10**9)):
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(float(os.environ.get("PAUSE", 0)))
    return sr.Reply(toy.solve(task.input, skill.text), usd=0.10)
"""
OWN_AGENT = ("--agent", "python:agent.py:agent")


@pytest.fixture
def project():
    toy.write_project(toy.make_tasks(150))
    Path("agent.py").write_text(AGENT)


def calls():
    return Path("calls.log").read_text().splitlines() if Path("calls.log").exists() else []


def start(*arguments, **variables):
    env = os.environ | {name: str(value) for name, value in variables.items()}
    command = toy.command(*arguments, *OWN_AGENT)
    return subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def wait_for_calls(count):
    while len(calls()) < count:
        time.sleep(0.02)


def test_cap_one_dollar_spend_sixty_cents_kill_resume(project):
    killed = start("run", "--usd", 1, "--concurrency", 1, KILL_AT=6)
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL
    spend = sr.log().runs[0].spend
    assert (spend.usd, spend.soft_usd) == (0.6, 0.1)
    run = toy.cli_json("run", "--usd", 1, *OWN_AGENT, code=3)
    assert (len(calls()), run["spend"]["usd"]) == (10, 1)


def test_a_search_whose_money_a_crash_took_can_go_on_under_a_higher_cap(project):
    flags = ("learn", "--agent-usd", 0.1, "--concurrency", 200)
    with start(*flags, "--usd", 10, PAUSE=600) as killed:
        wait_for_calls(20)
        killed.kill()
    stopped = toy.cli_json(*flags, *OWN_AGENT, "--usd", 5, code=3)
    assert "keep their reserve, $2.00" in stopped["reason"]
    assert toy.cli_json(*flags, *OWN_AGENT, "--usd", 100)["verdict"] == "proven"


def test_after_kills_learn_repeats_no_finished_call_and_ends_the_same(project):
    flags = ("learn", "--concurrency", 4, "--calls", 1500)
    expected = toy.cli_json(*flags, *OWN_AGENT, "--workspace", "undisturbed")
    needed = Counter(calls())
    Path("calls.log").unlink()
    for moment in (1, 47, needed.total() // 2, needed.total() - 30):
        killed = start(*flags, KILL_AT=moment)
        killed.communicate()
        assert killed.returncode == -signal.SIGKILL
    result = toy.cli_json(*flags, *OWN_AGENT)
    assert (result["candidate"], result["evidence"]) == (
        expected["candidate"],
        expected["evidence"],
    )
    lost = len(toy.records("start")) - len(toy.records("finish"))
    assert set(calls()) == set(needed)
    assert len(calls()) - needed.total() <= lost <= 4 * 4


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_finishes_the_calls_in_flight_and_can_be_resumed(project, stop):
    running = start("learn", "--concurrency", 4, PAUSE=0.3)
    wait_for_calls(6)
    running.send_signal(stop)
    output = running.communicate()[0]
    assert (running.returncode, "Traceback" in output) == (3, False)
    assert len(toy.records("start")) == len(toy.records("finish"))
    assert sr.log().runs[0].spend.calls == len(calls()) < 20
    result = toy.cli_json("learn", *OWN_AGENT)
    assert (result["verdict"], result["spend"]["rollouts"]) == ("proven", len(calls()))


def test_a_second_ctrl_c_does_not_wait(project):
    running = start("run", "--concurrency", 2, "--agent-usd", 0.1, PAUSE=600)
    wait_for_calls(2)
    running.send_signal(signal.SIGINT)
    assert "Ctrl-C again" in running.stdout.readline()
    running.send_signal(signal.SIGINT)
    assert "Traceback" not in running.communicate()[0]
    assert (running.returncode, sr.log().runs[0].spend.soft_usd) == (3, 0.2)


def test_a_second_writer_is_refused_by_name_and_readers_are_welcome(project):
    with start("learn", PAUSE=600) as running:
        try:
            wait_for_calls(1)
            refused = toy.cli("run", code=2).stderr
            assert "in use by learn" in refused
            assert f"process {running.pid}" in refused
            assert toy.cli_json("log")["runs"][0]["status"] == "unfinished"
        finally:
            running.kill()


def test_the_start_is_on_disk_before_the_call():
    def agent(task, skill):
        return "right" if [start["reserved"] for start in toy.records("start")] == [0.25] else "no"

    assert sr.run(toy.make_tasks(1), agent, agent_usd=0.25).score == 1


def test_the_journal_is_versioned_and_append_only():
    sr.run(toy.make_tasks(1), toy.agent)
    with closing(sqlite3.connect(JOURNAL)) as db:
        assert db.execute("PRAGMA journal_mode").fetchone() == ("wal",)
        for statement in ("DELETE FROM records", "UPDATE records SET body = ''"):
            with pytest.raises(sqlite3.IntegrityError, match="append only"):
                db.execute(statement)
        db.rollback()
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(sr.UserError, match="format 99, from a newer skillratchet"):
        sr.log()


def test_a_damaged_journal_is_named_and_left_alone():
    JOURNAL.parent.mkdir()
    JOURNAL.write_text("not a database, but somebody's notes")
    before = toy.files_on_disk()
    with pytest.raises(sr.UserError, match=r"journal\.sqlite cannot be read"):
        toy.learn()
    assert toy.files_on_disk() == before


def test_no_key_reaches_the_workspace_or_the_result(monkeypatch):
    secret, shaped = "correct-horse-battery", "sk-" + "a1" * 20
    monkeypatch.setenv("SHOP_API_TOKEN", secret)

    def agent(task, skill):
        if task.id == "t0":
            raise RuntimeError(f"{'x' * 390} {secret}")
        return sr.Reply(toy.solve(task.input, skill.text), trace=f"used {secret} and {shaped}")

    class Careless(toy.Teacher):
        def propose(self, skill, cases):
            return [sr.Edit.add(f"{edit.text} {secret}") for edit in super().propose(skill, cases)]

    results = [
        sr.run(toy.make_tasks(), agent).rollouts,
        toy.learn(agent=agent, teacher=Careless()).diff,
    ]
    for content in (*toy.files_on_disk().values(), repr(results).encode()):
        assert secret[:6].encode() not in content
        assert shaped.encode() not in content
