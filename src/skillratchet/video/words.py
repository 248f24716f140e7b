"""The words of a text that carry its meaning."""

import re

_UNSPACED = re.compile("[\u0e00-\u0eff\u3040-\u9fff]")
_COMMON = re.compile(
    "a|an|the|of|to|in|on|at|by|for|with|from|as|and|or|but|is|are|was|were|be|been|it|its|this|that|"
    "there|they|we|you|he|she|i|what|which|who|when|where|why|how|do|does|did|has|have|had|can|will|"
    "s|t|video|image|picture|following|according"
)


def words_of(text: str) -> list[str]:
    """In scripts that have no spaces, each character is one."""
    words = re.findall(r"[^\W_]+", _UNSPACED.sub(r" \g<0> ", text.casefold()))
    return [word for word in words if not _COMMON.fullmatch(word)]


def stems_of(text: str) -> set[str]:
    return {word.removesuffix("s")[:6] for word in words_of(text)}
