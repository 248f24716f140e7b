import hashlib
import json
import random
from collections import Counter
from pathlib import Path

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

import skillratchet as sr
from skillratchet.workspace.pools import make_pools
from skillratchet.workspace.split import POOLS, Ratios

TASKS = st.lists(st.tuples(st.integers(0, 40), st.none() | st.sampled_from("abcdefgh")), min_size=1)


def assignment(tasks, split=None):
    pools = make_pools(split, tasks, Ratios(0.2, 0.4), seed=0)
    return {task.id: pool for pool in POOLS for task in pools.tasks(pool)}, pools


@given(TASKS, st.randoms())
def test_groups_and_copies_stay_together_in_any_row_order(rows, rng):
    tasks = [sr.Task(str(n), f"q{text}", "a", group=group) for n, (text, group) in enumerate(rows)]
    pool_of, pools = assignment(tasks)
    for one in tasks:
        kin = [t for t in tasks if t.input == one.input or (one.group and t.group == one.group)]
        assert {pool_of[task.id] for task in kin} == {pool_of[one.id]}
    rng.shuffle(tasks)
    assert assignment(tasks)[1].sha256 == pools.sha256


def test_each_category_is_split_in_the_same_shares():
    tasks = [sr.Task(str(n), f"q{n}", str(n), category="abcd"[n % 4]) for n in range(400)]
    counts = Counter((int(name) % 4, pool) for name, pool in assignment(tasks)[0].items())
    assert all([counts[category, pool] for pool in POOLS] == [48, 32, 20] for category in range(4))


def test_no_task_moves_when_tasks_are_added_renumbered_or_reworded():
    tasks = [sr.Task(str(n), f"q{n}", "a") for n in range(100)]
    before, pools = assignment(tasks)
    shifted = [sr.Task(str(n + 50), f"q{n}", "a") for n in range(-50, 100)]
    after, _ = assignment(shifted, pools.frozen)
    assert all(after[str(n + 50)] == before[str(n)] for n in range(100))
    reworded = [sr.Task(str(n), f"q{n}, mended", "b") for n in range(100)]
    assert assignment(reworded, pools.frozen)[0] == before


@pytest.mark.parametrize(
    "reword",
    [
        lambda text: text.replace("number", "no."),
        lambda text: f"Please look at this, thanks: {text}",
    ],
)
@pytest.mark.parametrize("every", [1, 7])
def test_a_reworded_task_with_no_id_keeps_its_pool(reword, every):
    def pools_by_row(inputs):
        result = toy.learn(
            [{"input": text, "answer": "right"} for text in inputs], candidate="x", test_ratio=0.2
        )
        entries = toy.records("pools")[-1]["entries"]
        pools = {entry["content"]: entry["pool"] for entry in entries}
        return [pools[sr.Task("", text).content] for text in inputs], result.evidence.tasks

    inputs = [task["input"] for task in toy.make_tasks(90)]
    before = pools_by_row(inputs)
    assert (
        pools_by_row([text if n % every else reword(text) for n, text in enumerate(inputs)])
        == before
    )


def test_wording_counts_for_more_than_an_id_that_is_a_row_number():
    tasks = [sr.Task(str(n), f"case w{n} of the day", "a") for n in range(100)]
    before, pools = assignment(tasks)
    renumbered = [sr.Task(str(n), f"{task.input}?", "a") for n, task in enumerate(tasks[1:])]
    after, _ = assignment(renumbered, pools.frozen)
    assert all(after[str(n)] == before[str(n + 1)] for n in range(99))


def test_mending_a_typo_is_not_taken_for_new_tasks():
    tasks = [
        {"input": task["input"], "answer": "right"}
        for task in toy.make_tasks(64, ["alpha"] + ["easy"] * 7)
    ]
    first = toy.learn(tasks)
    second = toy.learn(
        [{**task, "input": task["input"] + "?" * ("alpha" in task["input"])} for task in tasks]
    )
    assert first.verdict == second.verdict == "unproven"
    assert first.evidence.wins == second.evidence.wins


def test_a_new_group_that_joins_two_pools_is_refused():
    toy.learn()
    with pytest.raises(sr.UserError, match="joins the frozen pools"):
        toy.learn([{**task, "group": f"g{n % 20}"} for n, task in enumerate(toy.make_tasks())])


def test_the_pools_are_frozen_with_their_sha256():
    result, path = toy.learn(), Path(".skillratchet/pools.json")
    frozen = path.read_bytes()
    assert hashlib.sha256(frozen).hexdigest() == result.evidence.pools_sha256
    path.write_text(path.read_text().replace("validation", "diagnosis"))
    with pytest.raises(sr.UserError, match=r"pools\.json was changed"):
        toy.learn(again=True)
    sr.split(toy.make_tasks(), refreeze=True)
    toy.learn(seed=5, val_ratio=0.7)
    assert path.read_bytes() == frozen
    assert sum(map(len, json.loads(frozen).values())) == 100


def test_the_split_is_blind_to_outcomes():
    rng = random.Random(0)
    toy.learn(workspace="a")
    toy.learn(agent=lambda task, skill: rng.choice(["right", "no"]), workspace="b")
    assert toy.pool_ids("validation", "a") == toy.pool_ids("validation", "b")


def test_too_few_groups_stop_before_spending_and_say_how_to_regroup():
    tasks = [{**task, "group": f"g{n % 10}"} for n, task in enumerate(toy.make_tasks())]
    with pytest.raises(sr.UserError, match=r"has 4 groups.*needs 6.*--columns group="):
        toy.learn(tasks)
    assert not list(Path().iterdir())
    assert toy.learn(tasks, columns={"group": ""}).verdict == "proven"


def test_run_makes_no_pools_and_leaves_out_the_test_pool_once_there_is_one():
    tasks = toy.make_tasks()
    assert sr.run(tasks, toy.agent).tasks == 100
    assert not Path(".skillratchet/pools.json").exists()
    toy.learn(test_ratio=0.2)
    renamed = [{**task, "id": f"new-{task['id']}"} for task in tasks]
    ran = {each.task_id.removeprefix("new-") for each in sr.run(renamed, toy.agent).rollouts}
    assert ran == toy.pool_ids("diagnosis") | toy.pool_ids("validation")
    same_ids = [{**task, "input": f"easy riddle {n + 500}"} for n, task in enumerate(tasks)]
    assert sr.run(same_ids, toy.agent).tasks == 100


def test_test_opens_the_sealed_pool_and_records_each_look():
    toy.learn(test_ratio=0.3)
    first = sr.test(toy.make_tasks(), toy.agent)
    assert (first.verdict, first.evidence.pool, first.evidence.tasks) == ("proven", "test", 30)
    assert sr.test(toy.make_tasks(), toy.agent).reused
    assert sr.test(toy.make_tasks(), toy.agent, again=True).evidence.alpha == 0.015
    looks = [(each.pool, each.look) for each in sr.log().versions[1].evidence]
    assert looks == [("validation", 1), ("test", 1), ("test", 2)]


def test_test_keeps_the_seal_when_there_is_nothing_to_test():
    toy.learn(toy.make_tasks(100, ["easy"]), test_ratio=0.2, workspace="flat")
    with pytest.raises(sr.UserError, match="stays sealed"):
        sr.test(toy.make_tasks(100, ["easy"]), toy.agent, workspace="flat")
    toy.learn()
    with pytest.raises(sr.UserError, match="no test pool"):
        sr.test(toy.make_tasks(), toy.agent)
