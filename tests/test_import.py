import json
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest
import toy

import skillratchet as sr


def imported(name, text, part="", **settings):
    Path(name).write_bytes(text.encode())
    return sr.import_run(name + part, **settings)


@pytest.mark.parametrize(
    ("name", "text", "part"),
    [
        ("r.csv", "id,score\n007,1\n7,0\nNA,0.5\n", ""),
        (
            "r.csv",
            "\ufeffResults of May\r\n\r\nID;Score\r\n007;1,0\r\n7;0\r\nNA;0,5\r\nMean;0,5\r\n",
            "",
        ),
        ("r.csv", "id,score\n007,1\n7,0\nNA,0.5\nGrand Total,1.5\nAvg:,0.5\nStd,0.4\n", ""),
        ("r.tsv", "Task ID\tCorrect\n007\tTRUE\n7\tfail\nNA\t50%\n", ""),
        ("r.csv", "name,points\n007,10\n7,0\nNA,5\n", "#id=name,score=points,out_of=10"),
        ("r#1.csv", "id,model,score\n007,a,1\n007,b,0\n7,a,0\nNA,a,.5\n", "#model=a"),
        ("r.jsonl", '{"id": "007", "score": true}\n{"id": 7}\n{"id": "NA", "score": "0.5"}', ""),
        (
            "r.json",
            '{"rows": [{"id": "007", "reward": 1}, {"id": 7.0, "reward": 0}, '
            '{"id": "NA", "reward": 0.5}]}',
            "",
        ),
    ],
)
def test_files_as_people_save_them_give_the_same_scores(name, text, part):
    Path("clean.csv").write_text("id,score\nNA,0.5\n7,0\n007,1\n")
    run = imported(name, text, part)
    found = sr.compare(run, "clean.csv")
    assert (run.score, run.tasks, found.tasks, found.flipped) == (0.5, 3, 3, [])


@pytest.mark.parametrize(
    ("text", "part", "message"),
    [
        ("id,score\na,1\nb,85\n", "", r"line 3: a score is .* '85'.*out_of=100"),
        ("id,score\na,1\nb,great\n", "", "line 3: a score is"),
        ("id,score\na,1\n,0\n", "", "line 3: the id is empty"),
        ("id,score\na,1\nExported in May\n", "", "line 3: the line ends before its score"),
        ("name,score\na,1\n", "", "no id column. Its columns are: name, score"),
        ("id,points\na,1\n", "", "no score column"),
        ("id,score\na,1\n", "#group=repo", "no row has group 'repo'"),
        ("id,score\na,1\n", "#score=acc", "no column 'acc' for the score"),
        ("id,task_id,score\n1,a,1\n", "", "'id' and 'task_id' could each be the id"),
        ("id,model,score\na,x,1\na,y,0\n", "", "model 'x' and 'y'. Choose one"),
        ("id,model,score\na,x,1\n", "#model=z", "no row has model 'z'. Its model is: x"),
        ("id,Model Name,score\na,x,1\na,y,0\n", "", "model_name 'x' and 'y'"),
        ("id,score\na,P\n", "", "a score is"),
        ("id,score\n", "", "no results in it"),
        ("id,prediction\na,yes\n", "", "pass --tasks"),
    ],
)
def test_a_bad_file_is_named_and_nothing_is_written(text, part, message):
    with pytest.raises(sr.UserError, match=f"^r.csv.*{message}"):
        imported("r.csv", text, part)
    assert not Path(".skillratchet").exists()


def test_a_retry_cannot_raise_a_score_and_a_trial_counts():
    said = [(n, "" if n < 3 else "wrong" if n < 300 else "right") for n in range(900)]
    lines = [f"t{n},{text}" for n, text in [*said, (0, "right"), (5, "right")]]
    run = imported("r.csv", "\n".join(["id,prediction", *lines]), tasks=toy.make_tasks(900))
    assert (run.rows, run.tasks, run.retries, run.unanswered) == (902, 900, 2, 3)
    assert run.score == pytest.approx(600 / 900)
    assert imported("t.csv", "id,trial,score\na,1,0\na,2,1\na,2,0\nb,1,1\n").score == 0.75


def test_one_run_of_a_sqlite_table_is_scored_and_the_file_is_left_alone():
    toy.write_project(toy.make_tasks(4))
    with closing(sqlite3.connect("my runs?.db")) as db:
        db.execute('CREATE TABLE "all ""p" (run_id, question_id, prediction)')
        db.execute('CREATE INDEX best ON "all ""p" (run_id, question_id, prediction)')
        db.execute("CREATE TABLE other (x)")
        rows = [("new", "t0", "right"), ("x'; --", "t0", "wrong"), ("x'; --", "t0", "right")]
        rows += [("x'; --", "t1", None), ("x'; --", "t2", "right"), ("x'; --", "t9", "right")]
        db.executemany('INSERT INTO "all ""p" VALUES (?, ?, ?)', rows)
        db.commit()
    before = Path("my runs?.db").read_bytes()
    assert "several runs" in toy.cli("import", "my runs?.db", code=2).stderr
    run = toy.cli_json("import", "my runs?.db", "--run-id", "x'; --")
    assert (run["score"], run["retries"], run["unanswered"]) == (pytest.approx(1 / 3), 1, 1)
    assert (run["missing"], "'t9'" in run["notes"][0]) == (["t3"], True)
    assert toy.cli_json("import", "my runs?.db", "--run-id", "x'; --")["reused"]
    assert "import with my runs?.db: 33.3%" in toy.cli("log").stdout
    assert Path("my runs?.db").read_bytes() == before


@pytest.mark.usefixtures("quick_retries")
def test_scoring_with_a_function_resumes_and_scores_nothing_twice():
    scored, down = [], [True]

    def scorer(task, output):
        if task.id == "t3" and down:
            raise sr.OperationalError("down")
        scored.append(task.id)
        return output == "right"

    text = "id,prediction\n" + "".join(f"t{n},{'right' if n else 'no'}\n" for n in range(10))
    settings = {"tasks": toy.make_tasks(10), "scorer": scorer}
    assert imported("r.csv", text, **settings).status == "incomplete"
    down.clear()
    assert (sr.import_run("r.csv", **settings).score, len(scored)) == (0.9, 10)


def test_a_key_in_a_trace_does_not_reach_the_journal(monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "hunter2-hunter2")
    imported("r.csv", "id,score,trace\na,0,sent hunter2-hunter2\n")
    assert toy.records("rows")[0]["rows"][0][6] == "sent [redacted]"


@pytest.mark.parametrize(
    ("name", "tasks", "score"),
    [
        ("inspect/popularity_scored.eval", 10, 0.8),
        ("inspect/two_epochs.eval", 2, 0.75),
        ("inspect/data_arc_qwen.json", 3, 1 / 3),
        ("inspect/data_arc_sonnet.json", 5, 1),
        ("lm_eval/samples_math_perturbed_full_2026-01-21T03-44-18.458309.jsonl", 10, 0),
        ("lm_eval/results_2026-01-21T03-44-18.458309.json", 10, 0),
        ("promptfoo/simple-cli.v3.json#prompt=2", 4, 1),
        ("promptfoo/node-package.v2.json#prompt=1,provider=openai:gpt-3.5-turbo", 2, 0.5),
    ],
)
def test_other_tools_logs_give_their_own_scores(shared, name, tasks, score):
    run = sr.import_run(f"{shared}/data/eval_logs/{name}")
    assert (run.tasks, run.score, run.retries) == (tasks, pytest.approx(score), 0)


def test_an_unscored_log_is_bare_predictions(shared):
    log = shared / "data/eval_logs/inspect/popularity_unscored.eval"
    with pytest.raises(sr.UserError, match="no scores"):
        sr.import_run(log)
    tasks = [{"id": n, "input": f"q{n}", "answer": "Yes"} for n in range(1, 11)]
    assert 0 < sr.import_run(log, tasks).score < 1


def inspect_log(name, values, inputs="abcdefghijklmnopqrstuvwxyz"):
    """None is a sample that ended in an error, and the last was never run."""
    ids = list(range(1, len(values) + 2))
    with zipfile.ZipFile(name, "w", zipfile.ZIP_ZSTANDARD) as archive:
        about = {"config": {}, "dataset": {"sample_ids": ids}}
        archive.writestr("_journal/start.json", json.dumps({"eval": about}))
        for n, value, text in zip(ids, values, inputs, strict=False):
            ending = (
                {"scores": {"match": {"value": value}}} if value else {"error": {"message": "503"}}
            )
            sample = {"id": n, "epoch": 1, "input": text, **ending}
            archive.writestr(f"samples/{n}_epoch_1.json", json.dumps(sample))
    return name


def test_an_error_in_a_log_is_a_fault_and_no_wrong_answer():
    a = inspect_log("a.eval", [None] * 12 + ["C"] * 8)
    result = sr.compare(a, inspect_log("b.eval", ["C"] * 20))
    assert (result.verdict, result.wins, result.a.faults) == ("incomplete", 0, 13)
    with pytest.raises(sr.UserError, match="shuffled or changed"):
        sr.compare(a, inspect_log("c.eval", ["C"] * 20, inputs="zyxwvutsrqponmlkjihg"))
    Path("cut.eval").write_bytes(Path(a).read_bytes()[:200])
    with pytest.raises(sr.UserError, match=r"cut\.eval: not an Inspect AI log"):
        sr.import_run("cut.eval")


def test_promptfoo_s_repeats_are_trials_and_its_errors_faults():
    def result(city, success, **more):
        prompt = {"prompt": {"label": "p"}, "provider": {"id": "m"}}
        return {**prompt, "vars": {"city": city}, "success": success, **more}

    failed = {"error": "no match", "gradingResult": {"pass": False}, "failureReason": 1}
    rows = [result("Oslo", True), result("Oslo", False, **failed), result("Rome", True)]
    rows.append(result("Bern", False, error="429", failureReason=2))
    run = sr.import_run(toy.write_tasks(rows, "out.jsonl"))
    assert (run.tasks, run.score, run.faults) == (2, 0.75, 1)


def test_lm_eval_s_metrics_and_filters_must_be_chosen():
    sample = {"doc": {}, "filtered_resps": ["x"], "metrics": ["acc", "acc_norm"], "acc_norm": 1}
    rows = [
        sample | {"doc_id": 0, "filter": f, "acc": n} for n, f in enumerate(["strict", "loose"])
    ]
    name = toy.write_tasks(rows, "samples.jsonl")
    for part, message in {"": "the scores acc, acc_norm", "#score=acc": "filter 'strict'"}.items():
        with pytest.raises(sr.UserError, match=message):
            sr.import_run(name + part)
    assert sr.import_run(name + "#score=acc,filter=strict").score == 0


def test_what_has_no_score_yet_is_not_a_zero():
    rows = [{"id": "a", "score": 1}, {"id": "b", "error": "RateLimitError 429"}]
    rows += [{"id": "c", "prediction": "yes"}, {"id": "d", "error": "ran out of steps"}]
    run = sr.import_run(toy.write_tasks(rows))
    assert (run.tasks, run.score, run.faults, run.unanswered) == (2, 0.5, 2, 1)


def test_the_first_attempt_counts_wherever_its_row_is_and_all_are_paid_for():
    Path("r.csv").write_text('id,attempt,score,cost\na,2,1,"$1,200"\na,1,0,"0,5"\nb,1,Y,0\n')
    side = sr.compare("r.csv", "r.csv").a
    assert (side.score, side.retries, side.usd) == (0.5, 1, 1200.5)


@pytest.mark.parametrize(
    ("rows", "usd", "tokens"),
    [
        (["1,125;1.200", "0,5;900"], 1.625, 2100),
        (["1,125;1,200", "1,5;1.200.000"], 2.625, 1_201_200),
        (["1,125;1 200", "0.5;0"], 1125.5, 1200),
        (["1.234,5;1", "1,125;1"], 1235.625, 2),
    ],
)
def test_a_column_s_other_cells_tell_decimal_commas_from_thousands(rows, usd, tokens):
    Path("r.csv").write_text("id;score;usd;tokens\na;1;{}\nb;1;{}\n".format(*rows))
    side = sr.compare("r.csv", "r.csv").a
    assert (side.usd, side.tokens) == (pytest.approx(usd), tokens)


@pytest.mark.parametrize(
    "row", [",Request timed out.", ",Internal Server Error", "0,RateLimitError: Error code: 429"]
)
def test_a_provider_s_fault_in_a_table_is_no_loss(row):
    for name, ending in (("a.csv", row), ("b.csv", "1,")):
        rows = (f"t{n},{ending if n < 12 else '1,'}" for n in range(40))
        Path(name).write_text("\n".join(["id,score,error", *rows]))
    assert sr.compare("a.csv", "b.csv").verdict == "incomplete"


def test_a_fault_is_no_result_a_crash_is_and_a_skipped_trial_is_missing():
    run = imported("r.csv", "id,score,error\na,,429 rate limit\na,1,\nb,,crashed at step 500\n")
    assert (run.score, run.faults) == (0.5, 0)
    assert imported("t.csv", "id,trial,score\na,0,1\na,2,1\nb,1,1\n").faults == 2
