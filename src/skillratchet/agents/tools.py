"""A user's Python function as a model's tool."""

import inspect
import json
from collections.abc import Callable
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, validate_call

from skillratchet.core.calling import call_user
from skillratchet.core.chat import Tool
from skillratchet.core.errors import Stopped, TimeLimitError, UserError
from skillratchet.core.faults import as_fault, describe
from skillratchet.core.identity import name_of, source_digest
from skillratchet.core.text import as_text


class PythonTool:
    def __init__(self, function: Callable[..., Any], seconds: float) -> None:
        name = name_of(function)
        try:
            schema = TypeAdapter[Any](function).json_schema()  # type: ignore[arg-type]
            self._checked = validate_call(function)
        except (PydanticUserError, TypeError, NameError) as error:
            raise UserError(f"The tool {name} needs parameters of JSON types.") from error
        if schema.get("type") != "object" or not name.isidentifier():
            raise UserError(f"The tool {name} must be a named function with named parameters.")
        self._seconds, self.identity = seconds, source_digest(function)
        self.tool = Tool(name, inspect.getdoc(function) or "", schema)

    async def call(self, arguments: str) -> str:
        """The result, or the error as text, so that the model can try another way."""
        try:
            given = json.loads(arguments or "{}")
            return as_text(await call_user(lambda: self._checked(**given), seconds=self._seconds))
        except Exception as error:
            if isinstance(error, Stopped | TimeLimitError) or as_fault(error):
                raise
            return f"Error: {describe(error)}"
