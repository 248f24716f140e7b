"""Whatever rows are written, in whatever form, are the rows that are read."""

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
from skillratchet.api.config import load_settings
from skillratchet.results.files import read_results
from skillratchet.tasks.columns import Layout
from skillratchet.tasks.load import load_tasks
from skillratchet.video.subtitles import read_subtitles

in_one_folder = settings(
    max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
AWKWARD = (
    "007",
    "NA",
    "None",
    "null",
    "nan",
    "1e5",
    "1,5",
    "TRUE",
    "'x",
    'a "b"',
    "a;b",
    "a\tb",
    "-",
)
TEXT = st.sampled_from(AWKWARD) | st.from_regex(
    r'[a-zé語0-9"][a-z ,;|"\n]{0,8}[a-z.]', fullmatch=True
)
ROWS = st.lists(st.tuples(TEXT, TEXT, TEXT), min_size=1, max_size=6, unique_by=lambda row: row[0])


def write_delimited(path, header, rows, style):
    separator, ending, mark, title = style
    with path.open("w", newline="", encoding="utf-8-sig" if mark else "utf-8") as file:
        writer = csv.writer(file, delimiter=separator, lineterminator=ending)
        writer.writerows([*[["My list"], []] * title, header, *rows[:1], [""] * 3, *rows[1:], []])


def write_json(path, header, rows, style):
    records = [dict(zip(header, row, strict=True)) for row in rows]
    lines = map(json.dumps, records) if style[3] else json.dumps(records, indent=1).splitlines()
    path.write_bytes(("\ufeff" * style[2] + style[1].join(lines)).encode())


def write_workbook(path, header, rows, style):
    book = openpyxl.Workbook()
    for row in [*[["My list"], []] * style[3], header, *rows]:
        book.active.append(row)
    book.save(path)


def write_parquet(path, header, rows, style):
    pyarrow.parquet.write_table(pyarrow.table(list(zip(*rows, strict=True)), header), path)


WRITERS = {
    "csv": write_delimited,
    "json": write_json,
    "xlsx": write_workbook,
    "parquet": write_parquet,
}
STYLES = st.tuples(st.sampled_from(",;\t"), st.sampled_from(["\n", "\r\n"]), *[st.booleans()] * 2)
CASES = st.sampled_from([str.lower, str.upper, str.title])


@pytest.mark.parametrize("suffix", WRITERS)
@in_one_folder
@given(ROWS, STYLES, CASES)
def test_tasks_are_read_as_they_were_written(suffix, rows, style, case):
    rows = [(name, f"Say {text}", answer) for name, text, answer in rows]
    path = Path(f"tasks.{suffix}")
    WRITERS[suffix](path, [case(name) for name in ("id", "input", "answer")], rows, style)
    assert [(t.id, t.input, t.answer) for t in load_tasks(path, Layout())[0]] == rows


@pytest.mark.parametrize("suffix", WRITERS)
@in_one_folder
@given(st.dictionaries(TEXT, st.integers(0, 1000), min_size=1, max_size=6), STYLES, CASES)
def test_results_are_read_as_they_were_written(suffix, scores, style, case):
    point = "," if style[0] == ";" else "."
    rows = [(name, str(n / 1000).replace(".", point)) for name, n in scores.items()]
    WRITERS[suffix](path := Path(f"results.{suffix}"), [case("id"), case("score")], rows, style)
    assert {row.id: round(1000 * row.score) for row in read_results(path).rows} == scores


READERS = {
    "t.csv": (lambda path: load_tasks(path, Layout()), 'id,input,answer,options\n1,"q",a,a|b\n'),
    "t.json": (
        lambda path: load_tasks(path, Layout()),
        '[{"input":"q","answer":"a","options":["a","b"]}]',
    ),
    "r.csv": (read_results, "id,score,trial,usd\n1,0.5,1,2\n2,1,1,3\n"),
    "r.jsonl": (read_results, '{"id":1,"score":0.5,"group":"g"}\n{"id":2,"score":true}\n'),
    "s.srt": (read_subtitles, "1\n00:00:01,000 --> 00:00:03,000\n<i>A</i>\n"),
    "c.toml": (
        lambda path: load_settings(path, {}),
        'tasks="a"\nbudget={calls=1}\nmodels.m.price=[1,2]',
    ),
    "g.yaml": (
        sr.lint_graph,
        "nodes: [{id: a, run: x}, {id: b, run: y}]\nedges: [{from: a, to: b}]",
    ),
}
SLIPS = st.sampled_from(
    ["", "\0", "null", "[]", "{}", "-1", "1e999", "true", *'",:\n[{}]=*&!']
) | st.text(max_size=2)


@pytest.mark.parametrize("name", READERS)
@settings(in_one_folder, max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 90), st.integers(0, 4), SLIPS), min_size=1, max_size=3))
def test_a_mistyped_file_is_read_or_refused_with_a_message(name, slips):
    read, text = READERS[name]
    for at, length, typed in slips:
        text = text[:at] + typed + text[at + length :]
    Path(name).write_text(text)
    try:
        read(Path(name))
    except sr.UserError as error:
        assert name in str(error)
