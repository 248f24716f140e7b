"""The words of a text that carry its meaning."""

import re

_COMMON = re.compile(
    "a|an|the|of|to|in|on|at|by|for|with|from|as|and|or|but|is|are|was|were|be|been|it|its|this|that|"
    "there|they|we|you|he|she|i|what|which|who|when|where|why|how|do|does|did|has|have|had|can|will|"
    "s|t|video|image|picture|following|according"
)


def words_of(text: str) -> list[str]:
    return [word for word in re.findall(r"[^\W_]+", text.casefold()) if not _COMMON.fullmatch(word)]


def stems_of(text: str) -> set[str]:
    return {word.removesuffix("s")[:6] for word in words_of(text)}
