"""A full disk, a read-only folder and a damaged journal: a clear message, and nothing lost."""

import resource
import signal
import subprocess
from pathlib import Path

import pytest
import toy

import skillratchet as sr

JOURNAL = Path(".skillratchet/journal.sqlite")
AGENT = """
def agent(task, skill):
    with open("calls.log", "a") as log:
        print(task.id, file=log)
    return "right " * 300
"""
RUN = "run", "--agent", "python:agent.py:agent", "--scorer", "contains", "--concurrency", 4


@pytest.fixture(autouse=True)
def project():
    toy.write_project(toy.make_tasks(150))
    Path("agent.py").write_text(AGENT)
    Path("calls.log").touch()


def calls():
    return Path("calls.log").read_text().split()


def said(line, code, **options):
    done = subprocess.run(line, capture_output=True, text=True, **options)
    assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr
    return done.stdout + done.stderr


def with_room_for(size):
    def limit():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    return {"preexec_fn": limit}


def read_only(*arguments):
    """As a mount, since permissions do not bind root."""
    here = str(Path().resolve())
    return [
        "bwrap",
        "--dev-bind",
        "/",
        "/",
        "--ro-bind",
        here,
        here,
        "--chdir",
        here,
        *toy.command(*arguments),
    ]


@pytest.mark.parametrize("room", [2000, 300_000])
def test_a_full_disk_stops_the_calls_and_the_run_goes_on_later(room):
    message = said(toy.command(*RUN), 3, **with_room_for(room))
    assert "journal.sqlite cannot be written" in message
    assert "room" in message
    made = len(calls())
    assert (made > 0, made < 150) == (room > 2000, True)
    assert toy.cli_json(*RUN)["score"] == 1
    assert len(calls()) <= min(len(toy.records("start")), 150 + 4)


def test_a_full_disk_leaves_the_skill_as_it_was():
    toy.cli("learn")
    assert "cannot be written" in said(toy.command("apply"), 3, **with_room_for(10))
    assert Path("SKILL.md").read_text() == toy.START + "\n"
    assert [path.name for path in Path().glob(".*")] == [".skillratchet"]
    assert toy.cli_json("apply")["changed"] == ["SKILL.md"]


def test_a_read_only_workspace_can_be_read_and_refuses_to_spend(sandbox):
    assert "cannot be written (Read-only file system)" in said(read_only(*RUN), 2)
    toy.cli(*RUN)
    assert "cannot be written (Read-only file system)" in said(read_only(*RUN, "--again"), 2)
    assert "100.0%" in said(read_only("log"), 0)
    said(read_only("compare", 1, 1), 0)
    assert len(calls()) == 150


def overwritten(data):
    return data[: len(data) // 2] + b"\xa5" * 4096 + data[len(data) // 2 + 4096 :]


@pytest.mark.parametrize("damage", [overwritten, lambda data: data[: len(data) // 2]])
def test_a_damaged_journal_is_left_alone_and_costs_no_call(damage):
    toy.cli(*RUN, "--calls", 100, code=3)
    JOURNAL.write_bytes(damage(JOURNAL.read_bytes()))
    before = toy.files_on_disk()
    assert "journal.sqlite cannot be read" in toy.cli(*RUN, code=2).stderr
    assert toy.files_on_disk() == before


def test_a_journal_that_was_emptied_is_not_taken_for_a_new_one():
    toy.learn()
    JOURNAL.write_bytes(b"")
    for command in (toy.learn, sr.log):
        with pytest.raises(sr.UserError, match="it is empty"):
            command()
