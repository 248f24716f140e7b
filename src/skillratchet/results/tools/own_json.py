"""What `sr.run` returns, and `skillratchet run --json` prints."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from skillratchet.core.budget import Spend
from skillratchet.core.errors import UserError
from skillratchet.core.values import Rollout
from skillratchet.results.values import ResultRow, Results


class _Run(BaseModel):
    rollouts: list[Rollout]
    missing: list[str]
    left_out: dict[str, list[str]]
    spend: Spend


def recognises(record: Mapping[str, Any]) -> bool:
    return {"rollouts", "missing", "spend"} <= record.keys()


def results(name: str, fields: Mapping[str, Any], traces: bool = True) -> Results:
    try:
        run = _Run.model_validate(fields)
    except ValidationError as error:
        raise UserError(f"{name}: not as `run` gives it ({error.errors()[0]['msg']}).") from error
    if not all(0 <= each.score <= 1 for each in run.rollouts):
        raise UserError(f"{name}: a score is not from 0 to 1.")
    rows = [ResultRow.of(each, traces) for each in run.rollouts]
    return Results(
        name,
        [*rows, *(ResultRow(task, None) for task in run.missing)],
        usd=None if run.spend.unpriced_calls else run.spend.usd,
        tokens=run.spend.input_tokens + run.spend.output_tokens or None,
        left_out=run.left_out,
    )
