"""`FILE#name=value,...`: which columns hold what, and which rows to take."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath
from skillratchet.core.text import column_key

USUAL_NAMES = {
    "id": ("id", "task_id", "question_id", "item", "instance_id", "sample_id", "doc_id"),
    "score": ("score", "reward", "correct", "is_correct", "passed", "success", "resolved"),
    "prediction": ("prediction", "output", "response", "completion", "pred", "predicted"),
    "trial": ("trial", "epoch", "repeat"),
    "attempt": ("attempt", "retry", "try"),
    "error": ("error", "exception"),
    "group": ("group", "group_id"),
    "category": ("category",),
    "trace": ("trace", "traces", "trajectory"),
    "tier": ("tier",),
    "usd": ("usd", "cost", "cost_usd"),
    "tokens": ("tokens", "total_tokens"),
    "turns": ("turns", "num_turns", "n_turns"),
    "seconds": ("seconds", "duration_s", "duration_seconds", "latency_s"),
}
_ALSO_FILTERS = ("trial", "attempt", "group", "category", "tier")
_NOT_COLUMNS = ("table", "out_of")
_NEXT_SETTING = re.compile(r",(?=[\w .-]+=)")


@dataclass(frozen=True)
class Selection:
    path: Path
    given: dict[str, str]

    @classmethod
    def of(cls, source: StrPath) -> Selection:
        text = os.fspath(source)
        cuts = [len(text), *(at for at, each in enumerate(text) if each == "#")]
        cut = next((at for at in cuts if os.path.isfile(text[:at])), None)  # noqa: PTH113
        if cut is None:
            raise UserError(f"{text.partition('#')[0]}: no such file.")
        given = {}
        for setting in filter(None, _NEXT_SETTING.split(text[cut + 1 :])):
            name, equals, value = setting.partition("=")
            if not equals:
                raise UserError(f"{text}: after the #, write NAME=VALUE, such as score={setting}.")
            given[column_key(name)] = value.strip()
        return cls(Path(text[:cut]), given)

    def __str__(self) -> str:
        return self.with_also()

    def with_also(self, **more: str) -> str:
        settings = ",".join(f"{name}={value}" for name, value in (self.given | more).items())
        return f"{self.path}#{settings}" if settings else str(self.path)

    def known(self) -> set[str]:
        return {*self.given, *map(column_key, self.given.values())}.union(*USUAL_NAMES.values())

    def filters(self, present: Collection[str]) -> dict[str, str]:
        """A setting is a filter unless it names the column of a field."""
        return {
            name: value
            for name, value in self.given.items()
            if name not in _NOT_COLUMNS
            if name not in USUAL_NAMES
            or (name in _ALSO_FILTERS and value and column_key(value) not in present)
        }

    def columns(self, present: Collection[str]) -> dict[str, list[str]]:
        """The columns that could fill each field."""
        found = {name: [n for n in names if n in present] for name, names in USUAL_NAMES.items()}
        for name, columns in found.items():
            if name in self.given and name not in self.filters(present):
                found[name] = [each for each in [column_key(self.given[name])] if each in present]
            elif name in columns and name != "id":  # "id" is often just the row's number
                found[name] = [name]
        return found
