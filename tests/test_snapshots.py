import json
import shutil
import zipfile
from pathlib import Path

import pytest
import toy

import skillratchet as sr

TASKS = toy.make_tasks(200)


def saved(name="start", **settings):
    sr.split(TASKS, baseline=sr.run(TASKS, toy.agent, skill=toy.START), test_ratio=0.2)
    return sr.save_snapshot(TASKS, name, **{"skill": toy.START} | settings)


def rewritten(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(members)
    with zipfile.ZipFile("other.zip", "w") as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return "other.zip"


def test_a_snapshot_makes_a_working_project_in_another_place(tmp_path, monkeypatch):
    (here := tmp_path / "here").mkdir()
    monkeypatch.chdir(here)
    toy.write_project(TASKS, extra='[models."openai:x"]\nmax_tokens = 9\n')
    toy.cli("run", "--skill-text", "An earlier try.")
    toy.cli("run")
    toy.cli("split", "--baseline", 2)
    toy.cli("snapshot", "save", "start", "-m", "Before any learning", "--to", tmp_path)
    assert toy.cli_json("snapshot", "list")["snapshots"][0]["description"] == "Before any learning"
    files = {name: (here / name).read_bytes() for name in ("SKILL.md", "tasks.jsonl")}
    for name in (".skillratchet/pools.json", ".skillratchet/split_manifest.json"):
        files[name] = (here / name).read_bytes()
    (there := tmp_path / "there").mkdir()
    monkeypatch.chdir(there)
    shutil.rmtree(here)

    toy.cli("init", "--from", "../start.zip")
    assert {name: Path(name).read_bytes() for name in files} == files
    assert [run["id"] for run in toy.cli_json("log")["runs"]] == [2]
    done = toy.cli("learn")
    assert "starts from the failures in run 2" in done.stderr
    assert "Proven" in done.stdout
    assert toy.cli_json("snapshot", "save")["parent_name"] == "start"
    toy.cli("apply")
    toy.cli("init", "--from", "s1", "--workspace", "second")
    toy.cli("apply", "v1", "--workspace", "second")
    Path("SKILL.md").write_text("Mine.")
    said = toy.cli("init", "--from", "../start.zip", "--workspace", "third").stdout
    assert "--skill third/skill/SKILL.md" in said
    assert Path("third/skill/SKILL.md").read_bytes() == files["SKILL.md"]
    assert "in use already" in toy.cli("init", "--from", "s1", code=2).stderr


def test_looks_versions_lessons_and_what_was_seen_come_along():
    first = saved()
    learned, diagnosis = toy.learn(TASKS), toy.pool_ids("diagnosis")
    second = sr.save_snapshot(TASKS, skill=toy.START)
    assert (second.parent, second.looks) == (first.id, 1)
    assert sr.restore_snapshot(second.path, TASKS, workspace="copy").skill == learned.candidate
    log = sr.log("copy")
    assert ([run.command for run in log.runs], log.current, len(log.lessons)) == (["run"], "v2", 3)
    result = toy.learn(TASKS, candidate="Another.", workspace="copy")
    assert (result.id, result.base, result.evidence.look) == (3, "v2", 2)
    new = sr.split(TASKS, force=True, seed=3, workspace="copy")
    assert diagnosis <= set(new.pools["diagnosis"])


def test_workspaces_from_one_snapshot_learn_alike():
    path = saved().path
    for name in "ab":
        sr.restore_snapshot(path, workspace=name)
    a, b = (toy.learn(TASKS, workspace=name) for name in "ab")
    assert (a.candidate, a.evidence, a.verdict) == (b.candidate, b.evidence, "proven")


def test_a_skill_s_folder_comes_with_its_scripts(tmp_path, monkeypatch):
    Path("my/scripts").mkdir(parents=True)
    for name in ("my/SKILL.md", "my/tools.md", "my/scripts/go.sh"):
        Path(name).write_bytes(f"{name}\r\n".encode())
    path = Path(saved(skill=Path("my")).path).absolute()
    tasks = Path(toy.write_tasks(TASKS)).absolute()
    (there := tmp_path / "there").mkdir()
    monkeypatch.chdir(there)
    assert "--tasks FILE" in toy.cli("init", "--from", path, code=2).stderr
    toy.cli("init", "--from", path, "--tasks", tasks)
    assert Path("my/scripts/go.sh").read_bytes() == b"my/scripts/go.sh\r\n"


def escape(members):
    about = json.loads(members["snapshot.json"])
    about["skill_texts"] = {"../../outside.md": "x"}
    members["snapshot.json"] = json.dumps(about)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda members: members.update({"pools.json": b"{}"}), r"pools\.json was changed"),
        (lambda members: members.pop("split_manifest.json"), r"split_manifest\.json"),
        (lambda members: members.update({"snapshot.json": b'{"format": 2}'}), "newer"),
        (lambda members: members.update({"snapshot.json": b"["}), "damaged"),
        (escape, "hidden or outside"),
    ],
)
def test_a_damaged_snapshot_is_refused_by_name(change, message):
    with pytest.raises(sr.UserError, match=message):
        sr.restore_snapshot(rewritten(saved().path, change), workspace="copy")
    assert not Path("copy").exists()


def test_other_tasks_are_refused_and_no_file_is_overwritten():
    path = saved().path
    with pytest.raises(sr.UserError, match="1 task gone"):
        sr.restore_snapshot(path, TASKS[1:], workspace="copy")
    Path("SKILL.md").write_text("Mine.")
    flags = "--tasks", toy.write_tasks(TASKS), "--workspace", "copy"
    assert "SKILL.md is here already" in toy.cli("init", "--from", path, *flags, code=2).stderr
    assert not Path("copy").exists()
    with pytest.raises(sr.UserError, match="never changes"):
        sr.save_snapshot(TASKS, "start")
    with pytest.raises(sr.UserError, match="baseline had a skill"):
        sr.save_snapshot(TASKS, "empty")
    with pytest.raises(sr.UserError, match="name"):
        sr.save_snapshot(TASKS, "../up")


def test_no_key_reaches_a_snapshot(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2-hunter2")
    path = saved(agent="command:go --token hunter2-hunter2", description="hunter2-hunter2").path
    with zipfile.ZipFile(path) as archive:
        assert not any(b"hunter2" in archive.read(name) for name in archive.namelist())
    leaky = toy.write_tasks([task | {"note": "hunter2-hunter2"} for task in TASKS])
    with pytest.raises(sr.UserError, match="MY_TOKEN"):
        sr.save_snapshot(leaky, skill=toy.START)
