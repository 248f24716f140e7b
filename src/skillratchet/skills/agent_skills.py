"""The Agent Skills format: a folder whose SKILL.md opens with a name and a description."""

import re
from typing import Annotated, Any

import yaml
from pydantic import BaseModel, Field, StringConstraints, ValidationError

from skillratchet.core.errors import UserError
from skillratchet.skills.blocks import front_matter

MAIN_FILE = "SKILL.md"
_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(-[a-z0-9]+)*")


class _FrontMatter(BaseModel, strict=True):
    """Other keys are let through, since each program has some of its own."""

    name: str
    description: Annotated[str, StringConstraints(pattern=r"\S", max_length=1024)]
    license: str = ""
    compatibility: str = Field("any", min_length=1, max_length=500)
    metadata: dict[str, str] = {}
    allowed_tools: str | list[str] = Field("", alias="allowed-tools")


def with_front_matter(text: str, name: str, description: str) -> str:
    fields = {"name": name, "description": description}
    return f"---\n{yaml.safe_dump(fields, allow_unicode=True, sort_keys=False)}---\n{text}"


def check_skill(text: str, folder: str) -> None:
    """Refuse this text as the SKILL.md of a folder of that name, unless the format allows it."""
    try:
        name = _FrontMatter.model_validate(_fields(text)).name
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"]))
        said = "it is empty" if problem["type"] == "string_pattern_mismatch" else problem["msg"]
        raise UserError(
            f"An Agent Skill needs a valid {where} in its front matter: {said}."
        ) from error
    if not _NAME.fullmatch(name):
        raise UserError(
            f"{name!r} cannot name an Agent Skill. A name has up to 64 lower-case letters and "
            "digits, with single hyphens between them."
        )
    if name != folder:
        raise UserError(f"The skill is named {name}, so its folder must be too, not {folder}.")


def _fields(text: str) -> dict[str, Any]:
    front = front_matter(text)
    try:
        # BaseLoader reads every value as text, as in `version: 1.0`, and builds no objects.
        fields = yaml.load(front[3:-3], yaml.BaseLoader) if front.startswith("---") else None
    except yaml.YAMLError, RecursionError:
        fields = None
    if not isinstance(fields, dict):
        raise UserError("An Agent Skill's front matter is YAML with keys, between lines of ---.")
    return fields
