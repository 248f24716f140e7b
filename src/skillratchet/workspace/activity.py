"""Which run is at work, and how its spending grew."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from skillratchet.workspace.journal import Journal, writer_of
from skillratchet.workspace.runs import RunRecord

_MOST_POINTS, _STATUS = 400, "status.txt"
# The plus sign keeps SQLite off the index by kind, so that it reads only the journal's end.
_LAST = (
    "SELECT seq, at, kind, run, key, '{}' FROM records "
    "WHERE +kind IN ('run', 'start', 'step', 'end') ORDER BY seq DESC LIMIT 1"
)


class Point(NamedTuple):
    """The totals after so many `seconds` of running time."""

    seconds: float
    calls: int
    usd: float


@dataclass(frozen=True)
class Spending:
    """`looks` says when each look at a pool began."""

    points: list[Point]
    looks: dict[str, float]


def last_active_run(journal: Journal) -> int | None:
    return next((record.run for record in journal._read(_LAST, ())), None)


def is_running(journal: Journal, run: RunRecord) -> bool:
    its_command = writer_of(journal.folder).startswith(run.command)
    return run.result is None and its_command and last_active_run(journal) == run.number


def tell_status(folder: Path, status: str) -> None:
    """For the pages of a run that goes on. It is no record, so it waits for no disk."""
    with suppress(OSError):
        if status:
            (folder / _STATUS).write_text(status, "utf-8", "replace")
        else:
            (folder / _STATUS).unlink()


def told_status(folder: Path) -> str:
    with suppress(OSError, ValueError):
        return (folder / _STATUS).read_text("utf-8")
    return ""


def spending(journal: Journal, run: int) -> Spending:
    """Of the calls that have ended, thinned evenly."""
    points, looks, counted = [now := Point(0.0, 0, 0.0)], {}, dict[str, bool]()
    stride, ended = 1, 0
    for record in journal.records("start", "finish", "look", run=run):
        body = record.body
        if record.kind == "start":
            counted[body["id"]] = body["role"] in ("rollout", "teacher")
        elif record.kind == "look":
            looks[body["pool"]] = now.seconds
        else:
            is_call = counted.pop(body["id"], False) and not body.keys() & {"fault", "stopped"}
            now, ended = (
                Point(body["seconds"], now.calls + is_call, now.usd + body["usd"]),
                ended + 1,
            )
            if ended % stride == 0:
                points.append(now)
            if len(points) > _MOST_POINTS:
                points, stride = points[::2], 2 * stride
    return Spending([*points, now], looks)
