"""Reading which option an output picks."""

import re
from collections.abc import Sequence
from string import ascii_lowercase

from skillratchet.core.text import without_thinking
from skillratchet.tasks.answers import normalise, stated_answer, whole_phrase

_OPENING = re.compile(
    r"[\s*$`\"'(\[]*(?:option )?(.{1,200}?)(?:[*$`\"')\],:;!\n]|\.(?!\w)| [-(])", re.I
)
_CAPITAL = re.compile(r"(?<![A-Za-z0-9_'.-])([A-Z])(?![A-Za-z0-9_'+-]|\.\w)")
_ENGLISH_WORD = re.compile(
    r"(?:^|[.!?:\n]\s*)(A) (?!is\b|or\b|and\b|because\b)[a-z]|\b(I) [a-z]|\b[Aa]n? ([A-Z]) [a-z]"
)
_DENIED_BEFORE = re.compile(
    r"(?:\bnot|n't|cannot|\bnever|\bthan|\brules? out)(?: be)?\W+(?:an?\W+|option\W+)?$", re.I
)
_DENIED_AFTER = re.compile(r"\W*is(?:n't| not| incorrect| wrong)\b", re.I)
_NO_AS_A_WORD = re.compile(
    r"\bno (?=\w)(?!(?:it|he|she|they|i|we|you|the|this|that|there|because)\b)"
)  # as in "no idea"


def are_letters(options: Sequence[str]) -> bool:
    """Then a letter in an answer is an option's text, and not its position."""
    return all(len(each) == 1 and each.isalpha() for each in options)


def option_index(text: str, options: Sequence[str]) -> int | None:
    """The option that this text is, as a letter or in full. With no options, any letter is one."""
    text, names = normalise(text), [normalise(option) for option in options]
    letters = ascii_lowercase[: len(options) or None]
    is_letter = len(text) == 1 and text in letters
    if is_letter and not (names and are_letters(names)):
        return letters.index(text)
    if text in names:
        return names.index(text)
    spaced = [name.replace("_", " ") for name in names]
    return spaced.index(words) if (words := text.replace("_", " ")) in spaced else None


def read_choice(output: str, options: Sequence[str]) -> int | None:
    """The one option that the output picks. None if it picks none, or several.

    A stated answer counts first, then a last line, an opening, and at last a lone mention.
    """
    output = without_thinking(output)
    stated = stated_answer(output)
    if (index := option_index(output, options)) is not None:
        return index
    for part in filter(None, [stated, output]):
        whole = option_index(part.rpartition("\n")[2], options)
        opening = _opening(part, options)
        picked = {whole} if whole is not None else opening or _mentions(part, options)
        if picked:
            return picked.pop() if len(picked) == 1 else None
    return None


def _opening(text: str, options: Sequence[str]) -> set[int]:
    """The option that the text opens with, and any that it offers next: "(A) or (B)", a list."""
    match = _OPENING.match(text)
    first = option_index(match[1], options) if match else None
    if match is None or first is None or _DENIED_AFTER.match(text, match.end()):
        return set()
    line, *later = text[match.end(1) :].split("\n")
    rivals = re.split(r"\b(?:or|and)\b|[,/]", line)[1:3]
    rivals += [found[1] for each in later if (found := _OPENING.match(f"{each}\n"))]
    others = {option_index(rival, options) for rival in rivals if rival.strip()}
    return {first, *(index for index in others if index is not None)}


def _mentions(text: str, options: Sequence[str]) -> set[int]:
    folded, named = normalise(text).replace("_", " "), set()
    names = [normalise(option).replace("_", " ") for option in options]
    for index in sorted(range(len(names)), key=lambda index: -len(names[index])):
        if len(names[index]) > 1 or names[index].isdigit():
            phrase = whole_phrase(names[index])
            folded = _NO_AS_A_WORD.sub("", folded) if names[index] == "no" else folded
            if not all(map(_is_denied, phrase.finditer(folded))):
                named.add(index)
            folded = phrase.sub(" ", folded)  # so that "top up" is not found in "top up failed"
    for option in filter(lambda option: len(option) > 1, options):
        text = text.replace(option, " ")  # the C in "vitamin C" is no letter
    words = {match.start(match.lastindex or 0) for match in _ENGLISH_WORD.finditer(text)}
    capitals = [m for m in _CAPITAL.finditer(text) if m.start() not in words and not _is_denied(m)]
    lettered = {i for match in capitals if (i := option_index(match[1], options)) is not None}
    return lettered & named or lettered | named


def _is_denied(mention: re.Match[str]) -> bool:
    before = mention.string[max(mention.start() - 30, 0) : mention.start()]
    return bool(_DENIED_BEFORE.search(before) or _DENIED_AFTER.match(mention.string, mention.end()))
