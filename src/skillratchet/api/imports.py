"""Finding the object that a name such as "python:agent.py:answer" stands for."""

import importlib
import sys
import traceback
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.faults import describe


class Importer:
    """A file is run once for all the names in it, and afresh for each run."""

    def __init__(self) -> None:
        self._modules: dict[Path, ModuleType] = {}

    def find(self, reference: str, folder: Path) -> Any:
        where, _, name = reference.removeprefix("python:").rpartition(":")
        if not where or not name:
            raise UserError(f"{reference!r} must look like python:FILE.py:NAME.")
        if (key := (folder / where).absolute()) not in self._modules:
            self._modules[key] = self._load(where, folder)
        try:
            return reduce(getattr, name.split("."), self._modules[key])
        except AttributeError:
            raise UserError(f"{where} has no {name!r}.") from None

    def _load(self, where: str, folder: Path) -> ModuleType:
        path = folder / where
        is_file = path.suffix == ".py"
        if is_file and not path.is_file():
            raise UserError(f"{path}: no such file.")
        home = str((path.parent if is_file else folder).resolve())
        if home not in sys.path:
            sys.path.insert(0, home)
        try:
            return _run_file(path) if is_file else importlib.import_module(where)
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == str(path.resolve())]
            line = lines[-1] if lines else getattr(error, "lineno", None)
            place = f"{where}, line {line}" if line else where
            raise UserError(f"{place}: cannot be imported ({describe(error)}).") from error


def _run_file(path: Path) -> ModuleType:
    # Compiled here, since cached bytecode can be stale within a second of an edit.
    module = ModuleType(f"skillratchet_user_{path.stem}")
    module.__file__ = str(path.resolve())
    sys.modules[module.__name__] = module
    exec(compile(path.read_bytes(), module.__file__, "exec"), module.__dict__)
    return module
