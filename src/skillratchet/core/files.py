"""Reading users' text files, and writing files whole."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

from skillratchet.core.errors import UserError

type StrPath = str | os.PathLike[str]
MAX_BYTES = 512 << 20


def is_inside(name: str) -> bool:
    """Whether this path stays within the folder that it is taken from."""
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size
            data = b"" if size > limit else file.read(-1 if size else limit + 1)  # a pipe has none
    except OSError as error:
        raise UserError(f"{path}: cannot be read ({error.strerror}).") from error
    if max(size, len(data)) > limit:
        raise UserError(f"{path}: larger than the limit of {limit >> 20} MiB.")
    return data


def read_text(path: Path, encoding: str = "utf-8-sig", limit: int = MAX_BYTES) -> str:
    """The file's text, with its line endings as they are."""
    try:
        return read_bytes(path, limit).decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise UserError(f"{path}, line {line}: not UTF-8. Save the file as UTF-8.") from error


def write_whole(path: Path, content: str | bytes) -> None:
    """Replace a file by rename, so that a crash leaves the old text or the new."""
    path = path.resolve()  # CLAUDE.md is often a link to AGENTS.md, and must stay one
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            shutil.copymode(path, draft)
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise UserError(f"{path}: cannot be written ({error.strerror}).") from error
