import csv
import json
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import skillratchet as sr
from skillratchet.tasks.columns import Layout
from skillratchet.tasks.load import load_tasks

ROWS = [
    {"id": "007", "question": 'Is "NA" a value, or not?', "label": "NA"},
    {"id": "8", "question": "Café\nau lait?", "label": "None"},
]
CLEAN = 'id,question,label\n007,"Is ""NA"" a value, or not?",NA\n8,"Café\nau lait?",None\n'
SEMICOLONS = 'id;question;label\n007;"Is ""NA"" a value, or not?";NA\n8;"Café\nau lait?";None\n'


def load(name, content=None, **layout):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_tasks(name, Layout(**layout))[0]


def essentials(tasks):
    return [{"id": task.id, "question": task.input, "label": task.answer} for task in tasks]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", CLEAN),
        ("t.csv", "\ufeff" + CLEAN),
        ("T.CSV", CLEAN.replace("\n", "\r\n")),
        ("t.csv", CLEAN.replace("\n", "\r")),
        ("t.csv", SEMICOLONS),
        ("t.csv", "sep=;\n" + SEMICOLONS),
        ("t.csv", "My tasks,,\n,,\n" + CLEAN + ",,\n\n"),
        ("t.csv", CLEAN.replace("id,question,label", " ID , Question ,LABEL,")),
        ("t.csv", CLEAN.replace("\n8,", "\nid,question,label\n8,")),
        ("t.csv", CLEAN.replace("\n8,", '\n\ufeff"ID",Question,Label\n8,')),
        ("t.csv", CLEAN.partition("\n8,")[0] + '\nlabel,id,question\nNone,8,"Café\nau lait?"'),
        ("t.json", json.dumps({name: [row[name] for row in ROWS] for name in ROWS[0]})),
        ("t.json", json.dumps({name: dict(enumerate(r[name] for r in ROWS)) for name in ROWS[0]})),
        ("t.tsv", SEMICOLONS.replace(";", "\t")),
        ("t.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ROWS))),
        ("t.json", json.dumps(ROWS, indent=2)),
        ("t.json", json.dumps({"name": "mine", "examples": ROWS})),
        ("t.json", "\n".join(map(json.dumps, ROWS))),
    ],
)
def test_files_as_people_save_them_give_the_same_tasks(name, content):
    assert essentials(load(name, content)) == ROWS


def test_parquet():
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), "t.parquet")
    assert essentials(load("t.parquet")) == ROWS


def test_a_workbook_is_read_as_it_is_shown():
    book = openpyxl.Workbook()
    book.active.append(["Notes for the team"])
    sheet = book.create_sheet("Tasks")
    for row in (["Title"], [], ["id", "text", "target"], [7, "a", 18.0], [8, "b", 0.25]):
        sheet.append(row)
    sheet["A4"].number_format, sheet["C5"].number_format = "000", "0%"
    book.save("t.xlsx")
    assert [(task.id, task.answer) for task in load("t.xlsx")] == [("007", "18"), ("8", "25%")]


def test_a_merged_cell_holds_for_each_of_its_rows():
    book = openpyxl.Workbook()
    for row in (["text", "label", "group"], ["a", "x", "one"], ["b", "x"], ["c", "x", "two"]):
        book.active.append(row)
    book.active.merge_cells("C2:C3")
    book.save("t.xlsx")
    assert [task.group for task in load("t.xlsx")] == ["one", "one", "two"]


def test_parquet_s_short_floats_and_bytes_read_as_they_were_written():
    table = pyarrow.table({"text": [b"ab"], "label": pyarrow.array([0.1], pyarrow.float32())})
    pyarrow.parquet.write_table(table, "t.parquet")
    assert [(task.input, task.answer) for task in load("t.parquet")] == [("ab", "0.1")]


def test_stray_quotes_join_no_rows_and_a_markdown_rule_is_no_task():
    tsv = load("t.tsv", 'id\tinput\tanswer\n1\t"Hello\tx\n2\tsay 5"\ty\n')
    assert [task.input for task in tsv] == ['"Hello', 'say 5"']
    (task,) = load("t.csv", "| input | answer |\n| --- | :--- |\n| a | b |\n")
    assert (task.input, task.answer) == ("a", "b")


def test_unquoted_tsv_keeps_its_quotes():
    assert load("t.tsv", 'text\tlabel\n"Hi" she said\tx\n')[0].input == '"Hi" she said'


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(
    st.lists(st.text('ab,;\t"\n é', min_size=1).map(lambda text: f"q{text}q"), min_size=1),
    st.sampled_from(",;\t"),
)
def test_any_text_survives_a_csv_writer(inputs, separator):
    with Path("t.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows(
            [("text", "label"), *((t, "x") for t in inputs)]
        )
    assert [task.input for task in load("t.csv")] == inputs


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "", "no tasks"),
        ("t.csv", "text,label\n", "no tasks"),
        ("t.csv", "question,prompt,label\na,b,c\n", "could each be the input"),
        ("t.csv", "text,label,target\na,b,c\n", "could each be the answer"),
        ("t.csv", "body,label\na,b\n", "no input column. Its columns are: body, label"),
        ("t.csv", "text,intent\na,b\n", "--columns answer=NAME"),
        ("t.csv", "text,label,Label\na,b,c\n", "line 1: two columns"),
        ("t.csv", "text,label\na,b\nhello, world,c\n", "line 3: more cells"),
        ("t.csv", 'text,label\na,b\n"open,c\nd,e\n', "line 3: a quote"),
        ("t.csv", 'text,label\n"a\na",b\nc,\n', r"line 4: the answer \(label\) is empty"),
        ("t.csv", "text,label\n,b\n", "line 2: the input"),
        ("t.csv", "id,text,label\n1,a,b\n1,c,d\n", "line 3: the id '1' is taken by t.csv, line 2"),
        ("t.csv", "text,label\na,b\ncafé,c\n".encode("cp1252"), "line 3: not UTF-8"),
        ("t.csv", "text,options,label\na,x y z,x\n", "line 2: only one option"),
        ("t.csv", "text,options,label\na,x|y|z,1\n", "from 0 or from 1"),
        ("t.jsonl", '{"text": "a", "label": "b"}\n{"text": "a", \n', "line 2: not valid JSON"),
        ("t.jsonl", '{"text": "a", "label": "b"}\n"c"\n', "line 2: a row must be an object"),
        ("t.json", '[\n{"text": "a", "label": "b"},\n{"text": "c"}\n]', "line 3: the answer"),
        ("t.json", '{"train": [{"text": "a"}], "test": [{"text": "b"}]}', "train and test"),
        ("t.json", "[" * 100_000, "nested too deeply"),
        ("t.xlsx", "text,label\n", "not an Excel workbook"),
        ("t.parquet", "text,label\n", "not a Parquet file"),
        ("t.docx", "x", "rows are read from"),
        ("absent.csv", None, "cannot be read"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files_get_a_message_that_names_the_cause(name, content, message):
    with pytest.raises(sr.UserError, match=f"^{name}.*{message}"):
        load(name, content)


@pytest.mark.parametrize("columns", [{}, {"answer": "category"}])
def test_the_answer_s_column_fills_no_other_field(columns):
    task = load("t.csv", "text,category\nWhere is my card?,card_arrival\n", columns=columns)[0]
    assert (task.answer, task.category, task.metadata) == ("card_arrival", None, {})


@pytest.mark.parametrize(
    "layout",
    [
        {"columns": {"answer": "b", "group": "b"}},
        {"columns": {"answer": "b", "input": ["text", "copy"]}},
        {"columns": {"answer": "b"}, "template": "{{text}} {{b}}"},
        {"columns": {"answer": "b"}, "wanted": ["text", "b"]},
    ],
)
def test_the_answer_cannot_be_mapped_into_view(layout):
    with pytest.raises(sr.UserError, match="answer"):
        load("t.csv", "text,b,copy\nq,x,x\n", **layout)


@pytest.mark.parametrize("answers", [("cat", "dog"), (0, 1)])
def test_an_agent_sees_no_answer_no_copy_of_it_and_no_metadata(answers):
    tasks = [
        {"text": f"q{n}", "label": answers[n % 2], "category": ("cat", "dog")[n % 2], "hint": "dog"}
        for n in range(6)
    ]
    seen = []
    sr.run(tasks, lambda task, skill: seen.append(task) or "x")
    assert len(seen) == 6
    assert all(task.answer is None and "dog" not in repr(task) for task in seen)


def test_several_columns_fill_placeholders():
    content = "Context,Question,answer,note\nSky is {{question}}.,Colour?,blue,secret\n"
    templated = load("t.csv", content, template="{{ context }} Q: {{Question}}")[0]
    assert templated.input == "Sky is {{question}}. Q: Colour?"
    prompts = []
    sr.run(
        "t.csv",
        lambda task, skill: prompts.append(skill.fill(task)),
        skill="Read {{context}} Then {{question}}",
    )
    assert prompts == ["Read Sky is {{question}}. Then Colour?"]


@pytest.mark.parametrize(
    "content",
    [
        "text,options,answer\nq,red|green|blue,green\n",
        "text,options,answer\nq,\"['A. red', 'B. green', 'C. blue']\",B\n",
        'text,choices,answer\nq,"[""red"", ""green"", ""blue""]",1\nr,x|y,0\n',
        "text,choices,answer\nq,red|green|blue,2\nr,x|y,2\n",
        "text,A,B,C,answer\nq,red,green,blue,(b)\n",
    ],
)
def test_options_and_their_answers_in_the_usual_forms(content):
    assert load("t.csv", content)[0].options == ("red", "green", "blue")
    for output, score in (("B", 1), ("green", 1), ("A", 0)):
        run = sr.run("t.csv", lambda task, skill: skill.text, skill=output)
        assert run.rollouts[0].score == score


def test_the_same_wording_on_different_videos_is_two_tasks():
    tasks = [
        {"input": "What happens?", "media": video, "answer": video} for video in ("a.mp4", "b.mp4")
    ]
    run = sr.run(tasks, lambda task, skill: task.media[0])
    assert (run.tasks, run.groups, run.score) == (2, 2, 1.0)


def test_task_values_are_taken_as_they_are():
    tasks = [sr.Task("a", "1+1", "2", metadata={"weight": 0.5}), sr.Task("b", "2+2", "4")]
    run = sr.run(tasks, lambda task, skill: 2, scorer=lambda t, out: t.metadata.get("weight", 0))
    assert [(each.task_id, each.score) for each in run.rollouts] == [("a", 0.5), ("b", 0)]


def test_public_data_sets_load(shared):
    banking = load(shared / "data/banking77/test.csv")
    assert (len(banking), len({task.answer for task in banking})) == (3080, 77)
    assert len(load(shared / "data/bbh/navigate.json")) == 250
    answers = {task.id: task.answer for task in load(shared / "data/gsm8k/test.jsonl")}

    async def agent(task, skill):
        return "So the total is $" + answers[task.id].rpartition("#### ")[2].lstrip("-") + "."

    negative = sum("#### -" in answer for answer in answers.values())
    run = sr.run(shared / "data/gsm8k/test.jsonl", agent, scorer="numeric")
    assert run.score == pytest.approx(1 - negative / 1319)
