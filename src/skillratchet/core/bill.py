"""Costs that say how they are known."""

from typing import Self

from skillratchet.core.budget import Spend
from skillratchet.core.text import count, dollars


class Bill(float):
    """Dollars, with the tokens behind them. `soft` if they were worked out, and not reported."""

    soft = False
    input_tokens = output_tokens = turns = 0

    @classmethod
    def of(cls, usd: float, soft: bool, input_tokens: int, output_tokens: int, turns: int) -> Self:
        bill = cls(usd)
        bill.soft, bill.input_tokens, bill.output_tokens = soft, input_tokens, output_tokens
        bill.turns = turns
        return bill

    @classmethod
    def total(cls, *costs: float) -> Self:
        bills = [each for each in costs if isinstance(each, Bill)]
        tokens = sum(b.input_tokens for b in bills), sum(b.output_tokens for b in bills)
        turns = sum(each.turns for each in bills)
        return cls.of(sum(costs), any(each.soft for each in bills), *tokens, turns)


def cost(spend: Spend) -> str:
    calls = count(spend.calls, "call")
    if spend.teacher_calls:
        calls += f" ({spend.teacher_calls:,} to the teacher)"
    usd = dollars(spend.usd)
    if spend.soft_usd:
        usd += f" ({dollars(spend.soft_usd)} of it estimated)"
    if spend.unpriced_calls:
        unknown = f"{count(spend.unpriced_calls, 'rollout')} of unknown cost"
        usd = f"{usd} and {unknown}" if spend.usd else "no cost reported by the agent"
    faults = f", {count(spend.faults, 'fault')}" if spend.faults else ""
    return f"{calls}, {usd}, {spend.seconds:,.0f} s{faults}"
