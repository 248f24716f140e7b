"""Audits of blocks that act together."""

import json
import random

import pytest
import toy

import skillratchet as sr

FILLER = [f"Filler {n}." for n in range(8)]


def audit(agent, blocks, tasks, **settings):
    result = sr.audit(tasks, agent, skill="\n\n".join([*blocks, *FILLER]), test_ratio=0, **settings)
    return result, result.blocks[: len(blocks)]


@pytest.mark.parametrize("seed", range(3))
def test_a_rule_is_not_blamed_for_what_it_does_without_its_exception(seed):
    rng = random.Random(seed)

    async def agent(task, skill):
        refuses, but = "Refuse." in skill.text, "Except early." in skill.text
        right = {"late": refuses, "early": but or not refuses, "easy": True}[toy.topic(task.input)]
        return "right" if rng.random() < (0.95 if right else 0.05) else "wrong"

    tasks = toy.make_tasks(1000, ["late"] + ["early"] * 10 + ["easy"] * 9)
    result, (rule, _) = audit(agent, ["Refuse.", "Except early."], tasks, seed=seed)
    assert result.method == "factorial"
    assert rule.low <= 0.045 <= rule.high


def test_a_deterministic_agent_with_a_procedure_gets_leave_one_out():
    steps = [f"Step {n}." for n in range(4)]

    async def agent(task, skill):
        return "right" if "easy" in task.input or all(s in skill.text for s in steps) else "wrong"

    result, blocks = audit(agent, steps, toy.make_tasks(1000), budget=sr.Budget(calls=2500))
    assert result.method == "leave-one-out"
    assert all(block.low <= 0.6 <= block.high for block in blocks)


def test_of_two_blocks_that_contradict_each_other_one_stays():
    async def agent(task, skill):
        rules = sum(rule in skill.text for rule in ("Use euros.", "Use dollars."))
        return "right" if "easy" in task.input or rules == 1 else "wrong"

    result, blocks = audit(agent, ["Use euros.", "Use dollars."], toy.make_tasks(200), prune=True)
    assert [block.verdict for block in blocks] == ["harmful"] * 2
    assert (result.pruned.verdict, result.pruned.candidate.text.count("Use")) == ("proven", 1)


def test_a_format_without_which_the_agent_crashes_is_measured_and_an_outage_is_not():
    calls, breaks_at = [], [10**9]

    async def agent(task, skill):
        calls.append(task)
        sound = "Reply in JSON." in skill.text and len(calls) < breaks_at[0]
        return json.loads('"right"' if sound else "right")

    _, (block,) = audit(agent, ["Reply in JSON."], toy.make_tasks(200))
    assert (block.verdict, block.delta) == ("helpful", 1)
    breaks_at[0] = len(calls) + 300
    with pytest.raises(sr.UserError, match="Stopped early"):
        audit(agent, ["Reply in JSON."], toy.make_tasks(200), again=True)


def test_no_look_is_spent_on_a_hopeless_margin_and_a_wider_one_measures_nothing_again():
    first, _ = audit(toy.agent, [toy.rule("alpha")], toy.make_tasks(150), prune=True)
    assert (first.pruned.evidence, "takes 73" in first.pruned.reason) == (None, True)
    second, _ = audit(toy.agent, [toy.rule("alpha")], toy.make_tasks(150), prune=True, margin=0.1)
    assert second.pruned.verdict == "proven"
    assert second.spend.calls < first.spend.calls / 2
