"""Each fixture is a project as a release left it. Add one for a new format, and change none."""

import zipfile
from pathlib import Path

import pytest
import toy

import skillratchet as sr
from skillratchet.workspace.journal import FORMAT

FIXTURES = Path(__file__).parent / "fixtures"
PROJECT = {"tasks": "tasks.jsonl", "agent": "python:world.py:agent", "skill": Path("SKILL.md")}
PROJECT["teacher"] = "python:world.py:Teacher"


@pytest.fixture(autouse=True, params=range(1, FORMAT + 1))
def old_project(request):
    with zipfile.ZipFile(FIXTURES / f"format-{request.param}.zip") as archive:
        archive.extractall()


def test_all_that_it_holds_can_be_read():
    log = sr.log()
    assert [(run.command, run.status, run.spend.calls) for run in log.runs] == [
        ("run", "done", 60),
        ("import", "done", 0),
        ("learn", "proven", 187),
        ("audit", "done", 205),
        ("graph run", "completed", 4),
        ("run", "unfinished", 25),
    ]
    assert (log.current, len(log.lessons), len(log.applies), len(log.openings)) == ("v2", 3, 1, 1)
    assert sr.compare(1, 2).delta == pytest.approx(0.1)
    graph = sr.graph_status()
    assert Path(graph.folder, graph.artifacts[-1].path).read_text() == "done\n"
    assert "The topic is alpha." in Path(sr.report().path).read_text()
    sr.apply("v1")
    assert Path("SKILL.md").read_text() == "Answer the case.\n"


def test_no_call_is_paid_for_again():
    assert (sr.learn(**PROJECT).reused, sr.audit(**PROJECT).reused) == (True, True)
    run = sr.run(**PROJECT)
    assert (run.id, run.score, len(Path("calls.log").read_text().split())) == (6, 1, 35)


def test_its_snapshot_starts_a_workspace():
    toy.cli("init", "--from", ".skillratchet/snapshots/start.zip", "--workspace", "new")
    assert (sr.log("new").current, toy.pool_ids("validation", "new")) == (
        "v2",
        toy.pool_ids("validation"),
    )
