"""Video on real local models, with facts planted in made-up videos. Work is kept in build/.

python -m benchmarks.video index       # 6 and 60 minutes: captions, time, memory, facts and search
python -m benchmarks.video every-two   # the facts that a caption every two seconds finds
python -m benchmarks.video answers     # the agent beside evenly spaced frames, and no video
python -m benchmarks.video whole       # from videos to `learn`
"""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import cache
from statistics import fmean

import skillratchet as sr
from benchmarks.composing import SHOWN, compose, plan
from benchmarks.results import FOLDER, Results, print_table
from skillratchet.api.video_parts import ANSWERER, VISION
from skillratchet.models.local_vision import sense
from skillratchet.report.scoring import run_lines
from skillratchet.report.terminal import show
from skillratchet.report.verdicts import learn_lines
from skillratchet.report.video import questions_lines
from skillratchet.video.library import Entry
from skillratchet.video.media import Media
from skillratchet.video.search import Finder
from skillratchet.video.tree import clock

HOME, KINDS = FOLDER / "video", ("speech", "text", "picture")
WORKSPACE, SEED, EVEN_FRAMES, QUESTIONS = HOME / "workspace", 200, 64, 24
SMALL = "local:HuggingFaceTB/SmolLM2-360M-Instruct"


def made(minutes, seed=SEED, folder="."):
    path = HOME / folder / f"{minutes}-minutes-{seed}.mp4"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        compose(draft := path.with_name(f".{path.name}"), 60 * minutes, seed)
        draft.rename(path)
    return path, plan(60 * minutes, seed)[1]


def indexing(minutes):
    """Captions, seconds of CPU and peak megabytes of the command."""
    line = ["-m", "skillratchet", "video", "index", made(minutes)[0], "--workspace", WORKSPACE]
    process = subprocess.Popen([sys.executable, *line, "--json"], stdout=subprocess.PIPE)
    (video,), used = json.load(process.stdout)["videos"], os.wait4(process.pid, 0)[2]
    return video["captions"], used.ru_utime + used.ru_stime, used.ru_maxrss / 1024


def is_found(fact, timed_texts):
    near = (text.lower() for time, text in timed_texts if -2 <= time - fact.time <= SHOWN)
    return any(fact.answer in text for text in near)


def by_kind(facts, holds):
    its = [[holds(fact) for fact in facts if fact.kind == kind] for kind in KINDS]
    return [f"{sum(each)} of {len(each)}" for each in its]


def index():
    rows = []
    for minutes in (6, 60):
        (captions, seconds, peak), (path, facts) = (
            Results("video").of(indexing, minutes),
            made(minutes),
        )
        tree = (entry := Entry(WORKSPACE / "videos", path)).read_tree()
        texts, finder = [(each.time, each.text) for each in tree.passages], Finder(entry, tree)
        hits = [[p.node for p in finder.search(fact.question)] for fact in facts]
        right = [tree.event_at(fact.time).id for fact in facts]
        ranks = [sum(r in each[:n] for r, each in zip(right, hits, strict=True)) for n in (1, 5)]
        found = by_kind(facts, lambda fact, texts=texts: is_found(fact, texts))
        rows.append((minutes, captions, round(seconds), round(peak), *found, *ranks, len(facts)))
    header = "Minutes", "Captions", "CPU, s", "Peak, MB", *KINDS, "Search: first", "Top five", "Of"
    print_table(header, rows)


@cache
def _frame_file():
    return HOME / f"frame-{os.getpid()}.jpg"


def described(minutes, at):
    """By the index's own models. With the tokens that the vision model took."""
    _frame_file().write_bytes(Media(made(minutes)[0]).picture_at(at))
    eyes, file = sense("Eyes", VISION.removeprefix("local:"), None), str(_frame_file())
    caption, read, written = eyes.answer("Describe this picture in one short sentence.", [file], 48)
    text = sense("ScreenReader").read(file)
    return caption + f" Text: {text}" * bool(text), read + written


def every_two(minutes=6):
    """Only frames near a fact are described, since no other can find one."""
    facts, known = made(minutes)[1], Results("video")
    times = range(1, 60 * minutes, 2)
    near = [t for t in times if any(0 <= t - f.time <= SHOWN for f in facts if f.kind != "speech")]
    texts = [(at, known.of(described, minutes, at)[0]) for at in near]
    found = by_kind(facts, lambda fact: is_found(fact, texts))
    print_table(["Captions", *KINDS[1:]], [(len(times), *found[1:])])


def answers(minutes=60):
    path, facts = made(minutes)
    facts = [
        f for kind in KINDS for f in [f for f in facts if f.kind == kind][::3][: QUESTIONS // 3]
    ]
    tasks = [
        {"id": f.subject, "input": f.question, "options": f.options, "answer": f.answer}
        for f in facts
    ]
    times = [60 * minutes * (n + 0.5) / EVEN_FRAMES for n in range(EVEN_FRAMES)]
    frames = [Results("video").of(described, minutes, at) for at in times]
    notes = "\n".join(f"{clock(at)} {text}" for at, (text, _) in zip(times, frames, strict=True))
    given = {"workspace": WORKSPACE, "keep_going": True}
    runs = {
        "The agent": sr.run([task | {"media": [str(path)]} for task in tasks], "video", **given),
        "Even frames": sr.run(tasks, ANSWERER, skill=f"Frames of a video:\n{notes}", **given),
        "No video": sr.run(tasks, ANSWERER, skill="Guess the answer about a video.", **given),
    }
    rows = []
    for name, run in runs.items():
        scores = {each.task_id: int(each.score) for each in run.rollouts}
        looks = [
            len(each.trace.partition("looked at:")[2].partition("\n")[0].split())
            for each in run.rollouts
        ]
        tokens = fmean(each.usage["tokens"] for each in run.rollouts)
        right = by_kind(facts, lambda fact, scores=scores: scores[fact.subject])
        rows.append((name, f"{run.score:.0%}", *right, f"{fmean(looks):.1f}", f"{tokens:,.0f}"))
    print_table(["Method", "Right", *KINDS, "Frames looked at", "Tokens a question"], rows)
    print(
        f"Describing the {EVEN_FRAMES} even frames took {sum(n for _, n in frames):,} more tokens."
    )


def whole():
    """Granite writes the questions and teaches. For time, a smaller model answers."""
    folder = [made(3, SEED + n, "twelve")[0].parent for n in range(1, 13)][-1]
    given, began = {"workspace": HOME / "whole"}, time.monotonic()
    tasks, agent = HOME / "questions.jsonl", f"video:{SMALL}"
    print(sr.index_videos(folder, **given).spend)
    written = sr.write_video_questions(folder, out=tasks, per_video=4, concurrency=12, **given)
    show(questions_lines(written))
    show(run_lines(baseline := sr.run(tasks, agent, **given)))
    print(sr.split(tasks, baseline=baseline, val_wrong_min=4, val_ratio=0.5, **given).counts)
    if not sr.list_snapshots(**given).snapshots:
        print(sr.save_snapshot(tasks, "start", agent=agent, **given))
    show(learn_lines(sr.learn(tasks, agent, teacher=ANSWERER, budget=sr.Budget(200), **given)))
    print(f"{(time.monotonic() - began) / 60:.0f} minutes")


if __name__ == "__main__":
    parts = {"index": index, "every-two": every_two, "answers": answers, "whole": whole}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parts[parser.parse_args().part]()
