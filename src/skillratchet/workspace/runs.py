"""Runs and looks, as the journal has them."""

from dataclasses import dataclass
from typing import Any

from skillratchet.workspace.journal import Journal


@dataclass(frozen=True)
class RunRecord:
    """`result` is None until the run has finished."""

    number: int
    command: str
    identity: str
    at: float
    about: dict[str, Any]
    result: dict[str, Any] | None = None
    values: str | None = None  # a digest of the constants that the user's functions last read


def all_runs(journal: Journal) -> list[RunRecord]:
    results = {record.run: record.body for record in journal.records("end")}
    values = {record.run: record.body["digest"] for record in journal.records("values")}
    return [
        RunRecord(n, at=record.at, result=results.get(n), values=values.get(n), **record.body)
        for record in journal.records("run")
        if (n := record.run)
    ]


def run_numbered(journal: Journal, number: int | None) -> RunRecord | None:
    """Numbers have gaps where a workspace began from a snapshot."""
    return next((run for run in all_runs(journal) if run.number == number), None)


def next_run(journal: Journal) -> int:
    return max([0, *journal.runs_with("run"), *journal.runs_with("origin")]) + 1


def find_run(journal: Journal, identity: str, values: str, again: bool) -> RunRecord | None:
    """The run that this call goes on with or returns.

    Other `values` may be what mended a fault, so an unfinished run takes them, unless `again`.
    """
    runs = [run for run in reversed(all_runs(journal)) if run.identity == identity]
    run = next((run for run in runs if run.values in (values, None)), None)
    if run is None:
        return runs[0] if runs and runs[0].result is None and not again else None
    return None if run.result is not None and again else run


def unfinished_run(journal: Journal, identity: str) -> RunRecord | None:
    """For a job whose runs share their results, so that a finished one is simply made again."""
    run = next((each for each in reversed(all_runs(journal)) if each.identity == identity), None)
    return run if run and run.result is None else None


def begin_run(journal: Journal, command: str, identity: str, about: dict[str, Any]) -> RunRecord:
    number = next_run(journal)
    journal.append("run", {"command": command, "identity": identity, "about": about}, run=number)
    return all_runs(journal)[-1]


def end_run(journal: Journal, number: int, result: dict[str, Any]) -> None:
    journal.append("end", result, run=number)
    journal.commit()


def look_of(journal: Journal, pool: str, run: int | None) -> int:
    """Which look at the pool this run takes. One that was begun and abandoned counts too."""
    looks = [record for record in journal.records("look") if record.body["pool"] == pool]
    own = [record.body["look"] for record in looks if run and record.run == run]
    return int(own[0]) if own else len(looks) + 1


def first_look_size(journal: Journal, pool: str) -> int:
    """In groups."""
    looks = (each.body for each in journal.records("look"))
    return next((len(each["groups"]) for each in looks if each["pool"] == pool), 0)


def passes_of(journal: Journal, run: int | None) -> int:
    """The passes of that run's last look. With none, two: the agent's reruns may differ."""
    looks = journal.records("look", run=run) if run else ()
    return int([2, *(record.body["passes"] for record in looks)][-1])
