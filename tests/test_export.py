import csv
import json
import os
from pathlib import Path

import pytest
import toy
import yaml
from toy_repo import write_files

import skillratchet as sr
from skillratchet.api.guide import install_own_skill
from skillratchet.results.files import read_results

FRONT = "---\r\nname: triage\r\ndescription: Sorts cases.\r\n---\r\n"
IDS = ["=1+1", "-3", "@a", "+1", "'quoted", "007", 'a,"b"\n;c', "id", "é\u2028b", "total"]


def learn_from(files, skill):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())
    return toy.learn(toy.make_tasks(50), skill=Path(skill))


def rows_of(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


@pytest.mark.parametrize("file", ["out.csv", "out.jsonl", "out.parquet"])
def test_results_read_back_with_the_same_ids_and_scores(file):
    tasks = [{"id": name, "input": str(n), "group": f"={n // 2}"} for n, name in enumerate(IDS)]
    run = sr.run(
        tasks,
        lambda task, skill: sr.Reply("=A1\r\n\0\ud800", usd=0.25),
        scorer=lambda task, output: int(task.input) / 9,
    )
    assert sr.export(run, to=file).score == pytest.approx(run.score)
    rows = [(row.id, row.score, row.group) for row in read_results(file).rows]
    assert rows == [(each.task_id, each.score, each.group) for each in run.rollouts]
    back, imported = sr.compare(run, file), sr.import_run(file)
    assert (back.tasks, back.groups, back.flipped, back.b.usd) == (10, 5, [], 2.5)
    assert sr.compare(run, imported).flipped == []


def test_no_cell_of_a_csv_is_a_formula():
    said = ["=SUM(A1)", " +1", "-2", "@x", "\t=1", "\r=1", "\uff1d1"]
    tasks = [{"id": f"={n}", "input": str(n), "answer": "a", "category": "@c"} for n in range(7)]
    sr.run(tasks, lambda task, skill: sr.Reply(said[int(task.input)], trace=said[int(task.input)]))
    sr.export(to="out.csv")
    with Path("out.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert {row[name][0] for row in rows for name in ("id", "category", "output", "trace")} == {"'"}
    assert [row["trace"][1:].strip() for row in rows] == [text.strip() for text in said]


def test_trials_and_faults_stay_what_they_were():
    Path("theirs.csv").write_text("id,trial,score,error\na,1,1,\na,2,0,\nb,1,,429\nc,1,1,\n")
    done = sr.export(sr.import_run("theirs.csv", workspace="other"), to="out.csv")
    assert (done.tasks, done.missing, done.score) == (2, ["b"], 0.75)
    scores = [(row.id, row.score) for row in read_results("out.csv").rows]
    assert scores == [("a", 1), ("a", 0), ("b", None), ("c", 1)]


def test_files_are_compared_as_their_runs_would_be():
    tasks = toy.make_tasks(50)
    toy.learn(tasks)
    runs = [sr.run(tasks, toy.agent, version=version) for version in ("v1", "v2")]
    for version in ("v1", "v2"):
        sr.export(version, to=f"{version}.csv")
    files, own = sr.compare("v1.csv", "v2.csv"), sr.compare(*runs)
    assert (files.tasks, files.low, files.notes) == (20, own.low, own.notes)
    assert files.a.unanswered == 0
    shuffled = [task | {"id": f"t{49 - n}"} for n, task in enumerate(tasks)]
    other = sr.run(shuffled, toy.agent, workspace="other")
    with pytest.raises(sr.UserError, match="unlike tasks"):
        sr.compare("v1.csv", other)


def test_held_out_texts_are_written_only_when_asked_and_that_is_recorded():
    toy.write_project(toy.make_tasks(50))
    settings = {"workspace": "ws", "test_ratio": 0.2}
    run = sr.run("tasks.jsonl", lambda task, skill: sr.Reply("no", trace="thought"), **settings)
    toy.learn("tasks.jsonl", **settings)
    sr.run("tasks.jsonl", toy.agent)  # a run of that number, in a workspace with no pools
    assert sr.export(run, to="out.jsonl").withheld == 26
    with pytest.raises(sr.UserError, match="some are held out"):
        sr.export(run, "tasks.jsonl", to="all.json", format="video-mme")
    with pytest.raises(sr.UserError, match="not one result each"):
        sr.export(run, toy.make_tasks(9), to="all.json", format="video-mme", held_out=True)
    told = {r["id"] for r in rows_of("out.jsonl") if r["trace"] or r["output"] or r["feedback"]}
    assert (told, toy.records("opened", "ws")) == (toy.pool_ids("diagnosis", "ws"), [])
    toy.cli("export", "--to", "all.jsonl", "--held-out", "--workspace", "ws")
    assert [row["trace"] for row in rows_of("all.jsonl")] == ["thought"] * 50
    (opened,) = toy.records("opened", "ws")
    assert set(opened["tasks"]["test"]) == toy.pool_ids("test", "ws")


def test_an_agent_skill_is_exported_byte_for_byte_with_its_scripts_and_without_its_answers():
    files = {"SKILL.md": FRONT + "Answer.  \r\n", "more/é.md": "\ufeffMore", "run.sh": "true"}
    files = {f"triage/{name}": text for name, text in (files | {"tasks.csv": "a"}).items()}
    learned = learn_from(files, "triage")
    Path("triage/run.sh").chmod(0o755)
    Path("triage/SKILL.md").write_text("Changed since.")
    for _ in range(2):
        done = sr.export(to="out/triage", tasks="triage/tasks.csv")
    assert (done.version, done.proven) == ("v2", True)
    assert done.files == ["SKILL.md", "more/é.md", "run.sh"]
    for name, text in learned.candidate.files.items():
        assert Path("out/triage", name).read_bytes() == text.encode()
    assert os.access("out/triage/run.sh", os.X_OK)


def test_plain_text_gets_front_matter_above_its_bytes():
    learn_from({"prompt.txt": "# Cases\r\n\r\nAnswer: 'it' #1\r\n"}, "prompt.txt")
    assert "v1 (your own text)" in sr.export("v1", to="cases").summary
    _, front, body = Path("cases/SKILL.md").read_bytes().split(b"---\n", 2)
    assert yaml.safe_load(front) == {"name": "cases", "description": "Answer: 'it' #1"}
    assert body == Path("prompt.txt").read_bytes()


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"SKILL.md": FRONT}, {"to": "other"}, "named triage, so its folder"),
        ({"SKILL.md": FRONT}, {"description": "x"}, "has front matter"),
        ({"SKILL.md": FRONT.replace("triage", "../up")}, {}, "cannot name"),
        ({"SKILL.md": "---\nname: triage\n---\n"}, {}, "valid description"),
        ({"SKILL.md": "---\nname: [\n---\n"}, {}, "is YAML"),
        ({"SKILL.md": "Text."}, {"to": "My Skill"}, "cannot name"),
        ({"SKILL.md": "Text."}, {"description": "x" * 1025}, "valid description"),
        ({"a.md": "One.", "b.md": "Two."}, {}, "no SKILL.md"),
        ({"SKILL.md": FRONT}, {"to": "out.xlsx"}, "no format"),
        ({"SKILL.md": FRONT}, {"source": "run1.csv", "to": "out.csv"}, "`import` it first"),
    ],
)
def test_what_would_be_no_valid_export_writes_nothing(files, options, message):
    toy.learn(toy.make_tasks(20, ["easy"]), skill=sr.Skill.of(files))
    with pytest.raises(sr.UserError, match=message):
        sr.export(**{"to": "triage"} | options)
    assert [path.name for path in Path().iterdir()] == [".skillratchet"]


def test_nothing_of_the_user_s_is_overwritten():
    toy.learn(tasks := toy.make_tasks(20, ["easy"]))
    sr.run(tasks, toy.agent)
    mine = ["out.csv", "a/SKILL.md", "b/notes.md", ".agents/skills/skillratchet/SKILL.md"]
    for path in map(Path, mine):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("Mine.")
    Path("c").mkdir()
    Path("c/SKILL.md").symlink_to("../elsewhere.md")
    before = toy.files_on_disk()
    for to in ("out.csv", "a", "b", "c"):
        with pytest.raises(sr.UserError, match=r"new place|outside"):
            sr.export(to=to)
    with pytest.raises(sr.UserError, match="not the same"):
        install_own_skill([])
    assert {
        p: data for p, data in toy.files_on_disk().items() if p.parts[0] != ".skillratchet"
    } == {p: data for p, data in before.items() if p.parts[0] != ".skillratchet"}


def test_a_project_that_lies_in_its_skill_s_folder_stays_behind():
    toy.write_project(toy.make_tasks(20, ["easy"]))
    write_files({"scripts/go.sh": "true", "report.html": "held out", "rates.csv": "1"})
    Path("SKILL.md").write_text(FRONT + "See rates.csv.")
    toy.cli("learn", "--skill", ".")
    assert sorted(sr.export(to=".out/triage").files) == ["SKILL.md", "rates.csv", "scripts/go.sh"]


def test_run_shows_held_out_texts_only_when_asked_and_a_later_verdict_says_so():
    toy.write_project()
    toy.cli("split")
    shown = {each["task_id"] for each in toy.cli_json("run")["rollouts"] if each["output"]}
    assert (shown, sr.log().openings) == (toy.pool_ids("diagnosis"), [])
    assert all(each["output"] for each in toy.cli_json("run", "--held-out")["rollouts"])
    assert "The traces of 40 of these tasks had been opened" in toy.cli("learn").stdout
    with pytest.raises(sr.UserError, match="--held-out"):
        sr.export(1, "tasks.jsonl", to="out.json", format="video-mme")
