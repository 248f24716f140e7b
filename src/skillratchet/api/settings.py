"""Every setting, checked once, whether it comes from Python, a flag or skillratchet.toml."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from skillratchet.core.budget import Budget
from skillratchet.core.errors import UserError, reworded
from skillratchet.core.text import did_you_mean
from skillratchet.models.spec import Dollars, ModelOptions

DEFAULT_WORKSPACE = Path(".skillratchet")
Positive = Annotated[int, Field(gt=0)]


class SettingError(UserError):
    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    tasks: Any = None
    agent: Any = None
    node_agent: Any = None
    params: dict[str, str | int | float] = {}
    skill: Any = ""
    teacher: Any = None
    scorer: Any = None
    rubric: str | None = None
    columns: dict[str, str | list[str]] = {}
    template: str | None = None
    options: Literal["answers", "none"] | Annotated[list[str], Field(min_length=2)] | None = None
    tools: list[str | Callable[..., Any]] = []
    max_steps: Positive = 10
    models: dict[str, ModelOptions] = {}
    agent_version: str | int | float = ""
    agent_usd: Dollars | None = None
    sandbox: Annotated[str, Field(pattern=r"\S")] | None = None
    sandbox_read: list[Path] = []
    sandbox_env: list[Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]] = []
    videos: Path | None = None
    video_index: Path | None = None
    video_skills: Literal["agent", "type", "off"] = "type"
    vision: str | None = None
    budget: Budget = Budget()
    workspace: Path = DEFAULT_WORKSPACE
    concurrency: int = Field(32, gt=0, le=4096)
    cluster: str | None = None
    timeout: float = Field(600, gt=0, allow_inf_nan=False)
    seed: int = Field(0, ge=0)
    test_ratio: float | None = Field(None, ge=0, lt=1)
    val_ratio: float | None = Field(None, gt=0, lt=1)
    val_wrong_min: int = Field(20, ge=0)
    max_skill_tokens: Positive | None = None
    margin: float = Field(0.05, gt=0, le=0.5)
    keep_going: bool = False
    quiet: bool = False
    folder: Path = Path()  # where commands run, and python: names are looked up

    @field_validator("budget", mode="before")
    @classmethod
    def _no_budget(cls, value: Any) -> Any:
        return Budget() if value is None else value

    @field_validator("cluster")
    @classmethod
    def _no_cluster(cls, value: str | None) -> str | None:
        return None if value == "none" else value

    def own[T](self, name: str, otherwise: T) -> T:
        """The setting if the user gave it, and else a default that suits the caller better."""
        return getattr(self, name) if name in self.model_fields_set else otherwise


def check_settings(given: Mapping[str, Any]) -> Settings:
    try:
        return Settings(**given)
    except ValidationError as error:
        problem = error.errors()[0]
    path = [str(part) for part in problem["loc"]]
    if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        known = [*Settings.model_fields, *ModelOptions.model_fields, *vars(Budget())]
        hint = did_you_mean(path[-1], known)
        if path[-1] in known:
            table = "budget" if path[-1] in vars(Budget()) else "models.NAME"
            top = path[-1] in Settings.model_fields
            hint = " It belongs above the first [table]." if top else f" It belongs in [{table}]."
        raise SettingError(path[-1], f"There is no setting {'.'.join(path)}.{hint}")
    if path[0] == "options":
        raise SettingError("options", 'options is "answers", "none" or a list of two or more.')
    path = [part for part in path if not part.isdecimal() and part != "str"]
    message = reworded(problem["msg"])
    found = "" if problem["type"] == "value_error" else f", not {problem['input']!r}."
    raise SettingError(path[-1], f"{'.'.join(path)}: {message}{found}")


_OF_ONE_PLACE = "tasks", "skill", "workspace", "folder", "quiet", "videos", "video_index", "cluster"
PORTABLE = [name for name in Settings.model_fields if name not in _OF_ONE_PLACE]


def portable(settings: Settings) -> dict[str, Any]:
    """What was set, but for functions and objects, which only Python can give."""
    named = [
        n
        for n in ("agent", "node_agent", "teacher", "scorer")
        if isinstance(getattr(settings, n), str)
    ]
    named += ["tools"] * all(isinstance(tool, str) for tool in settings.tools)
    kept = {*PORTABLE} - {"agent", "node_agent", "teacher", "scorer", "tools"} | {*named}
    return settings.model_dump(mode="json", include=kept, exclude_unset=True, exclude_none=True)
