"""Imports, splits and snapshots as lines of text."""

from collections.abc import Iterator, Sequence

from skillratchet.core.bill import cost
from skillratchet.core.text import count, excerpt
from skillratchet.report.figures import rows_read, score, tasks_in_groups
from skillratchet.report.terminal import Line, incomplete_lines, table_lines, when
from skillratchet.results.imported import Imported
from skillratchet.workspace.snapshots import Snapshot
from skillratchet.workspace.split import POOLS
from skillratchet.workspace.split_result import SplitResult


def import_lines(done: Imported) -> Iterator[Line]:
    if done.score is None or done.low is None or done.high is None:
        yield from incomplete_lines(done.reason)
    else:
        tasks = tasks_in_groups(done.tasks, done.groups)
        yield f"Run {done.id}: {score(done.score, done.low, done.high)} on {tasks}.", "bold"
    read = rows_read(done.retries, done.unanswered, done.faults)
    yield f"{done.source} has {count(done.rows, 'row')}{': ' * bool(read)}{read}."
    if done.missing:
        yield f"It lacks {count(len(done.missing), 'task')}, such as {excerpt(done.missing[0])!r}."
    yield from done.notes
    if done.spend.usd:
        yield f"Cost of scoring: {cost(done.spend)}."
    if done.reused:
        yield "It had been imported already."


def split_lines(split: SplitResult) -> Iterator[Line]:
    if split.status == "incomplete":
        yield from incomplete_lines(split.reason)
    else:
        yield from _count_lines(split)
        yield from split.notes
        yield from _power_lines(split)
        if split.backups:
            yield f"The old files are now {' and '.join(split.backups)}."
        fate = (
            "Frozen"
            if split.status == "done"
            else "Nothing is written. These pools would be frozen"
        )
        yield f"{fate} with SHA-256 {str(split.pools_sha256)[:12]}.", "bold"
    if split.spend.calls:
        yield f"Cost of the tiers: {cost(split.spend)}."


def snapshot_lines(snapshots: Sequence[Snapshot]) -> Iterator[Line]:
    for each in snapshots:
        yield f"{each.name}  {each.id}  {when(each.at)}  {each.path}", "bold"
        facts = [f"baseline run {each.baseline}" if each.baseline else "no baseline"]
        facts += [f"pools {each.pools_sha256[:12]}", count(each.looks, "look")]
        facts += [f"from {each.parent_name} ({each.parent})"] if each.parent else []
        yield from (f"    {line}" for line in (each.description, ", ".join(facts)) if line)
    if not snapshots:
        yield "No snapshot yet. `skillratchet snapshot save` makes one."


def _count_lines(split: SplitResult) -> Iterator[Line]:
    columns = list(split.counts["validation"])
    rows = [
        [pool, *(f"{found[name]:,}" if name in found else "sealed" for name in columns)]
        for pool, found in split.counts.items()
        if found["tasks"] or pool != "test"
    ]
    yield from table_lines([["Pool", *map(str.capitalize, columns)], *rows])
    if split.categories:
        header = ["Category", *map(str.capitalize, POOLS), "Failures in validation"]
        rows = [
            [excerpt(name, 40) or "(none)", *(f"{number:,}" for number in found.values())]
            for name, found in split.categories.items()
        ]
        yield from ("", *table_lines([header, *rows]))
    yield ""
    if split.pooled_categories:
        names = ", ".join(excerpt(name, 40) or "(none)" for name in split.pooled_categories)
        found = sum(split.categories[n]["validation_failures"] for n in split.pooled_categories)
        yield f"Too few failures for a minimum of their own, so pooled: {names}."
        yield f"Together they have {count(found, 'failure')} in validation."


def _power_lines(split: SplitResult) -> Iterator[Line]:
    if split.validation_failures is not None and split.power is not None:
        yield (
            f"Validation has {count(split.validation_failures, 'failure')}. McNemar's power for a "
            f"candidate that mends half of them is {split.power:.0%} if reruns agree, and "
            f"{split.noisy_power:.0%} if they differ on a fifth of the tasks."
        )
    if split.tilted:
        yield "Validation is tilted, so it only screens. `proven` comes from the blind test pool."
    if split.detectable_gain:
        pool, gain = "the test pool" if split.tilted else "validation", 100 * split.detectable_gain
        yield f"In one pass, {pool} can detect a gain of about {gain:.0f} points."
    elif split.tilted and not split.counts["test"]["tasks"]:
        yield "There is no test pool, so nothing can be proven.", "yellow"
        yield "--test-ratio makes one, from tasks that this workspace has not used yet."
    else:
        pool = "test" if split.tilted else "validation"
        yield f"The {pool} pool has too few groups, so nothing can be proven. Add tasks.", "yellow"
