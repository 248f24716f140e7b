"""Question sets on videos, and Video-MME's result files. All rows are made up."""

import json
import re
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import toy
from toy_repo import write_files

import skillratchet as sr
from skillratchet.video.subtitles import read_subtitles

PETS = ["An otter.", "A heron.", "A camel.", "A zebra."]
LETTERED = [f"{letter}. {pet}" for letter, pet in zip("ABCD", PETS, strict=True)]
ABOUT = {"duration": "long", "domain": "Nature", "sub_category": "Pets"}
ASKED = {"question": "Which pet?", "task_type": "Counting"}


def video_mme(count=2):
    return [
        {"video_id": f"00{n}", **ABOUT, "videoID": f"-v{n}", "question_id": f"00{n}-1", **ASKED}
        | {"options": LETTERED, "answer": "C"}
        for n in range(count)
    ]


LAYOUTS = {
    "mme.json": {"mme.json": video_mme()},
    "lvb.json": {
        "lvb.json": [
            {
                "id": f"q{n}",
                "video_id": f"x{n}",
                "video_path": f"-v{n}.mp4",
                "question": "Which pet?",
            }
            | {"candidates": PETS, "correct_choice": 2, "question_category": "Counting"}
            for n in range(2)
        ]
    },
    "mlvu": {
        f"mlvu/{n}_count.json": [
            {"video": f"-v{n}.mp4", "question": "Which pet?", "candidates": PETS}
            | {"answer": PETS[2], "question_type": "Counting"}
        ]
        for n in range(2)
    },
    "lists": {
        f"lists/-v{n}.json": [ASKED | {"options": LETTERED, "answer": "C"}] for n in range(2)
    },
    "mme.parquet": {},
}


@pytest.mark.parametrize("source", LAYOUTS)
def test_each_layout_gives_the_same_tasks(source):
    write_files({name: json.dumps(rows) for name, rows in LAYOUTS[source].items()})
    pq.write_table(pa.Table.from_pylist(video_mme()), "mme.parquet")
    write_files({f"data/part/-v{n}.mp4": f"video {n}" for n in range(2)})

    def agent(task, skill):
        return sr.Reply("Best answer: C", [Path(task.media[0]).name, task.category, *task.options])

    run = sr.run(source, agent, videos="data")
    assert (run.score, run.groups) == (1, 2)
    assert json.loads(run.rollouts[1].trace) == ["-v1.mp4", "Counting", *PETS]


def test_a_mere_video_column_is_metadata():
    rows = [
        {"question": f"Q{n}", "options": PETS, "answer": "A", "video": "" * n} for n in range(3)
    ]
    assert sr.run(rows, lambda task, skill: "B" if task.media else "A").groups == 3


@pytest.mark.parametrize(
    "row",
    [
        {"candidates": ["C", "A", "D", "B"], "answer": "A"},
        {"candidates": np.array(["C", "A", "D", "B"]), "correct_choice": 1},
        {"options": ["A. C", "B. A", "C. D", "D. B"], "answer": "B"},
    ],
)
def test_options_that_are_letters_are_answered_by_their_text(row):
    assert sr.run([ASKED | {"video": "v"} | row], lambda task, skill: "A").score == 1


def official_score(path):
    """As its scorer is described: the first capital from A to D, and no letter is left out."""
    questions = [
        each for video in json.loads(Path(path).read_text()) for each in video["questions"]
    ]
    letters = [(re.search("[ABCD]", each["response"]), each["answer"]) for each in questions]
    marks = [found[0] == answer for found, answer in letters if found]
    return sum(marks) / len(marks)


def test_an_export_scores_there_as_it_does_here_and_reads_back():
    replies = ["Best answer: C", "Based on the video, C", "a camel", "B", "no idea", None]

    def agent(task, skill):
        return replies[int(task.id[2])].strip()

    run = sr.run(toy.write_tasks(video_mme(6)), agent)
    toy.cli("export", "--tasks", "tasks.jsonl", "--format", "video-mme", "--to", "out.json")
    assert official_score("out.json") == run.score == 0.5
    assert ABOUT.items() <= json.loads(Path("out.json").read_text())[0].items()
    back = sr.compare(run, "out.json")
    assert (back.b.score, back.b.unanswered, back.flipped) == (0.5, 2, [])


def test_a_result_file_in_the_official_template_s_style_is_imported():
    def video(n, response):
        asked = json.dumps(video_mme(4)[n] | {"response": response})[:-1]
        return f'{{"video_id": "00{n}", "questions": [\n{asked},\n}},\n],\n}},'

    responses = ["Best answer: C", "C, ]", "", "D. A zebra."]
    Path("theirs.json").write_text(
        "[" + "\n".join(map(video, range(4), responses, strict=True)) + "]"
    )
    done = sr.import_run("theirs.json")
    assert (done.score, done.tasks, done.unanswered) == (0.5, 4, 1)


@pytest.mark.parametrize(("arrow", "end"), [("-->", "\n"), ("\u2013>", "\n"), ("-->", "\n\n")])
def test_subtitles_lose_no_text(arrow, end):
    lines = ["1", "00:00:01,000 --> 00:00:02,000", "<i>Use</i> List<String>", "here", ""]
    lines += ["2", f"00:00:05,000 {arrow} 00:00:06,000", "42 is it", ""]
    Path("a.srt").write_text(end.join(lines))
    cues = [(cue.start, cue.text) for cue in read_subtitles(Path("a.srt"))]
    assert cues == [(1, "Use List<String> here"), (5, "42 is it")]
