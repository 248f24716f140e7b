import asyncio
import random
from collections import Counter
from pathlib import Path

import pytest
import toy

import skillratchet as sr
from benchmarks import simulated
from skillratchet.core.text import count_tokens

RULES = {toy.rule(name) for name in ("alpha", "beta", "gamma")}


def added(result):
    return set(result.candidate.text.split("\n\n")) - {toy.START}


def test_a_real_gain_is_proven_and_becomes_the_current_version():
    result = toy.learn()
    assert (result.verdict, result.base, result.version, added(result)) == (
        "proven",
        "v1",
        "v2",
        RULES,
    )
    hard = sum(int(name[1:]) % 5 in (1, 3, 4) for name in toy.pool_ids("validation"))
    assert 0 < result.low < result.delta == pytest.approx(hard / 40)
    assert (result.evidence.tasks, result.evidence.wins, result.evidence.losses) == (40, hard, 0)
    assert "+Know alpha." in result.diff
    log = sr.log()
    assert (log.current, log.versions[1].evidence) == ("v2", [result.evidence])


def test_the_teacher_sees_only_diagnosis_tasks_and_the_test_pool_never_runs():
    taught, ran = set(), set()

    class Watching(toy.Teacher):
        def diagnose(self, cases):
            taught.update(case.task.id for case in cases)
            return super().diagnose(cases)

        def propose(self, skill, cases):
            taught.update(each.task.id for case in cases for each in (case, *case.nearby))
            return super().propose(skill, cases)

    async def agent(task, skill):
        ran.add(task.id)
        return toy.solve(task.input, skill.text)

    assert toy.learn(toy.make_tasks(300), agent, teacher=Watching()).verdict == "proven"
    assert taught
    assert taught <= toy.pool_ids("diagnosis")
    assert len(toy.pool_ids("test")) == 60
    assert not ran & toy.pool_ids("test")


def test_the_control_is_run_fresh_and_interleaved():
    order = []

    async def agent(task, skill):
        order.append((task.id, skill.text == toy.START))
        return toy.solve(task.input, skill.text)

    sr.run(toy.make_tasks(200), agent, skill=toy.START)
    order.clear()
    result = toy.learn(toy.make_tasks(200), agent, concurrency=1)
    arms = [control for task, control in order if task in toy.pool_ids("validation")]
    assert sum(arms) == len(arms) / 2 == 80 * result.evidence.passes
    assert all(first != second for first, second in zip(arms[::2], arms[1::2], strict=True))
    assert 0.3 < sum(arms[::2]) / len(arms[::2]) < 0.7


@pytest.mark.parametrize("start", [0, 10, 48])
def test_an_outage_that_the_agent_hides_proves_nothing(start):
    clock = iter(range(10**6))

    async def agent(task, skill):
        return "" if start <= next(clock) < start + 16 else "right"

    result = toy.learn(agent=agent, candidate="No better.")
    assert (result.verdict, result.delta) == ("unproven", 0)


def test_a_rule_that_quotes_a_task_and_its_answer_is_not_kept():
    async def agent(task, skill):
        return "right" if f"<{task.input}>" in skill.text else toy.solve(task.input, skill.text)

    class Memoriser(toy.Teacher):
        def propose(self, skill, cases):
            quotes = [f"<{case.task.input}> is {case.task.answer}." for case in cases]
            return [
                sr.Edit.add(" ".join(quotes)),
                sr.Edit.add(quotes[0]),
                sr.Edit.add("Know beta."),
            ]

    result = toy.learn(agent=agent, teacher=Memoriser())
    assert added(result) == {"Know beta."}
    assert max(edit.rung for edit in result.edits if "<" in edit.text) == 2


def test_an_edit_that_mends_its_cause_and_harms_more_is_dropped_in_the_trial():
    async def agent(task, skill):
        if toy.rule("gamma") in skill.text and toy.topic(task.input) == "easy":
            return "wrong"
        return toy.solve(task.input, skill.text)

    result = toy.learn(toy.make_tasks(200), agent)
    assert added(result) == RULES - {toy.rule("gamma")}
    assert max(edit.rung for edit in result.edits if "gamma" in edit.text) == 3


def test_edits_replace_and_delete():
    async def agent(task, skill):
        blocked = f"Fail {toy.topic(task.input)}." in skill.text
        return "wrong" if blocked else "right"

    class Pruner(toy.Teacher):
        def propose(self, skill, cases):
            return [sr.Edit.delete("Fail alpha."), sr.Edit.replace("Fail beta.", "Pass beta.")]

    result = toy.learn(
        agent=agent, teacher=Pruner(), skill="Do it.\n\n- Fail alpha.\n- Fail beta.\n"
    )
    assert (result.verdict, result.candidate.text) == ("proven", "Do it.\n\n- Pass beta.\n")


def test_neighbouring_blocks_are_both_deleted():
    async def agent(task, skill):
        return "wrong" if f"Fail {toy.topic(task.input)}." in skill.text else "right"

    class Pruner(toy.Teacher):
        def propose(self, skill, cases):
            return [sr.Edit.delete(f"Fail {toy.topic(cases[0].task.input)}.")]

    result = toy.learn(agent=agent, teacher=Pruner(), skill="- Fail alpha.\n- Fail beta.\n- Go.\n")
    assert result.candidate.text.strip() == "- Go."


def test_edits_that_work_only_together_are_found():
    async def agent(task, skill):
        return "right" if toy.topic(task.input) == "easy" or skill.text.count("Half") > 1 else "no"

    class Halves(toy.Teacher):
        def propose(self, skill, cases):
            return [sr.Edit.add(f"Half of it, from {case.task.id}.") for case in cases]

    assert toy.learn(toy.make_tasks(100, ["easy", "hard"]), agent, teacher=Halves()).delta > 0.3


@pytest.mark.parametrize("cause", [lambda case: "wrong", lambda case: case.task.id])
def test_useless_diagnoses_still_learn_every_rule(cause):
    class Vague(toy.Teacher):
        async def diagnose(self, cases):
            return [sr.Diagnosis(cause(case)) for case in cases]

    assert added(toy.learn(toy.make_tasks(150), teacher=Vague())) == RULES


def test_graded_scores():
    def scorer(task, output):
        return 0.8 if output == "right" else 0.6

    result = toy.learn(scorer=scorer)
    assert (result.verdict, added(result)) == ("proven", RULES)
    assert result.delta == pytest.approx(0.2 * result.evidence.wins / 40)


def test_three_hundred_rules_never_pass_a_limit_of_500_tokens():
    topics = ["common"] * 6 + [f"topic{n}" for n in range(12)]
    sizes = []

    async def agent(task, skill):
        sizes.append(count_tokens(skill.text))
        return toy.solve(task.input, skill.text)

    class Flood(toy.Teacher):
        def propose(self, skill, cases):
            name = toy.topic(cases[0].task.input)
            return [sr.Edit.add(f"{toy.rule(name)} {'word ' * 80}{n}") for n in range(300)]

    tasks = toy.make_tasks(270, topics)
    result = toy.learn(
        tasks, agent, teacher=Flood(), max_skill_tokens=500, budget=sr.Budget(calls=4000)
    )
    assert 400 < max(sizes) <= 500
    assert result.verdict == "proven"
    assert toy.rule("common") in result.candidate.text


def test_the_example_teacher_needs_no_model():
    tasks = [
        {"text": f"{fruit} number {n}", "label": fruit[::-1]}
        for n in range(30)
        for fruit in ("fig", "kiwi")
    ]

    async def agent(task, skill):
        shown = f"Example: {toy.topic(task.input)}" in skill.text
        return toy.topic(task.input)[::-1] if shown else "gif"

    result = sr.learn(tasks, agent)
    assert (result.verdict, list(result.causes)) == ("proven", ["misses iwik"])
    assert result.candidate.text.count("Answer: iwik") == 1


def test_a_malformed_edit_is_counted_and_the_run_goes_on():
    junk = [lambda: sr.Edit.add("x", after=3), lambda: sr.Edit.add("x", source=object())]

    class Sloppy(toy.Teacher):
        async def propose(self, skill, cases):
            return [junk.pop()()] if junk else super().propose(skill, cases)

    result = toy.learn(teacher=Sloppy())
    assert (result.verdict, result.unusable_replies) == ("proven", 2)


def test_a_wrong_label_is_reported():
    tasks = toy.make_tasks()
    tasks += [{**tasks[n], "id": f"copy{n}", "answer": "other"} for n in range(0, 50, 5)]
    suspects = toy.learn(tasks).suspect_labels
    assert suspects
    assert all("another answer" in each.reason for each in suspects)
    assert {each.task_id for each in suspects} <= toy.pool_ids("diagnosis")


def test_with_nothing_to_learn_no_look_is_spent_and_the_budget_is_kept():
    result = toy.learn(toy.make_tasks(100, ["easy"]))
    assert (result.verdict, result.delta, result.spend.calls) == ("unproven", 0, 60)
    assert "failed no task" in result.reason
    assert not toy.records("look")


@pytest.mark.parametrize("mend_source", [False, True])
def test_a_teacher_that_always_crashes_is_a_mistake_and_mending_it_costs_no_rollout(mend_source):
    ran, helpers = Counter(), {}

    async def agent(task, skill):
        ran[task.id, skill.text] += 1
        return toy.solve(task.input, skill.text)

    class Broken(toy.Teacher):
        def propose(self, skill, cases):
            return helpers["propose"](skill, cases)

    toy.learn(agent=agent, workspace="other")
    needed = ran.copy()
    ran.clear()
    with pytest.raises(sr.UserError, match=r"propose failed.*KeyError"):
        toy.learn(agent=agent, teacher=Broken())
    helpers["propose"] = toy.Teacher().propose
    teacher = toy.Teacher() if mend_source else Broken()
    assert (toy.learn(agent=agent, teacher=teacher).verdict, ran) == ("proven", needed)


@pytest.mark.parametrize("calls", [60, 150, 400])
def test_the_budget_is_never_passed(calls):
    made, rng = [], random.Random(0)

    async def agent(task, skill):
        made.append(task.id)
        return toy.solve(task.input, skill.text) if rng.random() < 0.9 else "slip"

    result = toy.learn(toy.make_tasks(200), agent, budget=sr.Budget(calls=calls))
    assert result.verdict != "incomplete"
    assert len(made) + result.spend.teacher_calls == result.spend.calls <= calls


def test_a_dollar_cap_leaves_room_to_validate_an_agent_with_a_stated_price():
    rng = random.Random(0)

    async def agent(task, skill):
        return toy.solve(task.input, skill.text) if rng.random() < 0.7 else "slip"

    result = toy.learn(toy.make_tasks(200), agent, budget=sr.Budget(usd=5), agent_usd=0.01)
    assert (result.verdict, result.spend.usd <= 5) == ("proven", True)


def test_a_cap_on_minutes_leaves_time_to_validate():
    rng = random.Random(0)

    async def agent(task, skill):
        await asyncio.sleep(0.02)
        return toy.solve(task.input, skill.text) if rng.random() < 0.9 else "slip"

    result = toy.learn(toy.make_tasks(200), agent, budget=sr.Budget(minutes=0.1), concurrency=4)
    assert result.verdict == "proven"


@pytest.mark.parametrize("down_from", [30, 110, 290])
def test_a_provider_that_is_down_for_a_while_leaves_no_zero(down_from, quick_retries):
    finished, down = Counter(), [None]

    async def agent(task, skill):
        if down[0] is not None and finished.total() >= down[0]:
            raise sr.OperationalError("down")
        finished[task.id, skill.text] += 1
        return toy.solve(task.input, skill.text)

    undisturbed = toy.learn(toy.make_tasks(150), agent, workspace="other")
    expected, down[0] = finished.copy(), down_from
    finished.clear()
    stopped = toy.learn(toy.make_tasks(150), agent)
    assert (stopped.verdict, stopped.delta, sr.log().current) == ("incomplete", None, "v1")
    down[0] = None
    resumed = toy.learn(toy.make_tasks(150), agent)
    assert (resumed.evidence, resumed.candidate) == (undisturbed.evidence, undisturbed.candidate)
    assert finished == expected


def test_another_model_gets_none_of_an_unfinished_run_s_rollouts():
    ran = []

    def using(model):
        async def agent(task, skill):
            ran.append(model)
            if model == "small" and len(ran) > 50:
                raise sr.OperationalError("quota", fatal=True)
            return "right" if model == "large" else "wrong"

        return agent

    assert toy.learn(agent=using("small")).verdict == "incomplete"
    assert "failed no task" in toy.learn(agent=using("large")).reason
    assert ran.count("large") == 60


def test_a_finished_call_returns_its_result_and_again_begins_at_the_current_version():
    class OneTopicAtATime(toy.Teacher):
        def __init__(self):
            self.allowed = "alpha"

        def propose(self, skill, cases):
            return [sr.Edit.add(toy.rule(self.allowed))]

    teacher, tasks = OneTopicAtATime(), toy.make_tasks(200)
    first = toy.learn(tasks, teacher=teacher)
    repeated = toy.learn(tasks[::-1], teacher=teacher)
    assert (repeated.reused, repeated.candidate, repeated.spend) == (
        True,
        first.candidate,
        first.spend,
    )
    teacher.allowed = "beta"
    assert toy.learn(tasks, teacher=teacher, dry_run=True).calls > 0
    second = toy.learn(tasks, teacher=teacher, again=True)
    assert (second.base, second.version, added(second)) == (
        "v2",
        "v3",
        {"Know alpha.", "Know beta."},
    )
    assert (second.evidence.look, second.evidence.alpha) == (2, 0.015)


def test_more_tasks_settle_an_unproven_candidate_without_learning_again():
    topics, ran = ["alpha"] + ["easy"] * 7, Counter()

    async def agent(task, skill):
        ran[task.id] += 1
        return toy.solve(task.input, skill.text)

    first = toy.learn(toy.make_tasks(64, topics), agent)
    assert (first.verdict, sr.log().current) == ("unproven", "v1")
    assert f"about {first.evidence.tasks_to_settle} more tasks" in first.reason
    with pytest.raises(sr.UserError, match="Add tasks"):
        toy.learn(toy.make_tasks(64, topics), agent, settle=True)
    ran.clear()
    settled = toy.learn(toy.make_tasks(64 + first.evidence.tasks_to_settle, topics), agent)
    assert (settled.verdict, settled.candidate) == ("proven", first.candidate)
    assert (settled.spend.teacher_calls, settled.evidence.look) == (0, 2)
    assert min(int(name[1:]) for name in ran) == 64


def test_settle_runs_the_validation_tasks_that_a_budget_left_out():
    tasks = toy.make_tasks(600, ["alpha"] + ["easy"] * 11)
    first = toy.learn(tasks, budget=sr.Budget(calls=200))
    assert first.verdict == "unproven"
    assert "--settle" in first.reason
    settled = toy.learn(tasks, settle=True)
    assert (settled.verdict, settled.evidence.tasks_left_out) == ("proven", 0)


def test_a_candidate_of_your_own_goes_straight_to_validation():
    result = toy.learn(candidate="Know alpha. Know beta.")
    assert (result.verdict, result.spend.teacher_calls) == ("proven", 0)
    assert toy.learn(candidate="Know nothing.").evidence.look == 2
    assert sr.log().current == "v2"


def test_a_dry_run_says_what_can_be_detected_and_writes_nothing():
    small, large = (toy.learn(toy.make_tasks(n), dry_run=True) for n in (150, 1000))
    assert small.pools == {"diagnosis": 90, "validation": 60, "test": 0}
    assert large.pools == {"diagnosis": 480, "validation": 320, "test": 200}
    assert 0 < large.detectable_gain < small.detectable_gain < 0.3
    assert not list(Path().iterdir())


def test_a_budget_that_can_prove_nothing_is_refused():
    with pytest.raises(sr.UserError, match="Nothing can be proven on a budget of 20 calls"):
        toy.learn(budget=sr.Budget(calls=20))


def test_runners_up_are_kept_where_examples_add_up(monkeypatch):
    def learned():
        world = simulated.make_world("examples-one-habit", 1)
        text = simulated.learn(world, 1800).candidate.text
        return text.count("Heed"), world.true_gain(text)

    wide = learned()
    monkeypatch.setattr("skillratchet.learning.widening._RUNNERS_UP", 0)
    lean = learned()
    assert (wide[0] > lean[0] + 8, wide[1] > lean[1]) == (True, True)
