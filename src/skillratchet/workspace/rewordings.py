"""Recognising a task after its wording was changed.

A wrong match only gives a new task an arbitrary pool. A missed one could put a task that an edit
was written from into validation, so even a weak likeness counts.
"""

import re
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

from skillratchet.core.values import Task

Sketch = list[int]  # checksums of a task's rarest words, rarest first
_SKETCH_WORDS, _LOOKED_UP, _CANDIDATES = 24, 8, 50
_WORD = re.compile(r"[^\W\u2e80-\ud7ff]+|[\u2e80-\ud7ff]")  # in East Asian text, each character
_LIKENESS, _SAME_ID, _CLOSE = 0.25, 0.5, 0.8


def sketches(tasks: Sequence[Task]) -> dict[str, Sketch]:
    words = {task.content: _words(task) for task in tasks}
    counts = Counter(chain.from_iterable(words.values()))
    return {
        content: sorted(sorted(found), key=counts.__getitem__)[:_SKETCH_WORDS]
        for content, found in words.items()
    }


def match_rewordings(
    gone: Mapping[str, Sketch], new: Sequence[Task], by_id: Mapping[str, str], surely: bool
) -> dict[str, str]:
    """Each new content's old one. The likest pairs go first, and ties to the first in `gone`.

    The same id is good evidence, but yields to closer wording: ids may be row numbers. Only close
    wording counts when the match must hold `surely`, or would pull a whole group along.
    """
    if not gone:
        return {}
    words = {task.content: _words(task) for task in new}
    weighty = {task.content for task in new if surely or task.group is not None}
    same_id = {by_id[task.id]: task.content for task in new if task.id in by_id}
    having = defaultdict(list)
    for content in sorted(words):
        for word in words[content]:
            having[word].append(content)
    pairs = []
    for turn, (old, sketch) in enumerate(gone.items()):
        near = {content for word in sketch[:_LOOKED_UP] for content in having[word][:_CANDIDATES]}
        for content in near.union(filter(None, [same_id.get(old)])):
            shared, named = words[content].intersection(sketch), same_id.get(old) == content
            likeness = max(len(shared) / (len(sketch) or 1), _SAME_ID * named)
            if likeness >= (_CLOSE if content in weighty else _LIKENESS):
                rarity = sum(1 / len(having[word]) for word in sorted(shared))
                pairs.append((-likeness, -rarity, not named, turn, content, old))
    matched, taken = {}, set()
    for *_, content, old in sorted(pairs):
        if content not in matched and old not in taken:
            matched[content] = old
            taken.add(old)
    return matched


def _words(task: Task) -> set[int]:
    text = " ".join([task.input, *task.options, *task.media]).casefold()
    return {zlib.crc32(word.encode(errors="replace")) for word in _WORD.findall(text)}
