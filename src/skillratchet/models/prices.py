"""What tokens cost."""

from collections.abc import Callable
from dataclasses import dataclass

from skillratchet.core.errors import UserError


@dataclass(frozen=True)
class Tokens:
    """`input_tokens` includes those read from or written to the cache."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


Tariff = Callable[[Tokens], float]


def find_tariff(
    provider: str, model: str, price: tuple[float, float] | None, own_machine: bool
) -> tuple[Tariff, int | None]:
    """The model's tariff, and its context window if that is listed."""
    from genai_prices import Usage, calc_price

    listed_as = "google" if provider == "gemini" else provider

    def listed(tokens: Tokens) -> float:
        return float(calc_price(Usage(**vars(tokens)), model, provider_id=listed_as).total_price)

    try:
        context = calc_price(Usage(), model, provider_id=listed_as).model.context_window
        # A paid model's name on this machine is a proxy to it. Open weights are served here.
        if own_machine and model.startswith(("gpt-oss", "gemma")):
            raise LookupError(model)
    except LookupError:
        if price is None and not own_machine:
            raise UserError(
                f"No price is known for {provider}:{model}, so no cap could hold. Check the name, "
                f'or set models."{provider}:{model}".price = [INPUT, OUTPUT] in dollars for a '
                "million tokens; [0, 0] if it is free."
            ) from None
        context, price = None, price or (0.0, 0.0)
    if price is None:
        return listed, context
    rate_in, rate_out = price
    return lambda used: (used.input_tokens * rate_in + used.output_tokens * rate_out) / 1e6, context
