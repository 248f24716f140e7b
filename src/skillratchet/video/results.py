"""What the video commands return."""

from dataclasses import dataclass, field
from typing import Literal

from skillratchet.core.budget import Spend
from skillratchet.video.viewing import Evidence

Status = Literal["done", "incomplete"]


@dataclass(frozen=True)
class IndexedVideo:
    """With a `problem` it has no `tree`, which is else the path of that file."""

    path: str
    problem: str = ""
    tree: str | None = None
    seconds: float = 0.0
    scenes: int = 0
    events: int = 0
    frames: int = 0
    captions: int = 0
    words: str = ""  # where its subtitles are from
    notes: list[str] = field(default_factory=list)
    reused: bool = False


@dataclass(frozen=True, kw_only=True)
class VideoIndex:
    id: int
    status: Status
    reason: str = ""
    videos: list[IndexedVideo]
    spend: Spend


@dataclass(frozen=True, kw_only=True)
class VideoAnswer:
    """`frames` are the times that it looked at. With no `answer`, `reason` says why."""

    id: int
    status: Status
    reason: str = ""
    answer: str | None = None
    evidence: list[Evidence] = field(default_factory=list)
    steps: int = 0
    frames: list[float] = field(default_factory=list)
    trace: str = field(default="", repr=False)
    spend: Spend


@dataclass(frozen=True)
class Span:
    """A scene or an event. Only one that the agent saw has its `card`."""

    id: str
    start: float
    end: float
    card: str | None = None


@dataclass(frozen=True)
class Frame:
    """The path of its `image` starts at the workspace."""

    time: float
    image: str


@dataclass(frozen=True)
class Asked:
    """A question with the agent's way through the tree, which may later be made anew."""

    question: str
    video: str
    seconds: float
    scenes: list[Span]
    events: list[Span]
    frames: list[Frame]


@dataclass(frozen=True, kw_only=True)
class VideoQuestions:
    """`dropped` counts by reason: malformed, needs_no_video, unsupported or repeated."""

    id: int
    status: Status
    reason: str = ""
    path: str | None = None
    questions: int = 0
    videos: int = 0
    dropped: dict[str, int] = field(default_factory=dict)
    spend: Spend
