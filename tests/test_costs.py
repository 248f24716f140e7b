"""Effects on tokens, turns, time and dollars, and audits by section."""

import random
import re
import time
from pathlib import Path
from statistics import median

import pytest
import toy

import skillratchet as sr

RULES = "- Know alpha.\n- Know beta.\n- Know gamma.\n"


def spender(seed=0):
    """Reading costs 30% more, and the shortcut saves 20%. Neither changes a score."""
    rng = random.Random(seed)

    async def agent(task, skill):
        share = 1 + 0.3 * ("Read" in skill.text) - 0.2 * ("shortcut" in skill.text)
        tokens = round(1000 * share * rng.lognormvariate(-0.02, 0.2))
        answer = toy.solve(task.input, skill.text) if rng.random() < 0.97 else "wrong"
        return sr.Reply(answer, tokens=tokens, turns=3 + ("Read" in skill.text))

    return agent


def test_pruning_drops_what_only_costs_and_keeps_what_saves():
    skill = f"{RULES}- Read everything.\n- Use the shortcut.\n"
    result = sr.audit(toy.make_tasks(600), spender(), skill=skill, prune=True)
    for block, truth in zip(result.blocks, [0, 0, 0, 300, -200], strict=True):
        tokens = block.costs["tokens"]
        assert tokens.low < truth < tokens.high < tokens.low + 150
    assert round(result.blocks[3].costs["turns"].delta, 6) == 1
    pruned = result.pruned
    assert (pruned.verdict, pruned.cheaper) == ("proven", True)
    assert pruned.candidate.text == f"{RULES}- Use the shortcut.\n"
    assert sr.compare("v1", "v2").costs["tokens"].high < 0


@pytest.mark.parametrize(("tasks", "blocks"), [(30, 12), (120, 6)])
def test_the_plan_says_how_wide_the_intervals_will_be(tasks, blocks):
    rng, skill = random.Random(1), "".join(f"- Rule {n}.\n" for n in range(blocks))

    async def agent(task, skill):
        passes = rng.random() < (0.9 if int(task.id[1:]) % 2 else 0.1)
        return sr.Reply("right" * passes, tokens=rng.lognormvariate(7, 0.3))

    given = {"skill": skill, "budget": sr.Budget(400), "keep_going": True}
    notes = " ".join(sr.audit(toy.make_tasks(tasks), agent, **given, dry_run=True).notes)
    found = sr.audit(toy.make_tasks(tasks), agent, **given).blocks
    costs = [block.costs["tokens"] for block in found]
    widths = [50 * (b.high - b.low) for b in found], [50 * (c.high - c.low) / c.base for c in costs]
    for said, each in zip(re.findall(r"±(\d+)", notes), widths, strict=True):
        assert 0.7 < median(each) / int(said) < 1.4


def test_intervals_on_skewed_costs_seldom_miss():
    rng, misses = random.Random(0), 0
    for _ in range(100):
        sizes = [rng.lognormvariate(9, 1) for _ in range(25)]
        for name, trials in {"a": 1, "b": 4}.items():
            rows = [
                f"{task},{trial},1,{size * rng.lognormvariate(0, 0.8):.0f}"
                for task, size in enumerate(sizes)
                for trial in range(trials)
            ]
            Path(f"{name}.csv").write_text("\n".join(["id,trial,score,tokens", *rows]))
        tokens = sr.compare("a.csv", "b.csv").costs["tokens"]
        misses += not tokens.low <= 0 <= tokens.high
    assert misses <= 8


def test_compare_gives_each_cost_that_both_sides_have():
    def write(name, tokens, tasks=20):
        rows = [f"{n};1;{tokens + n};{2 + n % 2};1,5;" for n in range(tasks)]
        Path(name).write_text("\n".join(["ID;Score;Tokens;Num Turns;Seconds;Cost", *rows]))
        return name

    costs = sr.compare(write("a.csv", 100), write("b.csv", 500)).costs
    assert {name: round(each.delta) for name, each in costs.items()} == {
        "tokens": 400,
        "turns": 0,
        "seconds": 0,
    }
    assert "Tokens a rollout: +365.3% (" in toy.cli("compare", "a.csv", "b.csv").stdout
    assert sr.compare(write("a.csv", 100, tasks=4), write("b.csv", 500, tasks=4)).costs == {}


def test_a_model_s_tokens_and_a_function_s_time_are_measured_and_kept(provider):
    provider.script = lambda seen: "right"
    first, again = (sr.run(toy.make_tasks(2), "openai:gpt-5.5").rollouts[0] for _ in range(2))
    assert (first.usage["tokens"], first.usage["turns"], again.usage) == (110, 1, first.usage)

    def slow(task, skill):
        time.sleep(float(skill.text))
        return "right"

    runs = [sr.run(toy.make_tasks(12), slow, skill=seconds) for seconds in ("0.01", "0.5")]
    assert sr.compare(*runs).costs["seconds"].low > 0


def test_a_file_with_too_many_blocks_is_audited_by_section():
    def section(title, *rules):
        filler = [f"Filler {title} {n}." for n in range(15)]
        return "\n".join([f"## {title}\n", *(f"- {each}" for each in [*filler, *rules])]) + "\n\n"

    skill = (
        section("Kept", toy.rule("alpha"), toy.rule("beta"))
        + section("Old")
        + section("Bad", "Fail.")
    )

    def agent(task, skill):
        fails = "Fail." in skill.text and int(task.id[1:]) % 2
        return "wrong" if fails else toy.solve(task.input, skill.text)

    def audit(**more):
        return sr.audit(toy.make_tasks(280), agent, skill=skill, budget=sr.Budget(900), **more)

    notes = " ".join(audit(prune=True, dry_run=True).notes)
    assert ("each of 3 sections" in notes, "its 48 blocks one by one" in notes) == (True, True)
    with pytest.raises(sr.UserError, match="48 blocks, which need"):
        audit(prune=True, by="block")
    result = audit(prune=True)
    assert [(b.section, b.blocks, b.verdict) for b in result.blocks] == [
        ("Kept", 17, "helpful"),
        ("Old", 15, "idle"),
        ("Bad", 16, "harmful"),
    ]
    assert (result.by, result.pruned.verdict) == ("section", "proven")
    assert result.pruned.candidate.text.strip() == skill.partition("## Old")[0].strip()
