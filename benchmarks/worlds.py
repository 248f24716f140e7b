"""Simulated agents and teachers whose true accuracy is known.

A task fails for one of a few recurring causes, or because it is hard. An edit written from a
failure may reach part of that cause, memorise the task or do nothing, and it may harm other tasks.
"""

import re
import zlib
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations

import numpy as np

import skillratchet as sr

UNSEEN = 3000  # tasks that only `true_gain` runs
_NUMBERED = re.compile(r"note (\d+)")


@dataclass(frozen=True)
class Shape:
    tasks: int = 400
    causes: int = 12
    caused: float = 0.4  # the share of tasks that advice can mend
    named: float = 0.7  # how often a diagnosis names the true cause
    names: int | None = None  # of causes that the teacher uses; by default one for each
    mends: float = 0.5
    harms: float = 0.25
    noise: float = 1.0  # in log-odds; at 1, about a fifth of reruns disagree
    repeatable: bool = False  # reruns agree, and any change to the skill draws the noise anew
    graded: bool = False
    huge_group: float = 0.0  # the share of tasks that come from one source
    parts: int = 1  # different edits that a cause needs before any of them works
    clashes: float = 0.0  # the share of pairs of edits that harm when together
    misleading: int = 0  # causes that a block of the starting skill brings about


@dataclass(frozen=True)
class Note:
    """One block of a skill. Of several `lift`s on a task only the largest counts."""

    lift: np.ndarray
    shift: np.ndarray
    part: int = 0


class BaseWorld:
    start, graded = "Answer the case.", False

    def __init__(self, seed, tasks):
        self.seed, self.rng, self.size = seed, np.random.default_rng(seed), tasks + UNSEEN
        self._pool, self._unseen = slice(tasks), slice(tasks, None)

    def true_gain(self, skill):
        """In points, on tasks that no learner has seen."""
        after, before = (self.chances(text, self._unseen) for text in (skill, self.start))
        return float(100 * np.mean(after - before))

    def dice_for(self, skill):
        return np.random.default_rng([self.seed, zlib.crc32(repr(numbers(skill)).encode())])


def numbers(skill):
    return sorted(set(map(int, _NUMBERED.findall(skill))))


class World(BaseWorld):
    def __init__(self, shape, seed):
        super().__init__(seed, shape.tasks)
        rng, size, self.shape, self.graded = self.rng, self.size, shape, shape.graded
        group = np.arange(size) // 2
        group[: int(shape.huge_group * shape.tasks)] = 0
        common = 1 / np.arange(1, shape.causes + 1) ** 0.9
        self._cause = rng.choice(shape.causes, size, p=common / common.sum())
        self._cause[rng.random(size) > shape.caused] = -1
        self._topic = rng.integers(10, size=size)
        self._odds = 2 + rng.normal(0, 1.2, size)[group] + rng.normal(0, 2.2, size)
        self._odds -= 5 * (self._cause >= shape.misleading)
        named = (self._cause >= 0) & (rng.random(size) < shape.named)
        self._name = np.where(named, self._cause, rng.integers(shape.causes, size=size))
        self._clash = rng.random((512, 512)) < shape.clashes if shape.clashes else None
        self._notes, self._luck = [], np.random.default_rng([seed, 1])
        if shape.misleading:
            bad = [-5.0 * (self._cause == cause) for cause in range(shape.misleading)]
            good = [2.0 * (self._topic == topic) for topic in range(4)]
            blocks = [self._write(np.zeros(size), shift) for shift in bad + good]
            self.start = "\n\n".join([self.start, *blocks])
        self.tasks = [
            {"id": f"t{n}", "group": f"g{group[n]}", "input": f"Case {n}", "answer": "right"}
            for n in range(shape.tasks)
        ]
        self._on_pool = lru_cache(64)(self._on_pool)

    def answer(self, task_id, skill):
        chances, luck = self._on_pool(skill)
        task = int(task_id[1:])
        if self.graded:
            return str(self._luck.binomial(8, chances[task]) / 8)
        roll = self._luck.random() if luck is None else luck[task]
        return "right" if roll < chances[task] else "wrong"

    def diagnose(self, cases):
        names = self.shape.names or self.shape.causes
        return [f"cause {self._name[int(case.task.id[1:])] % names}" for case in cases]

    def propose(self, skill, cases):
        return [self._edit(int(case.task.id[1:]), numbers(skill.text)) for case in cases[:4]]

    def chances(self, skill, which):
        shape, present = self.shape, numbers(skill)
        odds = self._odds[which].copy()
        lifts = np.zeros((shape.parts, len(odds)))
        for note in (self._notes[number] for number in present):
            np.maximum(lifts[note.part], note.lift[which], out=lifts[note.part])
            odds += note.shift[which]
        for one, other in combinations(present if shape.clashes else (), 2):
            if self._clash[one % 512, other % 512]:
                odds -= 3 * (self._topic[which] % 5 == (one + other) % 5)
        return 0.5 + 0.5 * np.tanh((odds + lifts.min(axis=0)) / shape.noise / 2)

    def _on_pool(self, skill):
        luck = self.dice_for(skill).random(self.shape.tasks) if self.shape.repeatable else None
        return self.chances(skill, self._pool), luck

    def _edit(self, task, present):
        shape, rng, cause = self.shape, self.rng, self._cause[task]
        lift, shift = np.zeros(self.size), np.full(self.size, -0.015)
        apt = cause >= 0 and rng.random() < shape.mends
        if apt and cause >= shape.misleading:
            reached = rng.random(self.size) < rng.uniform(0.6, 1)
            reached[task] = True
            lift += rng.uniform(3.5, 5.5) * (reached & (self._cause == cause))
        elif rng.random() < 0.3:
            lift[task] = 8
        if rng.random() < shape.harms:
            shift -= rng.uniform(1, 5) * (self._topic == rng.integers(10))
        text = self._write(lift, shift)
        if apt and cause < shape.misleading and cause in present:
            target = cause
        elif shape.misleading and present and not apt and rng.random() < 0.5:
            target = rng.choice(present)
        else:
            return sr.Edit.add(text)
        old = f"Heed note {target}."
        return sr.Edit.replace(old, text) if rng.random() < 0.5 else sr.Edit.delete(old)

    def _write(self, lift, shift):
        part = int(self.rng.integers(self.shape.parts))
        self._notes.append(Note(lift.astype(np.float32), shift.astype(np.float32), part))
        return f"Heed note {len(self._notes) - 1}."


class Classifier(BaseWorld):
    """A weak, repeatable model that learns from examples. Each example also pulls unlike tasks to
    its label, so examples work only in balance. `habits` are its leanings to the first labels.
    """

    LABELS = 8

    def __init__(self, seed, habits, tasks=400):
        super().__init__(seed, tasks)
        self._label = np.arange(self.size) % self.LABELS
        centres = self.rng.normal(size=(self.LABELS, 24))
        self._place = centres[self._label] + 1.7 * self.rng.normal(size=(self.size, 24))
        self._place /= np.linalg.norm(self._place, axis=1, keepdims=True)
        self._hunch = 1.8 * self._place @ centres.T / 24**0.5 + self.rng.normal(
            0, 0.35, (self.size, self.LABELS)
        )
        self._hunch += np.pad(habits, (0, self.LABELS - len(habits)))
        self.tasks = [
            {"id": f"t{n}", "input": f"Case {n}", "answer": f"label {self._label[n]}"}
            for n in range(tasks)
        ]
        self._said = lru_cache(64)(lambda skill: self._choices(skill, self._pool))

    def answer(self, task_id, skill):
        return f"label {self._said(skill)[int(task_id[1:])]}"

    def diagnose(self, cases):
        return [f"misses {case.task.answer}" for case in cases]

    def propose(self, skill, cases):
        return [sr.Edit.add(f"Heed note {case.task.id[1:]}.") for case in cases[:4]]

    def chances(self, skill, which):
        return 1.0 * (self._choices(skill, which) == self._label[which])

    def _choices(self, skill, which):
        shown = numbers(skill)
        likeness = np.exp(3 * self._place[which] @ self._place[shown].T)
        pull = np.log1p(likeness @ np.eye(self.LABELS)[self._label[shown]])
        leaning = self._hunch[which] / (1 + 0.08 * len(shown)) + pull
        dice = self.dice_for(skill)
        leaning += dice.normal(0, 0.15, self.LABELS) + dice.normal(0, 0.25, leaning.shape)
        return leaning.argmax(axis=1)


SHAPES = {
    "plain": Shape(),
    "repeatable": Shape(noise=0.4, repeatable=True),
    "60-tasks": Shape(tasks=60),
    "150-tasks": Shape(tasks=150),
    "6000-tasks": Shape(tasks=6000),
    "graded": Shape(graded=True),
    "few-causes": Shape(causes=3),
    "huge-group": Shape(huge_group=0.5),
    "random-diagnoses": Shape(named=0),
    "one-diagnosis": Shape(names=1),
    "only-together": Shape(causes=4, parts=2, mends=0.8),
    "clashing": Shape(clashes=0.15),
    "replace-delete": Shape(misleading=4),
}
HABITS = {"examples-one-habit": [2.5], "examples-three-habits": [1.0, 0.7, 0.4]}
NAMES = [*SHAPES, *HABITS]


def make(name, seed):
    return Classifier(seed, HABITS[name]) if name in HABITS else World(SHAPES[name], seed)
