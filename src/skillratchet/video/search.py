"""Finding passages of a tree, by their words and by their meaning."""

import sqlite3
import threading
from collections import defaultdict
from typing import Literal

import numpy as np

from skillratchet.models.local_vision import sense
from skillratchet.video.library import Entry
from skillratchet.video.tree import Passage, Tree
from skillratchet.video.words import words_of

By = Literal["both", "words", "meaning"]
_RANKED, _DAMPING, _LEAST_LIKE, _MOST_WORDS = 30, 5, 0.15, 60


class Finder:
    def __init__(self, entry: Entry, tree: Tree) -> None:
        self.entry, self.tree, self._lock = entry, tree, threading.Lock()
        self._vectors = entry.vectors(tree) if tree.embedder else None
        self._db = sqlite3.connect(":memory:", check_same_thread=False)
        self._db.execute(
            "CREATE VIRTUAL TABLE passages USING fts5(text, tokenize='porter unicode61')"
        )
        texts = enumerate(" ".join(words_of(each.text)) for each in tree.passages)
        self._db.executemany("INSERT INTO passages (rowid, text) VALUES (?, ?)", texts)

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def search(self, query: str, by: By = "both", most: int = 5) -> list[Passage]:
        """The best first. Two rankings are joined by their reciprocal ranks."""
        has_meaning = self._vectors is not None and by != "words"
        rankings = [self._by_meaning(query)] if has_meaning else []
        rankings += [self._by_words(query)] if by != "meaning" or not has_meaning else []
        scores = defaultdict[int, float](float)
        for ranking in rankings:
            for rank, number in enumerate(ranking):
                scores[number] += 1 / (_DAMPING + rank)
        return [
            self.tree.passages[number] for number in sorted(scores, key=lambda n: -scores[n])[:most]
        ]

    def _by_words(self, query: str) -> list[int]:
        if not (words := words_of(query)[:_MOST_WORDS]):
            return []
        asked = " OR ".join(f'"{word}"' for word in words), _RANKED
        with self._lock:
            line = "SELECT rowid FROM passages WHERE passages MATCH ? ORDER BY rank, rowid LIMIT ?"
            return [number for (number,) in self._db.execute(line, asked)]

    def _by_meaning(self, query: str) -> list[int]:
        likeness = self._vectors @ sense("Embedder", self.tree.embedder).embed([query])[0]
        best = np.argsort(-likeness, kind="stable")[:_RANKED].tolist()
        return [number for number in best if likeness[number] >= _LEAST_LIKE]
