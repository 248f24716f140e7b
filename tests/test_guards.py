"""Pinned tasks and categories."""

import random

import pytest
import toy

import skillratchet as sr
from skillratchet.report.verdicts import learn_lines

PIN = {"id": "pin", "input": "delicate question", "answer": "right", "pinned": True}


def delicate(slips=0.0, seed=0):
    rng = random.Random(seed)

    async def agent(task, skill):
        if rng.random() < slips:
            return "slip"
        if toy.topic(task.input) == "delicate":
            return "wrong" if toy.rule("gamma") in skill.text else "right"
        return toy.solve(task.input, skill.text)

    return agent


@pytest.mark.parametrize("slips", [0, 0.05])
def test_the_search_drops_the_edit_that_breaks_a_pinned_task(slips):
    result = toy.learn([*toy.make_tasks(150), PIN], delicate(slips))
    assert (result.verdict, "pin" in toy.pool_ids("diagnosis")) == ("proven", True)
    assert set(result.candidate.text.split("\n\n")) == {toy.START, "Know alpha.", "Know beta."}


def test_a_candidate_that_breaks_a_pinned_task_is_not_promoted_and_costs_no_look():
    result = toy.learn([*toy.make_tasks(150), PIN], delicate(), candidate="Know gamma.")
    assert (result.verdict, result.broken_pins, sr.log().current) == ("unproven", ["pin"], "v1")
    assert "1 pinned task (pin)" in result.reason
    assert not toy.records("look")


def test_a_task_that_is_pinned_after_it_was_held_out_still_guards():
    tasks = toy.make_tasks(150, ["alpha", "gamma", "gamma", "delicate"])
    toy.learn(tasks, delicate(), candidate="Know nothing.")
    pin = min(name for name in toy.pool_ids("validation") if int(name[1:]) % 4 == 3)
    tasks[int(pin[1:])]["pinned"] = True
    assert toy.learn(tasks, delicate(), candidate="Know gamma.").broken_pins == [pin]


def test_pinning_a_task_makes_a_new_run():
    tasks = [*toy.make_tasks(150), PIN | {"pinned": False}]
    assert toy.learn(tasks, delicate(), candidate="Know gamma.").verdict == "proven"
    sr.apply("v1", to="SKILL.md")
    result = toy.learn([*tasks[:-1], PIN], delicate(), candidate="Know gamma.")
    assert (result.reused, result.broken_pins) == (False, ["pin"])


def test_slips_and_pins_that_failed_before_block_no_candidate():
    tasks = [task | {"pinned": n < 10} for n, task in enumerate(toy.make_tasks(150))]
    results = [
        toy.learn(tasks, delicate(0.1, seed), candidate="Know alpha.", workspace=str(seed))
        for seed in range(10)
    ]
    assert not any(result.broken_pins for result in results)


def test_a_category_that_falls_inside_a_gain_is_reported():
    topics = ["gamma"] * 5 + ["delicate", "easy"]
    tasks = [task | {"category": toy.topic(task["input"])} for task in toy.make_tasks(140, topics)]
    result = toy.learn(tasks, delicate(), candidate="Know gamma.")
    (fallen,) = result.evidence.regressions
    assert (result.verdict, fallen.category, fallen.delta, fallen.tasks) == (
        "proven",
        "delicate",
        -1,
        8,
    )
    assert "The category 'delicate' fell: -100.0" in str(list(learn_lines(result)))


def test_a_pin_that_now_mostly_fails_is_caught_and_a_flaky_one_blocks_nothing():
    def broken(seed, before, after):
        rng = random.Random(seed)

        async def agent(task, skill):
            if task.id == "pin":
                return "right" if rng.random() < (after if "Know" in skill.text else before) else ""
            return toy.solve(task.input, skill.text)

        settings = {"candidate": "Know gamma.", "workspace": f"{seed} {before}"}
        return bool(toy.learn([*toy.make_tasks(30), PIN], agent, **settings).broken_pins)

    assert sum(broken(seed, 1, 0.3) for seed in range(20)) >= 18
    assert sum(broken(seed, 0.7, 0.7) for seed in range(20)) <= 1


def test_pins_are_named_when_they_are_why_nothing_is_kept():
    assert "broke a pinned" in toy.learn([*toy.make_tasks(60, ["gamma"]), PIN], delicate()).reason
    pinned = [task | {"pinned": True} for task in toy.make_tasks(200)]
    with pytest.raises(sr.UserError, match="200 pinned tasks"):
        toy.learn(pinned, budget=sr.Budget(calls=300), workspace="other")
