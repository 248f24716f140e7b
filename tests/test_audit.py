import random
import zlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
import toy

import skillratchet as sr
from benchmarks import audit as benchmark

FILLER = [f"Mind filler {n}." for n in range(6)]
BLOCKS = [toy.rule("alpha"), *FILLER[:3], "Fail beta.", toy.rule("beta"), *FILLER[3:]]
SKILL = "\n\n".join(BLOCKS) + "\n"


def solve(question, skill_text):
    spoiled = f"Fail {toy.topic(question)}." in skill_text
    return "wrong" if spoiled else toy.solve(question, skill_text)


async def agent(task, skill):
    return solve(task.input, skill.text)


def slipping(seed):
    rng = random.Random(seed)

    async def agent(task, skill):
        return solve(task.input, skill.text) if rng.random() < 0.85 else "slip"

    return agent


def audit(tasks=None, agent=agent, **settings):
    tasks = toy.make_tasks(400) if tasks is None else tasks
    return sr.audit(tasks, agent, **({"skill": SKILL} | settings))


def verdicts(result):
    return {block.text: block.verdict for block in result.blocks}


def share(topic):
    ids = toy.pool_ids("diagnosis")
    return sum(toy.TOPICS[int(name[1:]) % 5] == topic for name in ids) / len(ids)


def test_a_deterministic_agent_gets_leave_one_out_on_the_diagnosis_pool():
    ran = set()

    async def watched(task, skill):
        ran.add((task.id, sum(block not in skill.text for block in BLOCKS)))
        return solve(task.input, skill.text)

    result = audit(agent=watched)
    assert (result.method, {left_out for _, left_out in ran}) == ("leave-one-out", {0, 1})
    assert {task for task, _ in ran} == toy.pool_ids("diagnosis")
    assert verdicts(result) == dict.fromkeys(BLOCKS, "idle") | {
        "Know alpha.": "helpful",
        "Fail beta.": "harmful",
    }
    effects = [share("alpha"), 0, 0, 0, -share("beta"), 0, 0, 0, 0]
    assert [block.delta for block in result.blocks] == pytest.approx(effects)
    assert all(block.low < block.delta < block.high for block in result.blocks)
    assert [(b.file, b.line, b.tokens) for b in result.blocks[:2]] == [
        ("SKILL.md", 1, 3),
        ("SKILL.md", 3, 4),
    ]


def test_a_noisy_agent_gets_the_factorial_and_its_filler_is_not_called():
    result = audit(agent=slipping(7), budget=sr.Budget(calls=3000))
    found = verdicts(result)
    assert (result.method, result.spend.calls <= 3000) == ("factorial", True)
    assert (found["Know alpha."], found["Fail beta."]) == ("helpful", "harmful")
    assert {found[block] for block in FILLER} <= {"idle", "unknown"}


@pytest.mark.parametrize("repeatable", [False, True])
def test_twenty_useless_blocks_are_seldom_called_helpful_or_harmful(repeatable):
    """Each prompt also has a luck of its own, which all the tasks that it meets share."""
    skill, alarms = "\n\n".join(f"Mind filler {n}." for n in range(20)), 0
    for seed in range(12):
        rng = random.Random(seed)

        async def agent(task, skill, seed=seed, rng=rng):
            luck = zlib.crc32(f"{seed}{skill.text}".encode()) % 100 / 500
            fixed = random.Random(f"{seed}{task.id}{skill.text}")
            return "right" if (fixed if repeatable else rng).random() < 0.5 + luck else "wrong"

        result = audit(agent=agent, skill=skill, budget=sr.Budget(900), workspace=str(seed))
        alarms += bool({"helpful", "harmful"} & set(verdicts(result).values()))
    assert alarms <= 2


@pytest.mark.parametrize("needed", [1, 2, 12])
def test_essential_blocks_do_not_hide_the_others(needed):
    formats, noisy = [f"Format {n}." for n in range(needed)], slipping(1)

    async def agent(task, skill):
        return await noisy(task, skill) if all(each in skill.text for each in formats) else ""

    skill = "\n\n".join([*formats, toy.rule("alpha"), *FILLER])
    result = audit(agent=agent, skill=skill, budget=sr.Budget(calls=4000))
    effects = {block.text: block.delta for block in result.blocks}
    assert effects["Know alpha."] == pytest.approx(0.85 * share("alpha"), abs=0.06)
    assert effects["Format 0."] == pytest.approx(0.85 * (share("easy") + share("alpha")), abs=0.08)


def test_it_matches_leave_one_out_on_a_fifth_of_the_rollouts(shared):
    runs = [benchmark.simulated("noisy", False, 200, seed)[0] for seed in range(1000, 1010)]
    truth, one_out, ours, _, _ = np.stack(runs, axis=1)
    assert np.mean((ours - truth) ** 2) < 1.2 * np.mean((one_out - truth) ** 2)


def test_prune_proves_the_shorter_skill_and_reuses_the_audit():
    toy.write_project(toy.make_tasks(400))
    Path("SKILL.md").write_text("# Rules\n\nKnow alpha.\n\n## Style\n\n" + "\n\n".join(FILLER))
    measured = toy.cli_json("audit")
    result = toy.cli_json("audit", "--prune")
    pruned = result["pruned"]
    assert (result["blocks"], pruned["verdict"], pruned["delta"]) == (
        measured["blocks"],
        "proven",
        0,
    )
    assert -0.05 == -pruned["margin"] < pruned["low"] < 0
    assert result["spend"]["calls"] < measured["spend"]["calls"] / 2
    shown = toy.cli("audit", "--prune").stdout
    assert "against a margin of -5.0" in shown
    assert "helpful" in shown
    assert len(sr.log().runs) == 2
    toy.cli("apply")
    assert Path("SKILL.md").read_text() == "# Rules\n\nKnow alpha."


def test_of_two_blocks_that_say_the_same_one_stays():
    skill = "\n\n".join(["Know alpha.", *FILLER, "Always. Know alpha."])
    result = audit(skill=skill, prune=True)
    assert set(verdicts(result).values()) == {"idle"}
    assert result.pruned.verdict == "proven"
    assert result.pruned.candidate.text in ("Know alpha.", "Always. Know alpha.")


def test_what_a_harmful_block_was_hiding_stays():
    pruned = audit(prune=True).pruned
    assert (pruned.verdict, pruned.candidate.text) == ("proven", "Know alpha.\n\nKnow beta.\n")
    assert pruned.low > 0


def test_what_a_pin_or_a_heading_needs_stays():
    pin = {"id": "pin", "input": "rare question", "answer": "right", "pinned": True}
    skill = "# Know alpha.\n\nJunk.\n\n# Other\n\nKnow rare.\n\nMore junk.\n"
    pruned = audit([*toy.make_tasks(400), pin], skill=skill, prune=True).pruned
    assert (pruned.verdict, pruned.candidate.text) == (
        "proven",
        skill.replace("\n\nMore junk.", ""),
    )


def test_a_starved_audit_is_incomplete_and_goes_on():
    noisy = slipping(0)

    async def costly(task, skill):
        return sr.Reply(await noisy(task, skill), usd=0.01)

    assert audit(agent=costly, budget=sr.Budget(usd=0.5)).status == "incomplete"
    resumed = audit(agent=costly, budget=sr.Budget(usd=10))
    assert (resumed.status, resumed.id, resumed.tasks > 100) == ("done", 1, True)


def test_prune_measures_anew_after_a_small_audit():
    small = audit(agent=slipping(0), budget=sr.Budget(calls=200))
    assert audit(agent=slipping(0), prune=True).tasks > 2 * small.tasks


def test_tags_stay_and_lines_are_counted_with_any_ending():
    result = audit(skill="<rules>\r\rKnow alpha.\r\r- Junk.\r\r</rules>\r")
    assert [(each.text, each.line) for each in result.blocks] == [
        ("Know alpha.", 3),
        ("- Junk.", 5),
    ]


def test_a_loss_that_only_validation_shows_is_not_promoted():
    audit()
    held_out = toy.pool_ids("validation")

    async def agent(task, skill):
        missed = task.id in held_out and FILLER[0] not in skill.text
        return "wrong" if missed else toy.solve(task.input, skill.text)

    pruned = audit(agent=agent, prune=True).pruned
    assert (pruned.verdict, pruned.version, sr.log().current) == ("unproven", None, "v1")


def test_few_groups_cannot_prove_a_small_margin():
    tasks = [task | {"group": f"g{n // 15}"} for n, task in enumerate(toy.make_tasks(285))]
    settings = {"skill": "Know alpha.\n\nMind filler.", "prune": True}
    assert "widen --margin" in " ".join(audit(tasks, dry_run=True, **settings).notes)
    pruned = audit(tasks, **settings).pruned
    assert (pruned.verdict, pruned.delta) == ("unproven", 0)
    assert audit(tasks, margin=0.4, **settings).pruned.verdict == "proven"


def test_frozen_blocks_front_matter_and_placeholders_are_never_left_out():
    fixed = ["---\nname: x\n---", "<!-- frozen -->\nBe safe.\n<!-- /frozen -->", "Q: {{input}}"]

    async def agent(task, skill):
        assert all(each in skill.text for each in fixed)
        return toy.solve(task.input, skill.text)

    skill = "\n\n".join([fixed[0], "- Know alpha.\n- Mind filler.", *fixed[1:]])
    result = audit(agent=agent, skill=skill, prune=True)
    assert verdicts(result) == {"- Know alpha.": "helpful", "- Mind filler.": "idle"}
    assert result.pruned.candidate.text == skill.replace("\n- Mind filler.", "")


@pytest.mark.parametrize("down_from", [20, 900, 2000, 2300])
def test_an_audit_resumes_and_repeats_no_call(down_from, quick_retries):
    finished, down = Counter(), [None]

    async def agent(task, skill):
        if down[0] is not None and finished.total() >= down[0]:
            raise sr.OperationalError("down")
        finished[task.id, skill.text] += 1
        return solve(task.input, skill.text)

    undisturbed = audit(agent=agent, prune=True, workspace="other")
    expected, down[0] = finished.copy(), down_from
    finished.clear()
    assert audit(agent=agent, prune=True).status == "incomplete"
    down[0] = None
    resumed = audit(agent=agent, prune=True)
    assert (resumed.blocks, resumed.pruned.evidence) == (
        undisturbed.blocks,
        undisturbed.pruned.evidence,
    )
    assert finished == expected


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"skill": "# Only a title"}, "no block that can be left out"),
        ({"skill": "\n".join(f"- rule {n}" for n in range(301)), "by": "block"}, "limit is 300"),
        ({"budget": sr.Budget(calls=60)}, "Raise the budget"),
        ({"tasks": toy.make_tasks(10)}, "Add tasks"),
        ({"margin": 5}, "margin"),
    ],
)
def test_what_cannot_be_measured_is_refused_before_anything_is_written(settings, message):
    with pytest.raises(sr.UserError, match=message):
        audit(**settings)
    assert not list(Path().iterdir())


def test_a_spent_budget_ends_the_audit_without_visiting_the_other_tasks():
    skill = "\n\n".join(map(toy.rule, "abcde"))
    for calls in range(300, 306):  # one leaves calls that are just too few for a task
        given = {"skill": skill, "budget": sr.Budget(calls=calls), "workspace": f"w{calls}"}
        assert sr.audit(toy.make_tasks(2000), toy.agent, **given).status == "done"
        assert len(toy.records("decision", f"w{calls}")) < 100
