"""What tokens cost."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

from skillratchet.core.errors import UserError

Price = tuple[float, float]  # for a million input and output tokens
_FIRST_TIER = 100_000  # input tokens; no provider's rates change below it


@dataclass(frozen=True)
class Tokens:
    """`input_tokens` includes those read from or written to the cache."""

    input_tokens: int
    output_tokens: int
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0

    @property
    def is_measured(self) -> bool:
        """Servers that do not count say 0 or -1."""
        return self.input_tokens > 0 and self.output_tokens >= 0


Tariff = Callable[[Tokens], float]


def find_tariff(
    provider: str, model: str, price: Price | None, own_machine: bool
) -> tuple[Tariff, int | None]:
    """The model's tariff, and its context window if that is listed."""
    listing = _listing(provider, model)
    # A paid model's name on this machine is a proxy to it. Open weights are served here.
    if own_machine and (not listing or model.startswith(("gpt-oss", "gemma"))):
        listing, price = None, price or (0.0, 0.0)
    if tariff := listed_tariff(provider, model, price):
        return tariff, listing[1] if listing else None
    raise no_price_error(f"{provider}:{model}")


def listed_tariff(provider: str, model: str, price: Price | None) -> Tariff | None:
    """The user's own price comes first."""
    if price:
        rate_in, rate_out = price
        return lambda used: (used.input_tokens * rate_in + used.output_tokens * rate_out) / 1e6
    listing = _listing(provider, model)
    return listing[0] if listing else None


def no_price_error(name: str) -> UserError:
    return UserError(
        f"No price is known for {name}, so no cap could hold. Check the name, or set "
        f'models."{name}".price = [INPUT, OUTPUT] in dollars for a million tokens; '
        "[0, 0] if it is free."
    )


@cache
def _listing(provider: str, model: str) -> tuple[Tariff, int | None] | None:
    from genai_prices import Usage, calc_price

    listed_as = "google" if provider == "gemini" else provider

    def listed(tokens: Tokens) -> float:
        usage = Usage(**vars(tokens))
        return float(calc_price(usage, model, provider_id=listed_as).total_price)

    try:
        context = calc_price(Usage(), model, provider_id=listed_as).model.context_window
    except LookupError:
        return None
    return _by_rates(listed), context


def _by_rates(listed: Tariff) -> Tariff:
    """The same prices without a look-up, which takes longer than a request does."""
    fee = listed(Tokens(0, 0))
    ones = Tokens(1, 0), Tokens(0, 1), Tokens(1, 0, 1), Tokens(1, 0, 0, 1)
    fresh, output, read, written = (listed(each) - fee for each in ones)

    def price(used: Tokens) -> float:
        if used.input_tokens > _FIRST_TIER:
            return listed(used)
        uncached = used.input_tokens - used.cache_read_tokens - used.cache_write_tokens
        cached = read * used.cache_read_tokens + written * used.cache_write_tokens
        return round(fee + fresh * max(uncached, 0) + output * used.output_tokens + cached, 12)

    return price
