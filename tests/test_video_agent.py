"""The video agent and its questions, with a scripted model; and once with real ones."""

import json
import re
import shutil
from collections import Counter
from pathlib import Path

import pytest
import toy
from conftest import need
from mock_provider import Say
from PIL import Image
from toy_video import HOSTED, index, slides, tree_of

import skillratchet as sr
from benchmarks.composing import compose

AGENT = f"video:{HOSTED}"
PETS = ["otter", "heron", "camel", "zebra"]


def make_videos(provider, count=1):
    """Each says, in its second event, which pet is owned. Only the word "owns" finds that."""
    provider.script = lambda seen: "A plain wall."
    rows = []
    for n in range(count):
        slides(f"videos/{n:03}.mp4", ["red", (0, 10 * n, 255), "white"])
        Path(f"videos/{n:03}.srt").write_text(
            "1\n00:00:01,000 --> 00:00:03,000\nWelcome to the pet show.\n\n"
            f"2\n00:00:06,500 --> 00:00:08,000\nOur guest owns {PETS[n % 4]} number {n}.\n"
        )
        row = {"video_id": f"{n:03}", "task_type": "OCR Problems", "question": "Which pet is it?"}
        rows.append(row | {"options": PETS, "answer": "ABCD"[n % 4], "source_nodes": ["s1.e2"]})
    index("videos")
    provider.seen.clear()
    return toy.write_tasks(rows)


def calls(*steps):
    return lambda seen: Say(tool=steps[len(seen.tool_results)])


def test_it_searches_views_looks_and_answers_with_its_evidence(provider):
    make_videos(provider)
    steps = calls(
        ("view", {"node": "all"}),
        ("search", {"query": 'who "owns" OR (', "by": "words"}),
        ("view", {"node": "s1.e2"}),
        ("look", {"times": ["0:07", "9:99", "5:00"], "question": "Which colour?"}),
        ("read_skill", {"name": "counting_problem"}),
        ("submit", {"answer": "An otter.", "times": ["0:06", "59:00"]}),
    )
    provider.script = lambda seen: "Blue." if seen.user.startswith("Which colour?") else steps(seen)
    asked = "video", "ask", "videos/000.mp4", "Which pet is it?", "--model", HOSTED
    done = toy.cli_json(*asked)
    (evidence,) = done["evidence"]
    assert (done["answer"], done["frames"], done["steps"]) == ("An otter.", [7], 6)
    assert (evidence["time"], evidence["node"], "otter" in evidence["text"]) == (6.5, "s1.e2", True)
    wanted = [
        "[s1, 0:00 to 0:14]",
        "at 0:06] said: Our",
        "A plain wall.",
        "Blue.",
        "each occurrence",
    ]
    assert [w in r for w, r in zip(wanted, provider.seen[-1].tool_results, strict=True)] == [1] * 5
    assert ("0:06  Our guest" in toy.cli(*asked).stdout, len(provider.seen)) == (True, 7)


@pytest.mark.parametrize(
    ("skills", "given", "offered"), [("type", 1, 0), ("agent", 0, 1), ("off", 0, 0)]
)
def test_skills_by_type_by_choice_or_off_and_the_step_limit(provider, skills, given, offered):
    tasks = make_videos(provider)
    provider.script = lambda seen: Say(tool=("view", {"node": "s1"}))
    (done,) = sr.run(tasks, AGENT, video_skills=skills).rollouts
    asked = json.dumps(provider.seen[0].body)
    assert ["misread letter" in asked, "read_skill" in asked] == [given, offered]
    assert (done.failure, len(provider.seen), "source_nodes" in asked) == ("step_limit", 15, False)


def test_it_learns_a_tool_s_prompt_with_videos_kept_apart(provider):
    def script(seen):
        if not seen.tool_results and "Search for owns." in json.dumps(seen.body):
            return Say(tool=("search", {"query": "owns"}))
        return next((pet for pet in PETS if pet in "".join(seen.tool_results)), "I cannot tell.")

    class Teacher:
        def diagnose(self, cases):
            return [sr.Diagnosis("too few words") for _ in cases]

        def propose(self, skill, cases):
            return [sr.Edit.add("Search for owns.", file="tools/search.md")]

    tasks, provider.script = make_videos(provider, 20), script
    result = sr.learn(tasks, AGENT, teacher=Teacher(), budget=sr.Budget(150, usd=9))
    assert (result.verdict, list(result.causes)) == (
        "proven",
        ["never found the evidence: too few words"],
    )
    sr.apply(to="skill")
    assert Path("skill/tools/search.md").read_text().endswith("Search for owns.\n")


@pytest.mark.parametrize(
    ("change", "step", "stage"),
    [
        ({}, ("view", {"node": "s1.e1"}), "never found"),
        ({}, ("view", {"node": "s1.e2"}), "misread"),
        ({"source_nodes": ["s1.e1", "s1.e2"]}, ("view", {"node": "s1.e2"}), "reasoned badly"),
        ({"options": ["fox", "owl", "elk", "yak"]}, ("view", {"node": "s1.e2"}), "the index lacks"),
    ],
)
def test_a_diagnosis_names_the_stage(provider, change, step, stage):
    class Teacher(toy.Teacher):
        def diagnose(self, cases):
            return [sr.Diagnosis("x") for _ in cases]

    rows = map(json.loads, Path(make_videos(provider, 15)).read_text().splitlines())
    provider.script = calls(step, ("submit", {"answer": "none"}))
    tasks = [row | change for row in rows]
    result = sr.learn(tasks, AGENT, teacher=Teacher(), budget=sr.Budget(60, usd=9), keep_going=True)
    assert [cause.startswith(stage) for cause in result.causes] == [True]


def test_a_look_gets_the_frame_of_its_time_and_ask_notices_new_subtitles(provider):
    slides("v.ts", ["red", "blue", "white"])
    provider.script = lambda seen: "A wall."
    frames = Path(index(".").videos[0].tree).with_name("frames")
    Path("v.srt").write_text("1\n00:00:01,000 --> 00:00:03,000\n左に見えるのは\n")
    steps = calls(("look", {"times": [2, 8, 14], "question": "Hue?"}), ("submit", {"answer": "x"}))
    provider.script = lambda seen: "Plain." if seen.user.startswith("Hue?") else steps(seen)
    done = sr.ask_video("v.ts", "左に見える", model=HOSTED)
    pixels = [Image.open(frames / f"{1000 * time:08}.jpg").getpixel((9, 9)) for time in (2, 8, 14)]
    assert [[value > 128 for value in each] for each in pixels] == [[1, 0, 0], [0, 0, 1], [1, 1, 1]]
    assert "said: 左に見えるのは" in done.trace


def test_one_video_is_one_group_whatever_the_rows_call_it_and_init_keeps_the_skill(provider):
    make_videos(provider, 2)
    shutil.copy("videos/000.mp4", "videos/copy.mp4")
    names = ["000", "000.mp4", "./videos/000.mp4", "copy", "001"]
    toy.write_tasks(
        {"video": name, "question": f"What is {name}?", "answer": "x"} for name in names
    )
    toy.cli("init", "--agent", AGENT)
    assert toy.cli_json("run")["groups"] == 2
    assert "from its index" in json.dumps(provider.seen[0].body)


def test_a_missing_video_or_tree_is_refused_before_any_call(provider):
    tasks = make_videos(provider)
    with pytest.raises(sr.UserError, match="no tree for 1 video"):
        sr.run(tasks, AGENT, workspace="other")
    shutil.move("videos", ".hidden")
    with pytest.raises(sr.UserError, match="000 is not found"):
        sr.run(tasks, AGENT)
    assert not provider.seen
    assert (
        sr.run(
            tasks, AGENT, videos=".hidden", workspace="other", video_index=".skillratchet/videos"
        ).tasks
        == 1
    )


def test_questions_are_balanced_checked_and_marked(provider):
    def script(seen):
        if found := re.search(r"^Notes, in order:\n.*owns (\w+) number (\d+)", seen.user):
            wrong = [pet for pet in PETS if pet != found[1]]
            return json.dumps({"question": f"Pet {found[2]}?", "right": found[1], "wrong": wrong})
        if seen.user.startswith("Notes, in order"):
            return "I would rather not."
        number = int(re.search(r"Pet (\d+)\?", seen.user)[1])
        knows = number == 0 if "cannot see" in seen.user else number != 1
        return PETS[(number + (not knows)) % 4]

    make_videos(provider, 10)
    provider.script = script
    done = sr.write_video_questions("videos", out="sets/q.jsonl", per_video=1, model=HOSTED)
    rows = list(map(json.loads, Path(done.path).read_text().splitlines()))
    assert (done.dropped["needs_no_video"], done.dropped["unsupported"], len(rows)) == (1, 1, 8)
    assert Counter(row["answer"] for row in rows) == dict.fromkeys("ABCD", 2)
    assert rows[0]["options"]["ABCD".index(rows[0]["answer"])].endswith("camel")
    wanted = {
        "question_id": "002-1",
        "video_id": "002",
        "source_nodes": ["s1.e2"],
        "origin": "model-written",
    }
    assert wanted.items() <= rows[0].items()
    paid = len(provider.seen)
    sr.write_video_questions("videos", out="again.jsonl", per_video=1, model=HOSTED)
    assert len(provider.seen) == paid
    provider.script = lambda seen: "A"
    run = sr.run(done.path, AGENT)
    assert (run.score, run.groups, run.rollouts[0].category) == (0.25, 8, "Information Synopsis")


@pytest.mark.model
def test_real_models_hear_read_and_see_what_was_planted(provider):
    need(shutil.which("espeak-ng"), "espeak-ng")
    spoken, written, drawn = compose("v.mp4", 60, seed=3)[1][:3]
    vision = "local:HuggingFaceTB/SmolVLM-256M-Instruct"
    tree = tree_of(sr.index_videos("v.mp4", vision=vision).videos[0])
    frames = [frame for event in tree["scenes"][0]["children"] for frame in event["children"]]
    assert any(
        spoken.answer in c["text"] and abs(c["start"] - spoken.time) < 2 for c in tree["cues"]
    )
    assert any(written.answer in frame["text"] for frame in frames)
    assert any(drawn.subject in frame["text"].lower() and frame["caption"] for frame in frames)
    provider.script = calls(
        ("search", {"query": "a large animal's home", "by": "meaning"}), ("submit", {"answer": "x"})
    )
    sr.ask_video("v.mp4", "What is there?", model=HOSTED)
    assert spoken.answer in provider.seen[-1].tool_results[0].partition("\n")[0]
