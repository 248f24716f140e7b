"""The real GEPA, on the agent and the teacher that `sr.learn` gets."""

import random
from typing import NamedTuple

import gepa
from gepa.core.adapter import EvaluationBatch

import skillratchet as sr
from skillratchet.skills.edits import EditRefused, apply, place


class Setting(NamedTuple):
    validation: int  # tasks; the rest are for training
    edits_a_step: int = 1
    selection: str = "pareto"
    minibatch: int = 3


class Adapter:
    """`roll(tasks, text)` runs the agent and returns an `sr.Case` for each task."""

    propose_new_texts = None

    def __init__(self, roll):
        self.roll = roll

    def evaluate(self, batch, candidate, capture_traces=False):
        cases = self.roll(batch, candidate["skill"])
        outputs, scores = [case.output for case in cases], [case.score for case in cases]
        return EvaluationBatch(outputs, scores, cases if capture_traces else None)

    def make_reflective_dataset(self, candidate, batch, components):
        return {"skill": [{"case": case} for case in batch.trajectories]}


class ReflectingAdapter(Adapter):
    """Gives GEPA's own reflection prompt the fields that its default adapter does."""

    def make_reflective_dataset(self, candidate, batch, components):
        def record(case):
            verdict = "correct" if case.score == 1 else "incorrect"
            feedback = f"The response is {verdict}. The correct answer is '{case.task.answer}'."
            return {
                "Inputs": case.task.input,
                "Generated Outputs": case.output,
                "Feedback": feedback,
            }

        return {"skill": list(map(record, batch.trajectories))}


class Strict:
    """GEPA logs a failed step and goes on, which would hand us the race."""

    def log(self, message):
        if "Traceback" in message:
            raise SystemExit(message)


def with_edit(skill, edit):
    if edit.target is None:  # without parsing, whose time would count against GEPA
        known = edit.text in skill.text
        return skill if known else sr.Skill(f"{skill.text.rstrip()}\n\n{edit.text}\n")
    try:
        return apply(skill, [place(skill, edit)])
    except EditRefused:
        return skill


def optimize(tasks, start, roll, calls, setting, seed, propose=None, reflect=None):
    """GEPA's result. Its teacher's calls are free, and its last step may pass the budget.

    `propose(skill, cases)` gives edits. Without it, GEPA rewrites the skill through `reflect`.
    """

    def edited(candidate, seen, components):
        skill = sr.Skill(candidate["skill"])
        failures = [each["case"] for each in seen["skill"] if each["case"].score < 1]
        for edit in propose(skill, failures[: setting.edits_a_step]):
            skill = with_edit(skill, edit)
        return {"skill": skill.text}

    shuffled = random.Random(seed).sample(tasks, len(tasks))
    return gepa.optimize(
        seed_candidate={"skill": start},
        trainset=shuffled[setting.validation :],
        valset=shuffled[: setting.validation],
        adapter=Adapter(roll) if propose else ReflectingAdapter(roll),
        custom_candidate_proposer=edited if propose else None,
        reflection_lm=reflect,
        candidate_selection_strategy=setting.selection,
        reflection_minibatch_size=setting.minibatch,
        max_metric_calls=calls,
        track_best_outputs=False,
        logger=Strict(),
        seed=seed,
    )


def best_within(result, calls):
    """What a run with this smaller budget returns: the best of the steps that began within it."""
    found = [n for n, at in enumerate(result.discovery_eval_counts) if at <= calls]
    return result.candidates[max(found, key=result.val_aggregate_scores.__getitem__)]["skill"]
