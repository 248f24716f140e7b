"""Where trees are kept: a folder for each video, named by its content."""

import json
import os
from dataclasses import asdict
from io import BytesIO
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter

from skillratchet.core.errors import UserError
from skillratchet.core.files import read_bytes, write_whole
from skillratchet.core.identity import digest, media_digest
from skillratchet.tasks.video_layouts import VIDEO_SUFFIXES, video_files
from skillratchet.video.tree import FORMAT, Tree

_TREE = TypeAdapter(Tree)


def videos_at(path: Path) -> list[Path]:
    if not os.path.exists(path):  # noqa: PTH110
        raise UserError(f"{path}: no such file or folder.")
    if not (found := video_files(path) if path.is_dir() else [path]):
        raise UserError(f"{path}: no file in it ends in {', '.join(VIDEO_SUFFIXES)}.")
    return found


class Entry:
    """One video's. A copy or a renamed file has the same."""

    def __init__(self, index: Path, video: Path) -> None:
        try:
            self.video, self.hash = video, digest(media_digest(str(video)))[:20]
        except OSError as error:
            raise UserError(f"{video}: cannot be read ({error.strerror}).") from error
        self.folder = index / self.hash
        self.tree_file = self.folder / "tree.json"

    def image(self, time: float) -> Path:
        return self.folder / "frames" / f"{round(1000 * time):08}.jpg"

    def read_tree(self) -> Tree | None:
        """None if it must be made, or made anew."""
        try:
            stored = json.loads(read_bytes(self.tree_file)) if self.tree_file.exists() else {}
            if stored.get("format", 0) > FORMAT:
                raise UserError(f"{self.tree_file} is from a newer skillratchet. Upgrade.")
            tree = _TREE.validate_python(stored)
        except ValueError, AttributeError, TypeError:
            return None
        return tree if not tree.embedder or self._vectors_file(tree).exists() else None

    def save(self, tree: Tree, vectors: NDArray[np.float32] | None) -> None:
        if vectors is not None:
            np.save(saved := BytesIO(), vectors.astype(np.float16))
            write_whole(self._vectors_file(tree), saved.getvalue())
        write_whole(self.tree_file, json.dumps(asdict(tree)))

    def vectors(self, tree: Tree) -> NDArray[np.float32]:
        return np.asarray(np.load(self._vectors_file(tree)), np.float32)

    def _vectors_file(self, tree: Tree) -> Path:
        return self.folder / f"vectors-{tree.recipe[:12]}.npy"
