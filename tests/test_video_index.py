"""`video index`, with a mock as the vision model."""

import json
import shutil
from pathlib import Path

import av
import numpy as np
import pytest
import toy
from mock_provider import Fail
from PIL import Image
from toy_video import HOSTED, QUICK, index, slides, tree_of

import skillratchet as sr
from benchmarks.composing import RATE, SHOWN, compose, write_video

SRT = (
    "1\n00:00:01,000 --> 00:00:03,000\nThe <i>key</i> is\n12\n\n"
    "2\n00:00:06,500 --> 00:00:08,000\nA &amp; B\n"
)
VTT = (
    "WEBVTT\n\nNOTE no cue\n\nfirst\n00:01.000 --> 00:03.000 align:start\n"
    "<v Host>The key is\n12\n\nNOTE nor this\n\nsecond\n00:06.500 --> 00:08.000\nA &amp; B"
)


@pytest.fixture(autouse=True)
def captions(provider):
    provider.script = lambda seen: f"Caption {len(provider.seen)}."


def test_events_begin_at_the_cuts_and_each_fact_has_a_frame_on_few_captions(provider):
    starts, facts = compose("v.mp4", 200, seed=1, speech=False)
    (done,) = index("v.mp4").videos
    scenes = tree_of(done)["scenes"]
    events = [event for scene in scenes for event in scene["children"]]
    assert [round(event["start"]) for event in events] == starts
    assert [e["end"] for e in events[:-1]] == [e["start"] for e in events[1:]]
    assert (len(scenes), round(scenes[-1]["end"]), "Caption" in scenes[0]["card"]) == (2, 200, True)
    times = [frame["start"] for event in events for frame in event["children"]]
    for fact in (each for each in facts if each.kind == "picture"):
        assert any(fact.time <= time < fact.time + SHOWN for time in times)
    assert done.captions == len(provider.seen) <= 200 / 2 / 4


def test_a_capped_run_resumes_and_a_copy_costs_nothing(provider):
    slides("a/v.mp4", ["red", "green", "blue", "red", "white"])
    stopped = index("a", budget=sr.Budget(calls=2))
    assert (stopped.status, stopped.videos, len(provider.seen)) == ("incomplete", [], 2)
    shutil.copy("a/v.mp4", "a/w.mkv")
    done = index("a")
    assert (done.id, [each.reused for each in done.videos]) == (stopped.id, [False, True])
    assert (done.videos[0].frames, len(provider.seen)) == (5, 4)
    Path("a/v.srt").write_text(SRT)
    shared = index("a", workspace="other", video_index=".skillratchet/videos").videos
    assert ([len(tree_of(each)["cues"]) for each in shared], len(provider.seen)) == ([2, 2], 4)


def test_an_empty_caption_is_named_and_can_be_retried(provider):
    slides("v.mp4", ["red", "blue"])
    provider.script = lambda seen: "Red." * (len(provider.seen) != 2) or " "
    assert "1 frame got no caption" in index("v.mp4", concurrency=1).videos[0].notes[-1]
    assert (index("v.mp4", again=True).videos[0].captions, len(provider.seen)) == (2, 3)


def test_a_provider_s_fault_is_no_empty_caption(provider, quick_retries):
    slides("v.mp4", ["red"])
    provider.script = lambda seen: Fail(500)
    assert index("v.mp4").status == "incomplete"
    provider.script = lambda seen: "Red."
    assert tree_of(index("v.mp4").videos[0])["scenes"][0]["children"][0]["card"] == "Red."


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("v.srt", SRT),
        ("v.SRT", "\ufeff" + SRT.replace("\n", "\r\n")),
        ("v.en.srt", SRT.replace("\n", "\r").replace(",", ".")),
        ("subtitle/v.srt", SRT.replace("\n\n2", "\n2")),
        ("v.English.sdh.srt", SRT.replace("\n", "\r\r\n")),
        ("v.mp4.srt", SRT.replace("0\nThe", "0\n\nThe")),
        ("v.vtt", VTT),
    ],
)
def test_subtitles_as_people_save_them(name, text):
    slides("v.mp4", ["red", "blue"])
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(text.encode())
    tree = tree_of(index("v.mp4").videos[0])
    assert [tuple(cue.values()) for cue in tree["cues"]] == [
        (1, 3, "The key is 12"),
        (6.5, 8, "A & B"),
    ]
    assert [event["subtitles"] for event in tree["scenes"][0]["children"]] == [
        "The key is 12",
        "A & B",
    ]


def test_real_subtitle_files(shared):
    write_video("v.mp4", [(time, Image.new("RGB", (480, 270), "red")) for time in (0, 1100)])
    for file in sorted(shared.glob("data/subtitles/*/*.[sv][rt]t")):
        if "non-utf8" in file.name:
            with pytest.raises(sr.UserError, match="not UTF-8"):
                index("v.mp4", subtitles=file)
            continue
        texts = [cue["text"] for cue in tree_of(index("v.mp4", subtitles=file).videos[0])["cues"]]
        assert 0 < len(texts) <= file.read_text().count("-->")
        assert not [text for text in texts if "-->" in text or "</" in text or "&nbsp" in text]


def test_embedded_subtitles():
    slides("plain.mp4", ["red", "blue"])
    Path("words.txt").write_text(SRT.replace("&amp;", "&"))
    with (
        av.open("plain.mp4") as a,
        av.open("words.txt", format="srt") as b,
        av.open("v.mkv", "w") as out,
    ):
        streams = {source: out.add_stream_from_template(source.streams[0]) for source in (a, b)}
        for source, stream in streams.items():
            for packet in (each for each in source.demux() if each.size):
                packet.stream = stream
                out.mux(packet)
    cues = tree_of(index("v.mkv").videos[0])["cues"]
    assert [tuple(cue.values()) for cue in cues] == [(1, 3, "The key is 12"), (6.5, 8, "A & B")]


def test_odd_files_give_a_tree_or_a_message_and_none_stops_the_folder():
    Path("in").mkdir()
    slides("in/turned.mp4", ["red"], rotation=90)
    write_video("in/sound.mp4", None, np.zeros(40 * RATE, np.int16))
    paced = zip([0, 0.1, 9, 9.04, 20], ["red", "red", "blue", "blue", "blue"], strict=True)
    write_video("in/variable.mp4", [(t, Image.new("RGB", (480, 270), c)) for t, c in paced])
    for name in ("cut.mkv", "headless.mp4"):
        compose(path := Path("in", name), 40, seed=0, speech=False)
        path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    slides("in/strange.avi", ["red"])
    Path("in/strange.avi").write_bytes(
        Path("in/strange.avi").read_bytes().replace(b"H264", b"QQQQ")
    )
    Path("in/code.ts").write_text("let a = 1")
    Path("in/empty.mp4").touch()
    Path("in/._turned.mp4").write_text("junk")
    flags = [f"--{name}=none" for name in ("speech", "embedder")]
    done = toy.cli_json(
        "video", "index", "in", "--vision", HOSTED, "--no-screen-text", *flags, code=1
    )
    found = {Path(each["path"]).stem: each for each in done["videos"]}
    assert [name for name in found if "cannot be read" in found[name]["problem"]] == [
        "empty",
        "headless",
    ]
    assert ("cut off" in found["cut"]["notes"][-1], 10 < found["cut"]["seconds"] < 30) == (
        True,
        True,
    )
    assert (found["sound"]["notes"], round(found["sound"]["seconds"])) == (
        ["It has no picture."],
        40,
    )
    assert ("no decoder" in found["strange"]["problem"], "code" in found) == (True, False)
    events = json.loads(Path(found["variable"]["tree"]).read_text())["scenes"][0]["children"]
    assert [round(event["start"]) for event in events] == [0, 9]
    (frame,) = Path(found["turned"]["tree"]).parent.glob("frames/*")
    assert Image.open(frame).size == (270, 480)
    with pytest.raises(sr.UserError, match="no such file"):
        sr.index_videos("nowhere.mp4", **QUICK)
