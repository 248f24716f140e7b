"""Model names and options, and the model that they stand for."""

from typing import Annotated, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from skillratchet.core.errors import UserError
from skillratchet.core.protocols import Model
from skillratchet.core.text import did_you_mean

KEY_VARIABLES = {
    "openai": ("OPENAI_API_KEY",),
    "anthropic": ("ANTHROPIC_API_KEY",),
    "gemini": ("GEMINI_API_KEY", "GOOGLE_API_KEY"),
}
SDKS = {"openai": "openai", "anthropic": "anthropic", "gemini": "google.genai"}
PROVIDERS = (*KEY_VARIABLES, "local")
Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ModelOptions(BaseModel):
    """One entry of `models`. `price` is dollars for a million input and output tokens."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str | None = None
    url: str | None = None
    key_env: str | None = None
    price: tuple[Dollars, Dollars] | None = None
    max_tokens: int | None = Field(None, gt=0)
    temperature: float | None = Field(None, ge=0, le=2)
    context: int | None = Field(None, ge=256)
    device: str | None = None


class Endpoint(NamedTuple):
    """A hosted model. `url` is None for its provider's own."""

    provider: str
    model: str
    url: str | None
    key: str
    options: ModelOptions


def build_model(name: str, options: ModelOptions, seconds: float, otherwise: str) -> Model:
    """From "provider:model", or "provider:model@URL" for another server with that API."""
    full, at, url = (options.model or name).partition("@http")
    provider, _, model = full.partition(":")
    provider = "gemini" if provider == "google" else provider
    if provider not in PROVIDERS or not model:
        raise UserError(
            f"{full!r} is not a model.{did_you_mean(provider, PROVIDERS)} "
            "Write PROVIDER:MODEL, where the provider is one of "
            f"{', '.join(PROVIDERS)}; for Ollama or vLLM, openai:MODEL@http://localhost:PORT/v1."
            + f" Or use {otherwise}."
            * bool(otherwise)
        )
    if provider == "local":
        from skillratchet.models.local import LocalModel

        return LocalModel(model, options)
    from skillratchet.models.hosted import HostedModel

    options = options.model_copy(update={"url": f"http{url}"}) if at else options
    return HostedModel(provider, model, options, seconds)
