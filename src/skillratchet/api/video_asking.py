"""`video ask` and `video questions`."""

import json
import os
from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from skillratchet.api.new_files import write_file
from skillratchet.api.video_indexing import VideoJob
from skillratchet.core.errors import StepLimitError, UserError
from skillratchet.core.faults import describe
from skillratchet.core.files import StrPath
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter
from skillratchet.core.values import Task
from skillratchet.runner.calls import Outcome
from skillratchet.runner.rollouts import raise_unless_own_failure
from skillratchet.runner.runner import Runner
from skillratchet.video.agent import own_skill, seen_in
from skillratchet.video.indexing import Senses
from skillratchet.video.library import Entry, videos_at
from skillratchet.video.questions import questions_on, with_balanced_answers
from skillratchet.video.results import Asked, Frame, Span, VideoAnswer, VideoQuestions
from skillratchet.video.tree import Tree


def ask_video(
    file: StrPath,
    question: str,
    *,
    model: str | None = None,
    subtitles: StrPath | None = None,
    again: bool = False,
    **settings: Any,
) -> VideoAnswer:
    """Answer a question on a video, with the times that support the answer.

    A video with no tree is indexed first. Other keywords are settings, such as `skill`.
    """
    job, video = VideoJob("video ask", settings, model), Path(file)
    if videos_at(video) != [video] or not question.strip():
        raise UserError("Name one video file, and a question.")
    agent, senses = job.parts.agent(), job.senses(subtitles)
    skill = job.rigging.skill if job.rigging.skill.text else own_skill()
    tree = job.parts.entry(str(video)).read_tree()
    if tree:  # only its subtitles may be new
        senses = Senses(None, None, False, tree.embedder, senses.subtitles, tree.sight)
    if is_due := not tree or senses.subtitles_digest(video) not in (None, tree.subtitles):
        job.load(senses)
    task = Task("question", question, media=(str(video),))

    async def answer(meter: Meter) -> Outcome:
        try:
            return Outcome(asdict(await agent.answer(task, skill, meter)))
        except Exception as error:
            raise_unless_own_failure(error)
            trace = error.trace if isinstance(error, StepLimitError) else ""
            return Outcome({"reason": describe(error), "trace": trace})

    async def whole(runner: Runner) -> dict[str, Any]:
        made = await job.index(runner, senses, video) if is_due or not tree else tree
        runner.stage = lambda: "answering"
        name = digest(agent.identity, task.fingerprint, skill.fingerprint, made.recipe)
        done = await runner.call(name, 0.0, answer, scope="" if again else "video ask")
        said: dict[str, Any] = runner.calls.redact(done.value)
        entry, journal = job.parts.entry(str(video)), runner.journal
        asked = runner.calls.redact(asdict(_asked(question, entry, made, said, journal.folder)))
        journal.append("asked", asked | {"said": said}, run=runner.run, key=f"asked:{runner.run}")
        return said

    found, known = job.run(
        task.fingerprint, [*agent.models, senses.vision if is_due else None], whole
    )
    return TypeAdapter(VideoAnswer).validate_python(known | (found or {}))


def _asked(question: str, entry: Entry, tree: Tree, said: dict[str, Any], workspace: Path) -> Asked:
    seen, seconds = seen_in(said["trace"])
    times = sorted(set(said.get("frames", seconds)))
    return Asked(
        question,
        entry.video.name,
        tree.seconds,
        [Span(each.id, each.start, each.end) for each in tree.scenes],
        [Span(e.id, e.start, e.end, e.card if e.id in seen else None) for e in tree.events],
        [Frame(t, os.path.relpath(entry.image(t).resolve(), workspace.resolve())) for t in times],
    )


def write_video_questions(
    path: StrPath,
    *,
    out: StrPath = "questions.jsonl",
    per_video: int = 3,
    model: str | None = None,
    **settings: Any,
) -> VideoQuestions:
    """Have a model write multiple-choice tasks on an indexed video, or on each in a folder."""
    job, file = VideoJob("video questions", settings, model), Path(out)
    if per_video < 1 or file.suffix.lower() != ".jsonl":
        raise UserError("per_video must be 1 or more, and the name of out must end in .jsonl.")
    entries = [job.parts.entry(str(each)) for each in videos_at(Path(path))]
    indexed = [each for each in entries if each.read_tree()]
    videos = [each.video for each in {e.hash: e for e in indexed[::-1]}.values()][::-1]
    if not videos:
        raise UserError(f"Nothing in {path} has a tree. Run `skillratchet video index` first.")
    job.rigging.notes += [
        f"{each.video} has no tree, and is left out." for each in entries if each not in indexed
    ]
    writer, seed = job.parts.model, job.rigging.settings.seed

    async def of_one(runner: Runner, video: Path) -> list[dict[str, Any]]:
        return await questions_on(runner, job.parts.finder_for(str(video)), writer, per_video, seed)

    async def whole(runner: Runner) -> list[list[dict[str, Any]]]:
        return await runner.all_of([partial(of_one, runner, each) for each in videos])

    found, known = job.run([list(map(str, videos)), per_video, seed], [writer], whole)
    if found is None:
        return VideoQuestions(**known)
    rows, stems = [], Counter(video.stem for video in videos)
    for video, written in zip(videos, found, strict=True):
        name = (
            video.stem
            if stems[video.stem] == 1
            else f"{video.stem}-{job.parts.entry(str(video)).hash[:6]}"
        )
        about = {"video_id": name, "media": os.path.relpath(video, file.absolute().parent)}
        about |= {"origin": "model-written", "written_by": writer.name}
        kept = (each for each in written if "dropped" not in each)
        rows += [{"question_id": f"{name}-{n}", **each, **about} for n, each in enumerate(kept, 1)]
    text = "".join(json.dumps(row) + "\n" for row in with_balanced_answers(rows, seed))
    if rows:
        write_file(file, text.encode())
    return VideoQuestions(
        **known,
        path=str(file) if rows else None,
        questions=len(rows),
        videos=len({row["video_id"] for row in rows}),
        dropped=dict(Counter(q["dropped"] for each in found for q in each if "dropped" in q)),
    )
