"""Writing Markdown."""

import re

from skillratchet.core.text import excerpt, printable


def table(rows: list[list[str]]) -> str:
    rows = [rows[0], ["---"] * len(rows[0]), *rows[1:]]
    return "\n".join("| " + " | ".join(c.replace("|", "\\|") for c in row) + " |" for row in rows)


def code(text: str) -> str:
    """In a code span, users' text makes no link, tag or mention."""
    text = printable(excerpt(text, 400))
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    pad = " " * (len(fence) > 1 or text.endswith("\\"))
    return f"{fence}{pad}{text}{pad}{fence}" if text else ""
