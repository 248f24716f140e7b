"""Blocks that say nearly the same."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

_WORD = re.compile(r"[^\W\d_]+")
_EXACT = re.compile(r"`[^`]+`|\S*[/_]\S*\w|\d[\d.]*\d|(?<!^)\d")
_FILLER = {*"a an the to of is are be it this that you your always please must should and".split()}  # noqa: SIM905
_FEWEST_WORDS, _ALIKE, _MOST_COMPARED = 4, 0.7, 50


def near_duplicates(texts: Sequence[str]) -> Iterator[tuple[int, int, float]]:
    """Each later text with its closest earlier one, and the share of words that they have.

    Two that name different code, paths or numbers are parallel, and no duplicates.
    """
    words = [{w.removesuffix("s") for w in {*_WORD.findall(t.casefold())} - _FILLER} for t in texts]
    exact = [{each.strip("`") for each in _EXACT.findall(text.lstrip())} for text in texts]
    counts = Counter(word for each in words for word in each)
    holders = defaultdict[str, list[int]](list)
    for later, own in enumerate(words):
        if len(own) < _FEWEST_WORDS:
            continue
        # Two texts that are alike must share one of their rarest words.
        rarest = sorted(own, key=lambda word: (counts[word], word))
        rarest = rarest[: int((1 - _ALIKE) * len(own)) + 1]
        shares = [
            (len(own & words[earlier]) / len(own | words[earlier]), -earlier)
            for earlier in {each for word in rarest for each in holders[word][-_MOST_COMPARED:]}
            if exact[later] <= exact[earlier] or exact[earlier] <= exact[later]
        ]
        if shares and (best := max(shares))[0] >= _ALIKE:
            yield later, -best[1], best[0]
        for word in rarest:
            holders[word].append(later)
