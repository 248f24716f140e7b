"""`video index`, and what the other video commands share with it."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from skillratchet.api.parts import is_video
from skillratchet.api.rigging import Rigging
from skillratchet.api.video_parts import VideoParts
from skillratchet.core.errors import Stopped, UserError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Model
from skillratchet.models.local_vision import sense
from skillratchet.runner.runner import Runner
from skillratchet.tasks.scorers.matching import ByTask
from skillratchet.video.indexing import Indexer, Senses
from skillratchet.video.library import videos_at
from skillratchet.video.results import IndexedVideo, VideoIndex
from skillratchet.video.tree import Tree
from skillratchet.workspace.journal import writing
from skillratchet.workspace.runs import begin_run, end_run, unfinished_run

T = TypeVar("T")
Place = str | os.PathLike[str]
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

    def run(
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
            at_once = settings.own("concurrency", _LOCAL_AT_ONCE)
            rigging.settings = settings.model_copy(update={"concurrency": at_once})
        rigging.prepare()
        with writing(settings.workspace, self.command) as journal:
            about = {"agent": used[0].name if used else "no model"}
            run = unfinished_run(journal, name) or begin_run(journal, self.command, name, about)
            rigging.announce(rigging.notes)
            try:
                found = rigging.execute(
                    journal, run, replace(settings.budget, usd=rigging.usd), job
                )
            except Stopped as stop:
                known = {"status": "incomplete", "reason": str(stop), "spend": rigging.spend}
                return None, known | {"id": run.number}
            end_run(journal, run.number, {"status": "done", "spend": vars(rigging.spend)})
        return found, {"id": run.number, "status": "done", "spend": rigging.spend}

    def senses(
        self,
        subtitles: Place | None = None,
        speech: str = SPEECH,
        embedder: str = EMBEDDER,
        screen_text: bool = True,
    ) -> Senses:
        if subtitles and not os.path.exists(subtitles):  # noqa: PTH110
            raise UserError(f"{subtitles}: no such file or folder.")
        ears, meaning = (None if each == "none" else each for each in (speech, embedder))
        file = Path(subtitles) if subtitles else None
        return Senses(self.parts.vision(), ears, screen_text, meaning, file)

    async def index(self, runner: Runner, senses: Senses, video: Path, place: str = "") -> Tree:
        indexer = Indexer(runner, senses, self.parts.entry(str(video)))
        runner.stage = lambda: f"{place}{video.name}: {indexer.stage}"
        return await indexer.run()


def index_videos(
    path: Place,
    *,
    subtitles: Place | None = None,
    speech: str = SPEECH,
    embedder: str = EMBEDDER,
    screen_text: bool = True,
    **settings: Any,
) -> VideoIndex:
    """Make the tree of a video, or of each in a folder. One that has its tree costs nothing.

    `speech` and `embedder` are Hugging Face names, or "none". Other keywords are settings.
    """
    job, videos = VideoJob("video index", settings), videos_at(Path(path))
    senses, done = job.senses(subtitles, speech, embedder, screen_text), dict[Path, IndexedVideo]()
    if len(videos) > 1 and senses.subtitles and senses.subtitles.is_file():
        raise UserError(f"{subtitles} is one file, and {path} has several videos. Name a folder.")

    def note_if_current(video: Path) -> bool:
        try:
            tree = (entry := job.parts.entry(str(video))).read_tree()
            if tree and tree.recipe == senses.recipe(video):
                done[video] = replace(_summary(video, tree, entry.tree_file), reused=True)
        except (UserError, OSError) as error:
            done[video] = IndexedVideo(str(video), problem=str(error))
        return video in done

    async def index_all(runner: Runner) -> None:
        for number, video in enumerate(due, 1):
            try:
                if not note_if_current(video):  # a copy of an earlier one
                    tree = await job.index(runner, senses, video, f"{number} of {len(due)}, ")
                    done[video] = _summary(video, tree, job.parts.entry(str(video)).tree_file)
            except UserError as error:
                done[video] = IndexedVideo(str(video), problem=str(error))

    if due := [video for video in videos if not note_if_current(video)]:
        load_senses(senses)
    _, known = job.run(os.fspath(path), [senses.vision] * bool(due), index_all)
    if len(videos) == 1 and (problem := next((each.problem for each in done.values()), "")):
        raise UserError(problem)
    return VideoIndex(**known, videos=[done[video] for video in videos if video in done])


def load_senses(senses: Senses) -> None:
    """So that a wrong name shows before anything is spent."""
    for kind, name in {"Ears": senses.speech, "Embedder": senses.embedder}.items():
        if name:
            sense(kind, name)


def _summary(video: Path, tree: Tree, file: Path) -> IndexedVideo:
    frames = sum(len(event.children) for event in tree.events)
    sizes = tree.seconds, len(tree.scenes), len(tree.events), frames, tree.captions
    return IndexedVideo(str(video), "", str(file), *sizes, tree.notes)
