"""skillratchet.toml, with flags laid over it."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from skillratchet.api.settings import DEFAULT_WORKSPACE, SettingError, check_settings
from skillratchet.core.errors import UserError
from skillratchet.core.toml import read_toml

FILE = Path("skillratchet.toml")


def load_settings(config: Path | None, flags: Mapping[str, Any]) -> dict[str, Any]:
    """Keyword arguments for the public functions."""
    return _overlaid(_read(config or FILE) if config or FILE.exists() else {}, flags)


def graph_settings(
    config: Path | None, flags: Mapping[str, Any], graph: str | None
) -> dict[str, Any]:
    """The file's skill and parameters are for its own agent, which may not be this graph."""
    settings = load_settings(config, {})
    if graph is None:  # that run has its own
        return _overlaid({k: v for k, v in settings.items() if k == "workspace"}, flags)
    own = str(settings.get("agent")).removeprefix("graph:")
    same = own == graph or (settings.get("folder", Path()) / own).resolve() == Path(graph).resolve()
    unused = [] if same else ["skill", "params"]
    return _overlaid({k: v for k, v in settings.items() if k not in unused}, flags)


def _overlaid(settings: dict[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
    for name, value in _with_paths(dict(flags), Path(), "The flags").items():
        settings[name] = settings.get(name, {}) | value if isinstance(value, dict) else value
    return settings


def _read(path: Path) -> dict[str, Any]:
    given, text = read_toml(path)
    try:
        given = {"workspace": str(DEFAULT_WORKSPACE), **given, "folder": path.parent}
        settings = _with_paths(given, path.parent, str(path))
        check_settings(settings)
    except SettingError as error:
        found = re.search(rf"(?m)^[^#\n]*\b{re.escape(error.name)}\"?\s*[=\].]", text)
        line = f", line {text.count(chr(10), 0, found.end()) + 1}" if found else ""
        raise UserError(f"{path}{line}: {error}") from error
    return settings


def _with_paths(settings: dict[str, Any], folder: Path, source: str) -> dict[str, Any]:
    """Here `skill` is always a path, and text is `skill_text`."""
    if "skill" in settings and "skill_text" in settings:
        raise UserError(f"{source}: give skill or skill_text, not both.")
    for name in {"tasks", "skill", "workspace", "videos", "video_index"} & settings.keys():
        if not isinstance(settings[name], str | Path) or not str(settings[name]).strip():
            raise SettingError(name, f"{name} must be a path.")
        settings[name] = folder / Path(settings[name]).expanduser()
    if "skill_text" in settings:
        settings["skill"] = settings.pop("skill_text")
    return settings
