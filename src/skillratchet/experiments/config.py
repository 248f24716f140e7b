"""An experiment's three kinds of file: its config, its hypotheses and its fixtures."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from skillratchet.core.errors import UserError, reworded
from skillratchet.core.text import did_you_mean
from skillratchet.core.toml import read_toml

Role = Literal["positive", "unrelated", "stale"]
Text = Annotated[str, Field(pattern=r"\S")]
Share = Annotated[float, Field(ge=0, le=1, strict=True)]
CONFIG, HYPOTHESES, FIXTURE = "experiment.toml", "hypotheses.toml", "fixture.toml"
CALIBRATION_REPEATS, MOST_PAIRS = 2, 20_000
SETTINGS = (
    *("budget", "concurrency", "max_steps", "timeout", "models", "columns"),
    *("sandbox", "sandbox_read", "sandbox_env"),
)


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Target(_Table):
    """`usd` is the most that one call costs."""

    family: Annotated[str, Field(pattern=r"^[\w.-]+$")]
    agent: str
    usd: Annotated[float, Field(ge=0, allow_inf_nan=False)] | None = None

    @model_validator(mode="after")
    def _names_its_model(self) -> Self:
        program, _, rest = self.agent.partition(":")
        if program not in ("claude", "codex", "command") or not rest.strip():
            raise ValueError("agent must be claude:MODEL, codex:MODEL or command:COMMAND")
        if program == "command" and self.usd is None:
            raise ValueError("a command needs usd, the most that one call costs; 0 if it is free")
        return self


class Config(_Table):
    """`settings` has the keys that mean what they do in skillratchet.toml."""

    design: Literal["ab", "transfer"]
    repeats: Annotated[int, Field(gt=0, strict=True)]
    targets: Annotated[list[Target], Field(min_length=1)]
    seed: int = 0
    control_passes: Share = 0.2  # only `plan` uses it
    judge: Text | None = None
    tasks: Text | None = None
    skill: Text | None = None
    control: Text | None = None
    settings: dict[str, Any] = {}

    @model_validator(mode="after")
    def _fits_its_design(self) -> Self:
        if len({each.family for each in self.targets}) < len(self.targets):
            raise ValueError("a family has one target, and two targets name the same")
        if self.design == "ab" and not (self.tasks and self.skill):
            raise ValueError("the design ab needs tasks and skill")
        unused = ("judge",) if self.design == "ab" else ("tasks", "skill", "control")
        if given := [name for name in unused if getattr(self, name)]:
            raise ValueError(f"the design {self.design} takes no {given[0]}")
        return self


class Gain(_Table):
    """`min_pairs` is for each family, and `max_p` one-sided."""

    min_gain: Share
    min_pairs: Annotated[int, Field(gt=0)] = 1
    max_p: Annotated[float, Field(gt=0, le=0.5)] | None = None


class Helps(Gain):
    max_p: Annotated[float, Field(gt=0, le=0.5)] | None = 0.025


class Guard(_Table):
    """`margin` is the share of pairs by which the treatment may be behind."""

    margin: Share = 0.0


class Hypotheses(_Table):
    helps: Helps | None = None
    transfer: Gain | None = None
    no_harm: Guard | None = None
    retirement: Guard | None = None

    @property
    def gain(self) -> Gain:
        gain = self.helps or self.transfer
        assert gain
        return gain


class Stage(_Table):
    request: Text
    hidden_test: Text
    regression_test: Text
    paths: Annotated[list[Text], Field(min_length=1)]
    restore: list[Text] | None = None


class FixtureFile(_Table):
    """`leaks` are words that would give the rule away, and so must not be in B's request."""

    role: Role
    a: Stage
    b: Stage
    skill: Text | None = None
    setup: str = ""
    hook: Text | None = None
    leaks: list[Text] = []


def read_config(folder: Path) -> Config:
    if not (path := folder / CONFIG).is_file():
        raise UserError(f"{folder} has no {CONFIG}. `skillratchet experiment new DIR` makes one.")
    given = read_toml(path)[0]
    settings = {name: given.pop(name) for name in SETTINGS if name in given}
    return _checked(Config, path, given | {"settings": settings})


def read_table[M: BaseModel](kind: type[M], path: Path) -> M:
    return _checked(kind, path, read_toml(path)[0])


def _checked[M: BaseModel](kind: type[M], path: Path, given: dict[str, Any]) -> M:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda each: each["type"] != "extra_forbidden")
    where = ".".join(str(part + 1 if isinstance(part, int) else part) for part in problem["loc"])
    message = reworded(problem["msg"])
    if problem["type"] == "extra_forbidden":
        key = str(problem["loc"][-1])
        known = [name for each in _Table.__subclasses__() for name in each.model_fields]
        known += SETTINGS
        moved = " It belongs in another table, or above the first" * (key in known)
        message = f"there is no such key.{moved or did_you_mean(key, known)}".strip(".")
    elif problem["type"] in ("missing", "string_pattern_mismatch"):
        message = "it is missing or empty" if where.split(".")[-1] != "family" else "give one word"
    raise UserError(f"{path}: {where}{': ' * bool(where)}{message}{'.' * (message[-1] != '?')}")
