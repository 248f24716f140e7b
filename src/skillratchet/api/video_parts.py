"""From settings to the video agent, its models and its videos' trees."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from skillratchet.api.settings import Settings
from skillratchet.core.errors import OperationalError, UserError, needs_extra
from skillratchet.core.protocols import Model, Teacher
from skillratchet.core.text import column_key, count
from skillratchet.core.values import Skill, Task
from skillratchet.learning.teachers.model import ModelTeacher
from skillratchet.models.local_vision import LocalVisionModel, sense
from skillratchet.models.spec import ModelOptions

with needs_extra("video", "Video"):
    from skillratchet.video.agent import VideoAgent, own_skill
    from skillratchet.video.diagnosis import VideoTeacher
    from skillratchet.video.library import Entry
    from skillratchet.video.search import Finder

if TYPE_CHECKING:
    from skillratchet.api.parts import Parts

ANSWERER = "local:ibm-granite/granite-3.3-2b-instruct"
VISION = "local:HuggingFaceTB/SmolVLM-500M-Instruct"
STEPS, _OPEN_TREES = 15, 64


class VideoParts:
    def __init__(self, settings: Settings, parts: Parts) -> None:
        self._settings, self._parts = settings, parts
        self.index = settings.video_index or settings.workspace / "videos"
        self.entry = cache(lambda video: Entry(self.index, Path(video)))
        self.finder_for = lru_cache(_OPEN_TREES)(self._finder)
        self._embedders: set[str] = set()

    @property
    def model(self) -> Model:
        return self._parts.model(str(self._settings.agent).partition(":")[2] or ANSWERER)

    def vision(self) -> Model | None:
        if (name := self._settings.vision or VISION) == "none":
            return None
        options = self._settings.models.get(name) or ModelOptions()
        provider, _, model = (options.model or name).partition(":")
        parts = self._parts
        if provider != "local":
            return parts.model(name)
        return parts.models.setdefault(parts.LOCAL_VISION, LocalVisionModel(model, options))

    def agent(self) -> VideoAgent:
        """A hosted model looks at frames itself."""
        settings, model = self._settings, self.model
        vision = model if model.remote and not settings.vision else self.vision()
        steps, version = settings.own("max_steps", STEPS), str(settings.agent_version)
        return VideoAgent(model, vision, self.finder_for, settings.video_skills, steps, version)

    def teacher(self, given: Teacher | None) -> Teacher:
        """A small model gives like failures unlike names, so there the stage is the cause."""
        teacher = given or ModelTeacher(self.model)
        is_small = any(not model.remote for model in teacher.models)
        return VideoTeacher(teacher, self.finder_for, stages_only=is_small)

    def starting_skill(self, tasks: Sequence[Task]) -> Skill:
        """The shipped one, with a file for each other task type to learn in."""
        types = {column_key(task.category).replace("/", "_") for task in tasks if task.category}
        files = {f"categories/{name.strip('.')}.md": "" for name in sorted(types)}
        shipped = own_skill().files
        return Skill.of({**shipped, **{k: v for k, v in files.items() if k not in shipped}})

    def adopt(self, tasks: Sequence[Task]) -> list[Task]:
        """The tasks, now also identified by their videos' trees."""
        for task in tasks:
            if len(task.media) != 1 or not os.path.isfile(task.media[0]):  # noqa: PTH113
                which = task.media[0].removeprefix("video ") if task.media else "its video"
                raise UserError(
                    f"{task.origin}: {which} is not found. --videos names their folder."
                )
        recipes = {}
        for video in dict.fromkeys(task.media[0] for task in tasks):
            tree = self.entry(video).read_tree()
            recipes[video] = tree and tree.recipe
            self._embedders |= {tree.embedder} if tree and tree.embedder else set()
        if missing := [video for video, recipe in recipes.items() if not recipe]:
            raise UserError(
                f"{self.index} has no tree for {count(len(missing), 'video')}, such as "
                f"{missing[0]}. Run `video index`, or name the trees' folder with --video-index."
            )
        return [replace(t, metadata={**t.metadata, "tree": recipes[t.media[0]]}) for t in tasks]

    def prepare(self) -> None:
        for name in self._embedders:
            sense("Embedder", name)

    def _finder(self, video: str) -> Finder:
        tree = (entry := self.entry(video)).read_tree()
        if tree is None:
            raise OperationalError(f"the tree of {video} is gone", fatal=True)
        return Finder(entry, tree)
