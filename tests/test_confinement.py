"""Names and texts from users and models stay names and texts."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import toy

import skillratchet as sr

NAMES = (
    "../../../out",
    "/out/side",
    "a/../../../out",
    "..",
    "$(touch out)",
    "'; DROP TABLE records--",
)


@pytest.fixture(autouse=True)
def deep_folder(tmp_path, monkeypatch):
    """Fails if anything appears above the project's folder."""
    (project := tmp_path / "a/b/c/project").mkdir(parents=True)
    monkeypatch.chdir(project)
    yield
    written = [each for each in tmp_path.rglob("*") if each.is_file()]
    assert [each for each in written if project not in each.parents or each.name == "out"] == []
    assert not Path("/out").exists()


def test_a_task_s_id_group_category_and_input_reach_a_command_as_text():
    tasks = [dict.fromkeys(("id", "group", "category", "input", "answer"), name) for name in NAMES]
    run = sr.run(tasks, "command:cat", scorer="command:true")
    assert [(each.task_id, each.output) for each in run.rollouts] == [(n, n) for n in NAMES]


@pytest.mark.parametrize("name", NAMES[:4])
def test_an_edit_s_file_and_a_cause_cannot_lead_outside(name):
    class Teacher(toy.Teacher):
        def diagnose(self, cases):
            return [sr.Diagnosis(name + each.cause, file=name) for each in super().diagnose(cases)]

        def propose(self, skill, cases):
            edits = super().propose(skill, cases)
            return [sr.Edit.add("Stray.", file=f"{name}.md"), *edits]

    Path("skill").mkdir()
    for file in ("SKILL.md", "more.md"):
        Path("skill", file).write_text(toy.START)
    result = toy.learn(toy.make_tasks(60), skill=Path("skill"), teacher=Teacher())
    assert (result.verdict, list(result.candidate.files)) == ("proven", ["SKILL.md", "more.md"])
    sr.apply()


@pytest.mark.parametrize("name", NAMES[:4])
def test_a_node_s_id_an_output_and_a_snapshot_s_name_are_refused(name):
    for node in ({"id": name}, {"id": "a", "outputs": [name]}):
        with pytest.raises(sr.UserError):
            sr.run_graph({"nodes": [node | {"run": "touch $SKILLRATCHET_OUT/x"}]})
    sr.split(tasks := toy.write_tasks(toy.make_tasks()))
    with pytest.raises(sr.UserError, match="name"):
        sr.save_snapshot(tasks, name)


def test_a_skill_that_is_given_with_such_a_file_is_refused():
    skill = sr.Skill.of({"SKILL.md": "A", "../../out": "B"})
    with pytest.raises(sr.UserError, match="outside"):
        sr.run(toy.make_tasks(1), "command:cat", skill=skill)


def test_a_table_s_name_is_no_sql():
    name = 'r"; DROP TABLE x; --'
    with closing(sqlite3.connect("r.db")) as db:
        db.execute('CREATE TABLE "r""; DROP TABLE x; --" AS SELECT ? AS id, 1 AS score', [name])
        db.commit()
    before = Path("r.db").read_bytes()
    assert (sr.import_run("r.db").score, Path("r.db").read_bytes()) == (1, before)
