"""Tiny videos, indexed with no local model."""

import json
from pathlib import Path

from PIL import Image

import skillratchet as sr
from benchmarks.composing import write_video

HOSTED = "openai:gpt-5.5"
QUICK = {"vision": HOSTED, "speech": "none", "embedder": "none", "screen_text": False}


def slides(path, colours, **more):
    """Five seconds of each."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    images = [Image.new("RGB", (480, 270), each) for each in colours for _ in range(10)]
    write_video(path, [(n / 2, image) for n, image in enumerate(images)], **more)


def index(path, **settings):
    return sr.index_videos(path, **QUICK | settings)


def tree_of(video):
    return json.loads(Path(video.tree).read_text())
