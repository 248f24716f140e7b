"""The commands for long videos."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cyclopts import App, Parameter

import skillratchet as sr
from skillratchet.cli.app import CHECK_FAILED, Json, Outcome, app, exit_code
from skillratchet.cli.flags import Flags, Switch

video = app.command(App(name="video", help="Index long videos, and ask about them.", sort_key=11))


@Parameter(name="*", group="Settings")
@dataclass(frozen=True, kw_only=True)
class VideoFlags:
    vision: str | None = None
    """The model that looks at frames, or none (local:HuggingFaceTB/SmolVLM-500M-Instruct)."""
    video_index: Path | None = None
    """The folder for the trees (videos in the workspace)."""
    calls: int | None = None
    """Cap on captions, answers and tries at a question."""
    usd: float | None = None
    """Cap on dollars (2 for a paid model)."""
    minutes: float | None = None
    """Cap on running time."""
    concurrency: int | None = None
    """Calls at once (32; 2 for local models)."""
    cluster: str | None = None
    """A Dask scheduler's address, to make the calls on its workers, or none."""
    workspace: Path | None = None
    """The workspace's folder (.skillratchet)."""
    config: Path | None = None
    """The settings file, if not ./skillratchet.toml."""
    quiet: Switch = False
    """No notes or progress."""

    def settings(self, **more: Any) -> dict[str, Any]:
        """The file's skill is for the file's agent, which may be another."""
        settings = Flags(**vars(self), **more).settings()
        is_own = more.get("skill") or str(settings["agent"]).partition(":")[0] == "video"
        return {name: value for name, value in settings.items() if is_own or name != "skill"}


_NONE = VideoFlags()


@video.command(sort_key=0)
def index(
    path: Path,
    /,
    *,
    subtitles: Path | None = None,
    speech: str | None = None,
    embedder: str | None = None,
    screen_text: bool = True,
    again: Switch = False,
    json: Json = False,
    flags: VideoFlags = _NONE,
) -> Outcome:
    """Turn a video, or each in a folder, into a tree of scenes, events and frames.

    Args:
        path: A file or a folder.
        subtitles: An SRT or VTT file, or a folder of them, if not beside the videos.
        speech: A Whisper model for videos with no subtitles, or none (openai/whisper-base).
        embedder: For search by meaning, or none (sentence-transformers/all-MiniLM-L6-v2).
        screen_text: Read the text on screen, as by default.
        again: Retry the frames that got no caption.
    """
    from skillratchet.report.video import index_lines

    models: dict[str, Any] = {
        k: v for k, v in {"speech": speech, "embedder": embedder}.items() if v
    }
    done = sr.index_videos(
        path,
        subtitles=subtitles,
        screen_text=screen_text,
        again=again,
        **models,
        **flags.settings(),
    )
    failed = CHECK_FAILED * any(each.problem for each in done.videos)
    return Outcome(done, lambda: index_lines(done), exit_code(done.status) or failed)


@video.command(sort_key=1)
def ask(
    file: Path,
    question: str,
    /,
    *,
    model: str | None = None,
    skill: Path | None = None,
    subtitles: Path | None = None,
    max_steps: int | None = None,
    again: Switch = False,
    json: Json = False,
    flags: VideoFlags = _NONE,
) -> Outcome:
    """Answer a question on a video, with timestamps. It is indexed first if need be.

    Args:
        file: The video.
        question: What to find out.
        model: The model that answers (local:ibm-granite/granite-3.3-2b-instruct).
        skill: A skill's file or folder, instead of the shipped one.
        subtitles: An SRT or VTT file, if not beside the video.
        max_steps: The most requests to that model (15).
        again: Ask anew, though the same question has its result.
    """
    from skillratchet.report.video import answer_lines

    settings = flags.settings(skill=skill, max_steps=max_steps)
    done = sr.ask_video(file, question, model=model, subtitles=subtitles, again=again, **settings)
    failed = CHECK_FAILED * (not done.answer)
    return Outcome(done, lambda: answer_lines(done), exit_code(done.status) or failed)


@video.command(sort_key=2)
def questions(
    path: Path,
    /,
    *,
    out: Path = Path("questions.jsonl"),
    per_video: int = 3,
    model: str | None = None,
    seed: int | None = None,
    json: Json = False,
    flags: VideoFlags = _NONE,
) -> Outcome:
    """Have a model write multiple-choice tasks on indexed videos.

    Args:
        path: A file or a folder.
        out: The task file to write (questions.jsonl).
        per_video: How many to keep for each video (3). Four times as many may be tried.
        model: The model that writes and checks them (local:ibm-granite/granite-3.3-2b-instruct).
        seed: For the moments that are asked about, and the answers' positions (0).
    """
    from skillratchet.report.video import questions_lines

    settings = flags.settings(seed=seed)
    done = sr.write_video_questions(path, out=out, per_video=per_video, model=model, **settings)
    failed = CHECK_FAILED * (not done.questions)
    return Outcome(done, lambda: questions_lines(done), exit_code(done.status) or failed)
