"""`video index`, and what the other video commands share with it."""

import os
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from skillratchet.api.parts import is_video
from skillratchet.api.rigging import Movable, Rigging
from skillratchet.api.video_parts import VideoParts
from skillratchet.core.errors import Stopped, UserError
from skillratchet.core.files import StrPath
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Model
from skillratchet.models.local_vision import sense
from skillratchet.runner.runner import Runner
from skillratchet.tasks.scorers.matching import ByTask
from skillratchet.video.indexing import Indexer, Senses
from skillratchet.video.library import videos_at
from skillratchet.video.perceiving import PERCEIVER
from skillratchet.video.results import IndexedVideo, VideoIndex
from skillratchet.video.subtitles import find_subtitles
from skillratchet.video.tree import Tree
from skillratchet.workspace.journal import writing
from skillratchet.workspace.runs import begin_run, end_run, unfinished_run

SPEECH, EMBEDDER = "openai/whisper-base", "sentence-transformers/all-MiniLM-L6-v2"
_LOCAL_AT_ONCE = 2  # they take turns anyway, and a Ctrl-C waits for all that have begun


class VideoJob:
    """One command as a run. An agent that the settings name for other work is not used."""

    def __init__(self, command: str, settings: Mapping[str, Any], model: str | None = None) -> None:
        given = {k: v for k, v in settings.items() if k not in ("tasks", "scorer", "tools")}
        if not is_video(given.get("agent")):
            given["agent"] = "video"
        self.command, self.rigging = (
            command,
            Rigging(given | ({"agent": f"video:{model}"} if model else {})),
        )
        assert self.rigging.parts.video
        self.parts: VideoParts = self.rigging.parts.video

    def run[T](
        self, identity: Any, models: Sequence[Model | None], job: Callable[[Runner], Awaitable[T]]
    ) -> tuple[T | None, dict[str, Any]]:
        """What the job gave unless it was stopped, and the fields that every result has."""
        rigging, used = self.rigging, list(filter(None, models))
        rigging.wire(rigging.parts.echo(), ByTask(), None, used)
        settings, name = (
            rigging.settings,
            digest(self.command, identity, [m.identity for m in used]),
        )
        if not any(model.remote for model in used):
            rigging.usual_at_once = _LOCAL_AT_ONCE
        rigging.prepare()
        with writing(settings.workspace, self.command) as journal:
            about = {"agent": used[0].name if used else "no model"}
            run = unfinished_run(journal, name) or begin_run(journal, self.command, name, about)
            rigging.announce(rigging.notes)
            try:
                found = rigging.execute(journal, run, rigging.budget, job)
            except Stopped as stop:
                known = {"status": "incomplete", "reason": str(stop), "spend": rigging.spend}
                return None, known | {"id": run.number}
            end_run(journal, run.number, {"status": "done", "spend": vars(rigging.spend)})
        return found, {"id": run.number, "status": "done", "spend": rigging.spend}

    def senses(
        self,
        subtitles: StrPath | None = None,
        speech: str = SPEECH,
        embedder: str = EMBEDDER,
        screen_text: bool = True,
    ) -> Senses:
        if subtitles and not os.path.exists(subtitles):  # noqa: PTH110
            raise UserError(f"{subtitles}: no such file or folder.")
        ears, meaning = (None if each == "none" else each for each in (speech, embedder))
        file = Path(subtitles) if subtitles else None
        return Senses(self.parts.vision(), ears, screen_text, meaning, file)

    def load(self, senses: Senses) -> None:
        """So that a wrong name shows before anything is spent."""
        rigging = self.rigging
        if senses.embedder:
            sense("Embedder", senses.embedder)
        if rigging.settings.cluster:
            rigging.movable["senses"] = PERCEIVER
            rigging.rebuild = partial(_on_worker, rigging.for_workers, senses.speech)
        elif senses.speech:
            sense("Ears", senses.speech)

    async def index(
        self, runner: Runner, senses: Senses, video: Path, place: str = "", again: bool = False
    ) -> Tree:
        indexer = Indexer(runner, senses, self.parts.entry(str(video)), again)
        runner.stage = lambda: f"{place}{video.name}: {indexer.stage}"
        return await indexer.run()


def index_videos(
    path: StrPath,
    *,
    subtitles: StrPath | None = None,
    speech: str = SPEECH,
    embedder: str = EMBEDDER,
    screen_text: bool = True,
    again: bool = False,
    **settings: Any,
) -> VideoIndex:
    """Make the tree of a video, or of each in a folder. One that has its tree costs nothing.

    `speech` and `embedder` are Hugging Face names, or "none". `again` retries the frames that got
    no caption. Other keywords are settings.
    """
    job, videos = VideoJob("video index", settings), videos_at(Path(path))
    senses, done = job.senses(subtitles, speech, embedder, screen_text), dict[Path, IndexedVideo]()
    _check_subtitles(senses.subtitles, videos)
    first_of: dict[str, Path] = {}  # of copies, one with subtitles stands for all

    def summary(video: Path, tree: Tree, reused: bool) -> IndexedVideo:
        frames = sum(len(event.children) for event in tree.events)
        sizes = tree.seconds, len(tree.scenes), len(tree.events), frames, tree.captions
        file = job.parts.entry(str(video)).tree_file
        return IndexedVideo(str(video), "", str(file), *sizes, tree.words, tree.notes, reused)

    @contextmanager
    def apart(video: Path) -> Iterator[None]:
        try:
            yield
        except (UserError, OSError) as error:
            done[video] = IndexedVideo(str(video), problem=str(error))

    for video in sorted(videos, key=lambda each: not senses.subtitles_of(each)):
        with apart(video):
            entry = job.parts.entry(str(video))
            is_first, tree = first_of.setdefault(entry.hash, video) == video, entry.read_tree()
            if is_first and tree and tree.recipe == senses.recipe(video) and not again:
                done[video] = summary(video, tree, reused=True)

    async def index_all(runner: Runner) -> None:
        for number, video in enumerate(due, 1):
            with apart(video):
                tree = await job.index(runner, senses, video, f"{number} of {len(due)}, ", again)
                done[video] = summary(video, tree, reused=False)

    if due := sorted(video for video in first_of.values() if video not in done):
        job.load(senses)
    _, known = job.run(os.fspath(path), [senses.vision] * bool(due), index_all)
    for video in (each for each in videos if each not in done):
        if first := done.get(first_of[job.parts.entry(str(video)).hash]):
            notes = [*first.notes, f"It is a copy of {first.path}."]
            done[video] = replace(first, path=str(video), notes=notes, reused=True)
    if len(videos) == 1 and (problem := next((each.problem for each in done.values()), "")):
        raise UserError(problem)
    return VideoIndex(**known, videos=[done[video] for video in videos if video in done])


def _check_subtitles(given: Path | None, videos: list[Path]) -> None:
    if given and given.is_file() and len(videos) > 1:
        raise UserError(f"{given} is one file, and there are several videos. Name a folder.")
    if given and given.is_dir():
        found = [file for video in videos if (file := find_subtitles(video, given))]
        if not (its := Counter(file for file in found if file.parent == given)):
            raise UserError(f"{given} has no SRT or VTT file that is named after a video.")
        if twice := [file for file, videos_with_it in its.items() if videos_with_it > 1]:
            raise UserError(f"{twice[0]} fits several videos. Put each one's subtitles beside it.")


async def _on_worker(settings: Mapping[str, Any], speech: str | None) -> tuple[Rigging, Movable]:
    if speech:
        sense("Ears", speech)
    return Rigging(settings), {"senses": PERCEIVER}
