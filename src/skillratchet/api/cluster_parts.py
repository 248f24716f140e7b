"""Which parts run on a cluster's workers, and how a worker builds the same ones from its files."""

import os
import re
import sys
import sysconfig
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from skillratchet.agents.function import FunctionAgent
from skillratchet.api.parts import Parts, is_graph
from skillratchet.api.project import Project
from skillratchet.api.rigging import Movable, Rigging
from skillratchet.core.constants import constants_read, defining
from skillratchet.core.errors import UserError, needs_extra
from skillratchet.core.identity import digest, media_digest
from skillratchet.core.secrets import Redactor
from skillratchet.tasks.scorers.function import FunctionScorer

with needs_extra("cluster", "A cluster"):
    import cloudpickle

    from skillratchet.runner.cluster.cluster import Cargo, Cluster
    from skillratchet.runner.cluster.connecting import checked_address

Rebuild = Callable[[], Awaitable[tuple[Rigging, Movable]]]
_LIBRARY = sysconfig.get_path("stdlib")
_MOST_FOLDERS = 1000
_BY_NAME = "Name them as python:FILE.py:NAME, so that each worker loads its own."


def cluster_for(rigging: Rigging) -> Cluster | None:
    """None if no part would move."""
    settings, rebuild = rigging.settings, rigging.rebuild
    address = checked_address(settings.cluster or "")
    if is_graph(settings.agent):
        raise UserError("A graph's nodes share a folder on one machine. Pass --cluster none.")
    used = {name: each for name, each in rigging.parts.models.items() if each in rigging.models}
    parts: Movable = {f"model {name}": model for name, model in used.items()} | rigging.movable
    if rebuild is None:
        own = {"agent": rigging.agent, "scorer": rigging.scorer}
        parts |= {name: each for name, each in own.items() if _moves(each)}
        rebuild = partial(_rebuilt, rigging.for_workers, list(parts))
    if not parts:
        return None
    has_code = any(name in parts for name in ("agent", "scorer")) and not rigging.parts.coding
    files = (
        {file: media_digest(file) for file in _python_files(settings.folder)} if has_code else {}
    )
    _refuse_keys([each for each in (settings.agent, settings.scorer) if callable(each)])
    recipe = _packed(_Recipe(_software(), _own_code(), files, rebuild, _marks(rigging, parts)))
    slots = None if "concurrency" in settings.model_fields_set else rigging.at_once
    return Cluster(
        address, Cargo(parts, recipe, partial(_admit, parts, {})), slots, rigging.progress
    )


@dataclass(frozen=True)
class _Recipe:
    software: str
    code: dict[str, str]
    files: dict[str, str]
    rebuild: Rebuild
    marks: dict[str, str]

    async def __call__(self) -> tuple[Movable, Any]:
        """On a worker: its parts, and what `_admit` is told of them."""
        if _software() != self.software:
            raise UserError(f"it has {_software()}, and the coordinator {self.software}.")
        rigging, built = await self.rebuild()
        models = {n: _model(rigging.parts, n) for n in self.marks if n.startswith("model ")}
        parts = {name: part for name, part in (built | models).items() if name in self.marks}
        others = [name for name, mark in _marks(rigging, parts).items() if mark != self.marks[name]]
        changed = (name for name, mark in _own_code().items() if mark != self.code.get(name, mark))
        others += [os.path.relpath(str(sys.modules[name].__file__)) for name in changed]
        present = filter(os.path.isfile, self.files)
        others += [file for file in present if media_digest(file) != self.files[file]]
        if others:
            raise UserError(f"its {others[-1]} is not the coordinator's. Give it the same files.")
        for model in models.values():
            model.prepare()
        coders = rigging.parts.coding.coders if rigging.parts.coding else ()
        programs = sorted({each.version for each in coders if each.version})
        return parts, ({name: model.prompt_room for name, model in models.items()}, programs)


def _admit(parts: Movable, first: dict[str, list[str]], about: Any) -> str:
    """Why a worker that is ready must still be left out."""
    rooms, programs = about
    if programs != (usual := first.setdefault("programs", programs)):
        return f"it has {', '.join(programs)}, and another has {', '.join(usual)}."
    for name, room in rooms.items():
        parts[name].prompt_room = room
    return ""


def _packed(value: object) -> bytes:
    try:
        return bytes(cloudpickle.dumps(value))
    except Exception as error:
        raise UserError(
            f"Your functions cannot be sent to workers ({error}). {_BY_NAME}"
        ) from error


def _refuse_keys(functions: list[Any]) -> None:
    redact, text = Redactor(), _packed(functions).decode("latin-1")
    # In a pickle a text follows its length, which may be a letter.
    spaced, variable = re.sub(r"(?s)\x8c.", " ", text), redact.variable_in(text)
    if variable or redact(spaced) != spaced:
        what = f"the value of {variable}" if variable else "a key"
        raise UserError(f"Your functions hold {what}. {_BY_NAME}")


def _python_files(folder: Path) -> Iterator[str]:
    """The project's, since a function or a command may load any of them later."""
    for parent, folders, names in islice(os.walk(folder), _MOST_FOLDERS):
        folders[:] = [] if "pyvenv.cfg" in names else [f for f in folders if f.isidentifier()]
        yield from (os.path.relpath(Path(parent, name)) for name in names if name.endswith(".py"))


def _moves(part: Any) -> bool:
    """One that has models stays, and only its requests move."""
    return not (part.models or getattr(part, "instant", False) or part.name == Parts.ECHO)


async def _rebuilt(settings: Mapping[str, Any], names: list[str]) -> tuple[Rigging, Movable]:
    if settings.get("tasks") is not None:
        rigging: Rigging = Project(settings, with_agent="agent" in names)
        built = {"agent": rigging.agent, "scorer": rigging.scorer}
    else:
        rigging, built = Rigging(settings), {}
        if "scorer" in names:
            built["scorer"] = rigging.parts.scorer()
        if "agent" in names:
            built["agent"] = rigging.parts.agent((), rigging.skill, rigging.skill_path)
    if coding := rigging.parts.coding:
        await coding.try_first_task()
    return rigging, built


def _model(parts: Parts, name: str) -> Any:
    name = name.removeprefix("model ")
    return parts.video.vision() if name == Parts.LOCAL_VISION and parts.video else parts.model(name)


def _marks(rigging: Rigging, parts: Movable) -> dict[str, str]:
    """Equal on two machines only if their results can stand for each other."""
    coding = rigging.parts.coding
    jobs = sorted(job.identity for job in coding.jobs.values()) if coding else []
    return {name: digest(_mark(name, part), jobs) for name, part in parts.items()}


def _mark(name: str, part: Any) -> Any:
    if isinstance(part, FunctionAgent | FunctionScorer):  # one from a notebook has no source there
        return defining(constants_read(part.function))
    return part.identity, name.startswith("model ") and part.price(1000, 1000)


def _own_code() -> dict[str, str]:
    """The modules in use that are not installed packages."""
    files = {
        name: getattr(each, "__dict__", {}).get("__file__")
        for name, each in list(sys.modules.items())
    }
    return {
        name: media_digest(file)
        for name, file in files.items()
        if isinstance(file, str) and os.path.isabs(file) and not name.endswith("main__")  # noqa: PTH117
        if not file.startswith(_LIBRARY) and "-packages" not in file
    }


def _software() -> str:
    python = ".".join(map(str, sys.version_info[:2]))
    return f"skillratchet {version('skillratchet')} on Python {python}"
