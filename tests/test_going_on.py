"""What holds a learned edit back in one run does not bar it from the next."""

import random

import toy

import skillratchet as sr

MANY = [f"topic{n}" for n in range(16)]


def test_a_larger_budget_learns_what_a_small_one_left():
    tasks = toy.make_tasks(600, [*MANY, *["easy"] * 4])
    assert toy.learn(tasks, budget=sr.Budget(calls=600)).verdict == "proven"
    later = toy.learn(tasks, budget=sr.Budget(calls=3000), again=True)
    assert all(toy.rule(each) in later.candidate.text for each in MANY)


def test_an_edit_that_had_no_room_returns_when_there_is_some():
    assert toy.learn(max_skill_tokens=9).candidate.text.count("Know") == 1
    assert toy.learn(again=True).candidate.text.count("Know") == 3


async def fragile(task, skill):
    breaks = task.id in fragile.tasks and toy.rule("alpha") in skill.text
    return "wrong" if breaks else toy.solve(task.input, skill.text)


def pinned(tasks, name):
    fragile.tasks = [name]
    return [task | {"pinned": task["id"] == name} for task in tasks]


def test_an_edit_that_broke_a_pin_returns_when_the_pin_is_gone():
    assert (
        toy.rule("alpha") not in toy.learn(pinned(toy.make_tasks(), "t0"), fragile).candidate.text
    )
    assert toy.rule("alpha") in toy.learn(agent=fragile, again=True).candidate.text


def test_a_task_that_is_pinned_in_validation_is_protected_and_judges_nothing():
    tasks = toy.make_tasks()
    sr.split(tasks)
    name = min(each for each in toy.pool_ids("validation") if int(each[1:]) % 5 == 0)
    result = toy.learn(pinned(tasks, name), fragile)
    assert (result.verdict, result.evidence.tasks) == ("proven", 39)
    assert result.candidate.text.count("Know") == 2


def test_a_noisy_pin_that_falls_far_is_seldom_let_through():
    def promoted(seed):
        rng = random.Random(seed)

        async def agent(task, skill):
            chance = 0.3 if skill.text != toy.START else 0.9
            lucky = task.id != "t0" or rng.random() < chance
            return toy.solve(task.input, skill.text) if lucky else "wrong"

        tasks, candidate = pinned(toy.make_tasks(), "t0"), toy.rule("alpha")
        return toy.learn(tasks, agent, candidate=candidate, workspace=str(seed)).version

    assert sum(map(bool, map(promoted, range(30)))) <= 3


def test_an_agent_whose_reruns_agree_is_validated_in_one_pass():
    assert toy.learn(toy.make_tasks(350), budget=sr.Budget(calls=6000)).evidence.passes == 1


def test_new_tasks_end_the_warning_of_little_power():
    def warns(tasks):
        plan = toy.learn(toy.make_tasks(tasks), again=True, dry_run=True)
        return any("little power" in note for note in plan.notes)

    for n in range(4):
        toy.learn(candidate=f"Try {n}.")
    assert (warns(100), warns(160)) == (True, False)


def test_the_same_unproven_candidate_gets_no_second_look():
    tasks = toy.make_tasks(64, ["alpha"] + ["easy"] * 7)
    first, second = toy.learn(tasks), toy.learn(tasks, again=True)
    assert (first.verdict, first.candidate) == ("unproven", second.candidate)
    assert (second.evidence, len(toy.records("look"))) == (None, 1)
