"""From rows of named cells to results."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from skillratchet.core.errors import UserError
from skillratchet.core.text import as_text, column_key, excerpt
from skillratchet.core.values import COSTS, Tier
from skillratchet.results.cells import CostColumn, read_number, read_score
from skillratchet.results.selection import Selection
from skillratchet.results.values import ResultRow, Results
from skillratchet.tasks.formats import FORMATS
from skillratchet.tasks.formats.rows import Row

# Cells that the readers of other tools' logs add. No column's key has a space.
FAULT, MARK = " fault", " mark"
# Rows of one task that differ in one of these are not retries of each other.
_SETTING = re.compile(
    r"(run|agent|model|llm|system|provider|condition|arm|variant|method|config|experiment|prompt"
    r"|version|filter|seed|dataset|subset|task|category|group)(_(id|name|version))?"
)
_PROVIDER_FAULT = re.compile(
    r"(^|status|code|http|error)\W{0,3}(401|429|5[02]\d)\b|rate.?limit|quota|overloaded"
    r"|connection.?(error|reset|refused)|service.?unavailable|too many requests"
    r"|(api|request|read|connect(ion)?|gateway).?time(d.?|-)?out|server.?error|bad.?gateway"
    r"|resource.?exhausted|deadline.?exceeded",
    re.IGNORECASE,
)
_TOTAL = re.compile(
    r"(?i)((grand |sub)?totals?|sum|mean|average|avg|overall|median|sd|std\.? ?(dev)?|stdev)[.:]?"
)
_NAMED = 12


class _Columns(NamedTuple):
    fields: dict[str, str]
    rivals: list[tuple[str, str]]  # a field, and a further column that could fill it
    filters: dict[str, str]
    settings: list[str]


class _First(NamedTuple):
    place: int
    attempt: float
    settings: tuple[str, ...]


class Table:
    """Of several rows for one trial of a task the first counts, so retrying raises no score."""

    def __init__(self, selection: Selection) -> None:
        self._selection, self._out_of = selection, _out_of(selection)
        self._is_delimited = FORMATS.get(selection.path.suffix.lower()) == "delimited"
        self._columns = lru_cache(maxsize=256)(self._columns_of)
        self._shared = lru_cache(maxsize=1 << 16)(lambda value: value)  # one copy in memory
        self._present: dict[str, None] = {}
        self._filled: set[str] = set()
        self._passed_over: dict[str, dict[str, None]] = defaultdict(dict)
        self._first: dict[str | tuple[str, str], _First] = {}
        self._rows: list[ResultRow] = []
        self._retries = 0
        self._costs = {name: CostColumn(name) for name in COSTS}

    def read(self, rows: Iterable[Row]) -> Results:
        totals: list[Row] = []
        for row in rows:
            columns = self._columns(tuple(row.cells))
            # A tool's log has none.
            if _TOTAL.fullmatch(row.text(columns.fields.get("id"))) and MARK not in row.cells:
                totals.append(row)
                continue
            while totals:  # they were not the last rows, so they are tasks'
                self._add(total := totals.pop(0), self._columns(tuple(total.cells)))
            self._add(row, columns)
        return self._results([f"{each.origin}: a total, and no task." for each in totals])

    def _columns_of(self, present: tuple[str, ...]) -> _Columns:
        self._present |= dict.fromkeys(name for name in present if name not in (FAULT, MARK))
        found = self._selection.columns(present)
        fields = {name: columns[0] for name, columns in found.items() if columns}
        self._filled |= fields.keys()
        rivals = [(name, each) for name in ("id", "score") for each in found[name][1:]]
        if "score" not in fields:
            rivals += [("prediction", each) for each in found["prediction"][1:]]
        filters = self._selection.filters(present)
        settings = sorted(set(filter(_SETTING.fullmatch, present)) - {fields.get("trial")})
        return _Columns(fields, rivals, filters, settings)

    def _add(self, row: Row, columns: _Columns) -> None:
        if columns.filters and not self._is_selected(row, columns):
            return
        cells = {
            name: as_text(row.cells[column]).strip() for name, column in columns.fields.items()
        }
        for name, rival in columns.rivals:
            if row.text(rival) != cells[name]:
                choice = self._selection.with_also(**{name: rival})
                both = f"{columns.fields[name]!r} and {rival!r}"
                raise row.error(f"{both} could each be the {name}. Choose one, as in {choice}")
        if not (task := cells.get("id")):
            raise row.error("the id is empty.") if "id" in self._filled else self._lacking("id")
        said = columns.fields.get("score") or columns.fields.get("prediction")
        if self._is_delimited and said and row.cells[said] is None:
            raise row.error(f"the line ends before its {said}. It is cut off, or is no result.")
        usage: dict[str, float] = {}
        for name in cells.keys() & COSTS:
            self._costs[name].read(cells[name], into=usage)
        key = (task, trial) if (trial := cells.get("trial")) else task
        settings = self._shared(tuple(map(row.text, columns.settings)))
        attempt = read_number(cells["attempt"]) or 0 if "attempt" in cells else 0
        if first := self._first.get(key):
            self._check_retry(row, task, columns.settings, first.settings, settings)
            self._retries += 1
            kept = self._rows[first.place]
            if attempt < first.attempt or (kept.score, kept.failure) == (None, None):  # a fault
                self._rows[first.place] = self._result(row, cells, usage)
                self._first[key] = first._replace(attempt=attempt)
        else:
            self._first[key] = _First(len(self._rows), attempt, settings)
            self._rows.append(self._result(row, cells, usage))

    def _result(self, row: Row, cells: dict[str, str], usage: dict[str, float]) -> ResultRow:
        fault, tier = row.cells.get(FAULT), cells.get("tier", "").lower() or None
        if tier and tier not in get_args(Tier):
            raise row.error(
                f"a tier is defect, lapse or unfixable, not {tier!r}. If that column means "
                f"something else, write {self._selection.with_also(tier='')}"
            )
        score = None if fault else self._score(row, cells.get("score", ""))
        if not (score or cells.get("prediction")) and _PROVIDER_FAULT.search(
            cells.get("error", "")
        ):
            score, fault = None, True
        return ResultRow(
            cells["id"],
            score,
            self._shared(cells.get("group") or None),
            self._shared(cells.get("category") or None),
            output=cells.get("prediction"),
            trace=cells.get("trace", ""),
            tool_mark=row.cells.get(MARK, ""),
            usage=usage or None,
            tier=tier,  # type: ignore[arg-type]
            # Until the last row, it is not known whether the file has scores at all.
            failure="unreadable" if score is None and not fault else None,
        )

    def _score(self, row: Row, text: str) -> float | None:
        score = read_score(text, self._out_of)
        if score is not None and not 0 <= score <= 1:
            scale = self._selection.with_also(out_of="100")
            advice = "" if math.isnan(score) else f" For another scale, write {scale}"
            raise row.error(
                f"a score is a number from 0 to {self._out_of:g}, or true or false, and this is "
                f"{excerpt(text)!r}.{advice}"
            )
        return score

    def _is_selected(self, row: Row, columns: _Columns) -> bool:
        for name, wanted in columns.filters.items():
            if (found := row.text(columns.fields.get(name, name))) != wanted:
                if found and len(self._passed_over[name]) < _NAMED:
                    self._passed_over[name][found] = None
                return False
        return True

    def _check_retry(
        self, row: Row, task: str, names: list[str], first: tuple[str, ...], now: tuple[str, ...]
    ) -> None:
        for name, one, other in zip(names, first, now, strict=False):
            if one and other and one != other:
                choice = self._selection.with_also(**{name: excerpt(one, 60)})
                raise row.error(
                    f"the task {excerpt(task)!r} has rows with {name} {excerpt(one, 60)!r} and "
                    f"{excerpt(other, 60)!r}. Choose one, as in {choice}, or count each as a "
                    f"trial with trial={name}."
                )

    def _results(self, notes: list[str]) -> Results:
        selection, rows = self._selection, self._rows
        if not rows:
            raise self._nothing_selected()
        for name in selection.columns(self._present).keys() - self._filled:
            if selection.given.get(name) and name not in selection.filters(self._present):
                raise self._lacking(name)
        scored = any(row.score is not None for row in rows)
        if not scored and not any(row.output for row in rows):
            if "score" not in self._filled and any(row.failure for row in rows):
                raise self._lacking("score")
            raise UserError(f"{selection}: no row has a score or a prediction.")
        unanswered = 0
        for index, row in enumerate(rows):
            if row.failure and row.output:  # it has an answer, which is not scored yet
                rows[index] = row._replace(failure=None)
            elif row.failure or (row.output == "" and row.score == 0):
                rows[index] = row._replace(score=0.0, failure="unreadable")
                unanswered += 1
        rows += self._skipped_trials()
        totals = {name: column.settle() for name, column in self._costs.items()}
        usd, tokens = totals["usd"], totals["tokens"]
        counts = self._retries, unanswered, usd, None if tokens is None else int(tokens)
        return Results(str(selection), rows, scored, *counts, notes=notes)

    def _skipped_trials(self) -> list[ResultRow]:
        """A harness may write no row for a trial that crashed, which leaves a gap in numbers."""
        numbers = defaultdict(list)
        for key in self._first:
            if isinstance(key, tuple) and key[1].isdecimal() and len(key[1]) < 3:
                numbers[key[0]].append(int(key[1]))
        used = {number for each in numbers.values() for number in each}
        if not used or len(used) <= max(used) - min(used):  # names, such as seeds
            return []
        first = min(used)
        gaps = {task: max(each) - first + 1 - len(each) for task, each in numbers.items()}
        return [ResultRow(task, None) for task, gap in gaps.items() for _ in range(gap)]

    def _nothing_selected(self) -> UserError:
        path, filters = self._selection.path, self._selection.filters(self._present)
        if not self._present:
            return UserError(f"{path}: there are no results in it.")
        wanted = " and ".join(f"{name} {value!r}" for name, value in filters.items())
        have = [
            f"Its {name} is: {excerpt(', '.join(v), 400)}." for name, v in self._passed_over.items()
        ]
        return UserError(
            f"{path}: no row has {wanted or 'a task'}. {' '.join(have) or self._have()}"
        )

    def _lacking(self, name: str) -> UserError:
        given = self._selection.given.get(name)
        lacks = f"no column {given!r} for the {name}" if given else f"no {name} column"
        choice = self._selection.with_also(**{name: "COLUMN"})
        return UserError(f"{self._selection.path}: {lacks}. {self._have()} Name it: {choice}")

    def _have(self) -> str:
        return f"Its columns are: {excerpt(', '.join(self._present), 400)}."


def log_row(origin: str, cells: dict[str, Any], fault: bool = False, mark: str = "") -> Row:
    """A row made from another tool's record. Of two names with one key, the later holds."""
    keyed = {column_key(name): value for name, value in cells.items()}
    return Row(origin, keyed | {FAULT: fault, MARK: mark}, {})


def _out_of(selection: Selection) -> float:
    most = read_number(selection.given.get("out_of", "1"))
    if not most or most < 0:
        raise UserError(f"{selection}: out_of is the full score, a number above 0.")
    return most
