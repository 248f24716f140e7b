"""What `tasks from-git` made, as lines of text."""

import shlex
from collections.abc import Iterator

from skillratchet.core.bill import cost
from skillratchet.core.text import count, excerpt
from skillratchet.report.terminal import Line, incomplete_lines
from skillratchet.repos.mining.job import ADVICE
from skillratchet.repos.mining.results import MinedTasks
from skillratchet.repos.mining.screening import REASONS

_LAST_LINES = 6
_ENOUGH_GROUPS = 30


def mined_lines(result: MinedTasks) -> Iterator[Line]:
    if result.status == "incomplete":
        yield from incomplete_lines(result.reason)
        return
    yield f"Kept {result.kept:,} of {count(result.commits, 'commit')}.", "bold"
    for reason, number in result.reasons.items():
        first = next(each for each in result.dropped if each.reason == reason)
        example = f"{first.commit} {excerpt(first.subject, 40)!r}"
        yield f"{number:>6,}  {REASONS[reason]}, as in {example}"
        for line in first.detail.splitlines()[-_LAST_LINES:]:
            yield f"          {excerpt(line, 160)}", "dim"
    if result.reasons.keys() & {"setup_fails", "fails_after"} and not result.kept:
        yield ADVICE
    if result.spend.calls:
        yield f"Cost: {cost(result.spend)}."
    if result.path:
        yield (
            f"Wrote {result.path}: {count(result.kept, 'task')} in "
            f"{count(result.groups, 'group')}, of which the largest has {result.largest_group:,}. "
            "Read some of their requests."
        )
        if result.removed:
            yield f"The file had {count(result.removed, 'task')} that it now lacks.", "yellow"
        if result.groups < _ENOUGH_GROUPS:
            more = " --commits reads further back." * (not result.is_whole_history)
            yield f"So few groups can show only large effects.{more}"
        given = shlex.join([result.instructions or "FILE", "--tasks", result.path])
        yield f"Next: skillratchet audit {given} --agent claude:MODEL --usd 100 --dry-run"
