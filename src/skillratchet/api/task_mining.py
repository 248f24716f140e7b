"""`tasks from-git`."""

import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from skillratchet.api.flow import Start, carry_out
from skillratchet.api.plan import TEACHER_TOKENS, Plan
from skillratchet.api.rigging import Rigging
from skillratchet.core.errors import Stopped, UserError
from skillratchet.core.files import StrPath, read_bytes, write_whole
from skillratchet.core.identity import digest
from skillratchet.core.secrets import Redactor
from skillratchet.core.text import count, placeholders
from skillratchet.repos.mining.history import read_commits
from skillratchet.repos.mining.job import Kept, Miner, Mining
from skillratchet.repos.mining.recipe import USUAL_TESTS, Recipe
from skillratchet.repos.mining.results import MinedTasks
from skillratchet.repos.mining.screening import Dropped, plain_reason
from skillratchet.repos.mining.task_file import groups_of, task_lines
from skillratchet.skills.imports import INSTRUCTIONS
from skillratchet.tasks.scorers.matching import ByTask
from skillratchet.workspace.freezing import frozen_split
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.runs import RunRecord, begin_run, end_run, unfinished_run
from skillratchet.workspace.split import POOLS

COMMAND, MOST_COMMITS = "tasks from-git", 20_000
_NOT_USED = ("tasks", "agent", "skill", "scorer", "teacher", "rubric", "tools")


def tasks_from_git(
    repo: StrPath = ".",
    *,
    test: str,
    setup: str = "",
    out: StrPath | None = None,
    revisions: str = "HEAD",
    commits: int = 500,
    test_files: Sequence[str] = (),
    max_lines: int = 500,
    max_regression: int = 100,
    writer: str | None = None,
    again: bool = False,
    dry_run: bool = False,
    **settings: Any,
) -> MinedTasks | Plan:
    """Make coding tasks from the commits whose tests fail before them and pass after, twice.

    `test` and `setup` are shell commands. `writer` is a model that words the requests.
    Other keywords are settings, such as `workspace` and `sandbox_read`.
    """
    if not (0 < commits <= MOST_COMMITS and max_lines > 0 and max_regression >= 0):
        raise UserError(
            f"commits is from 1 to {MOST_COMMITS:,}, max_lines above 0, max_regression 0 or more."
        )
    patterns = [test_files] if isinstance(test_files, str) else test_files
    own = tuple(each.removeprefix("./") for each in patterns)
    recipe = Recipe(test.strip(), setup.strip(), own or USUAL_TESTS, max_regression)
    rigging = Rigging({name: value for name, value in settings.items() if name not in _NOT_USED})
    call = _Call(rigging, Path(repo), _checked(recipe), writer, out, again)
    call.read(revisions, commits, max_lines)
    return carry_out(rigging, call.start, call.go, dry_run)


def _checked(recipe: Recipe) -> Recipe:
    if not recipe.test:
        raise UserError('Name the test command, such as --test "pytest {{files}}".')
    single = re.findall(r"(?<![{$])\{f(?:ile|older)s?\}", recipe.test)
    if unknown := {*placeholders(recipe.test), *single} - {"files", "folders"}:
        raise UserError(
            f"The test command may use {{{{files}}}} or {{{{folders}}}}, not {min(unknown)}."
        )
    if variable := Redactor().variable_in(f"{recipe.test} {recipe.setup}"):
        raise UserError(f"A command holds the value of {variable}, which tasks must not keep.")
    return recipe


class _Call:
    def __init__(
        self,
        rigging: Rigging,
        repo: Path,
        recipe: Recipe,
        writer: str | None,
        out: StrPath | None,
        again: bool,
    ) -> None:
        self._rigging, self._repo, self._recipe, self._again = (
            rigging,
            repo.resolve(),
            recipe,
            again,
        )
        self._given = repo
        self._out = Path(out or rigging.settings.workspace / "tasks.jsonl")
        if self._out.suffix.lower() != ".jsonl":
            raise UserError(f"{self._out}: the task file's name must end in .jsonl.")
        parts = rigging.parts
        self._workshop = parts.need_coding().workshop
        self._workshop.sandbox.hide([repo])
        self._writer = parts.model(writer) if writer else None
        rigging.wire(parts.echo(), ByTask(), None, [self._writer] if self._writer else [])

    def read(self, revisions: str, most: int, max_lines: int) -> None:
        commits, recipe = read_commits(self._repo, revisions, most), self._recipe
        reasons = [plain_reason(each, recipe, max_lines, bool(self._writer)) for each in commits]
        self._is_whole = len(commits) < most
        screened = list(zip(commits, reasons, strict=True))
        self._dropped = [Dropped(c.id, c.subject, reason) for c, reason in screened if reason]
        candidates = [commit for commit, reason in screened if not reason]
        self._job = Mining(self._repo, commits, candidates, recipe, self._workshop, self._writer)

    def start(self, journal: Journal) -> Start:
        job, rigging, writer = self._job, self._rigging, self._writer
        self._check_out(journal)
        identity = digest(COMMAND, list(map(job.key, job.candidates)), writer and writer.identity)
        run = None if self._again else unfinished_run(journal, identity)
        notes = [
            f"Of {count(len(job.commits), 'commit')}, {len(job.candidates):,} can be tried. "
            "Each takes up to four set-ups, and about eight runs of the test command.",
            *([f"Resuming run {run.number}."] if run else []),
            *rigging.notes,
        ]
        calls = len(job.candidates) * bool(writer)
        usd = calls * writer.price(*TEACHER_TOKENS) if writer else 0.0
        return Start(
            identity=identity, run=run, plan=Plan(COMMAND, calls, usd, rigging.usd, notes=notes)
        )

    def go(self, journal: Journal, start: Start) -> MinedTasks:
        rigging, job = self._rigging, self._job
        agent = self._writer.name if self._writer else "no model"
        run = start.run or begin_run(journal, COMMAND, start.identity, {"agent": agent})
        if self._again:
            self._forget_dropped(journal, run)
        known: dict[str, Any] = {"id": run.number, "commits": len(job.commits)}
        try:
            found = rigging.execute(
                journal, run, rigging.budget, lambda runner: Miner(runner, job).run()
            )
        except Stopped as stop:
            return MinedTasks(**known, status="incomplete", reason=str(stop), spend=rigging.spend)
        tried, split = [each for each in found if isinstance(each, Kept)], frozen_split(journal)
        pools = {task: pool for pool in POOLS if split for task in split.lists[pool]}
        groups = groups_of(tried, pools)
        kept = [each for each in tried if each.change.commit.id in groups]
        bridges = (each.change.commit for each in tried if each.change.commit.id not in groups)
        dropped = [each for each in found if isinstance(each, Dropped)] + self._dropped
        dropped += [Dropped(each.id, each.subject, "joins_pools") for each in bridges]
        sizes, lines = Counter(groups.values()), self._check_out(journal).splitlines()
        own = (self._given / name for name in reversed(INSTRUCTIONS))
        result = MinedTasks(
            **known,
            status="done",
            path=self._write(journal, task_lines(kept, groups, self._out)) if kept else None,
            kept=len(kept),
            groups=len(sizes),
            largest_group=max(sizes.values(), default=0),
            removed=sum(json.loads(line)["id"] not in groups for line in lines) * bool(kept),
            is_whole_history=self._is_whole,
            instructions=str(next(filter(Path.is_file, own), "")),
            reasons=dict(Counter(each.reason for each in dropped).most_common()),
            dropped=dropped,
            spend=rigging.spend,
        )
        end_run(journal, run.number, asdict(replace(result, dropped=[])))
        return result

    def _forget_dropped(self, journal: Journal, run: RunRecord) -> None:
        for key in map(self._job.key, self._job.candidates):
            if (record := journal.last(key)) and record.body.get("value", {}).get("reason"):
                journal.append("void", {"role": "score"}, run=run.number, key=key)

    def _write(self, journal: Journal, text: str) -> str:
        journal.append("free", {"value": {}}, key=f"task file:{digest(text)}")
        journal.commit()
        write_whole(self._out, text)
        return str(self._out)

    def _check_out(self, journal: Journal) -> str:
        """Its text. Only a file that this workspace wrote, and nobody edited, is written over."""
        text = read_bytes(self._out).decode(errors="replace") if self._out.exists() else ""
        if text and not journal.last(f"task file:{digest(text)}"):
            raise UserError(
                f"{self._out} has text that this command did not write. Name another with --out."
            )
        folder = next(filter(Path.exists, self._out.absolute().parents))
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise UserError(f"{self._out}: cannot be written.")
        return text
