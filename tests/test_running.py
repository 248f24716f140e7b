import asyncio
import os
import pickle
import threading
import time
import tracemalloc
from collections import Counter
from dataclasses import asdict
from functools import partial
from pathlib import Path

import anthropic
import httpx2
import openai
import pytest
import toy

import skillratchet as sr

REQUEST = httpx2.Request("POST", "http://127.0.0.1:9")


def echoes(count):
    return [{"id": f"t{n}", "input": f"q{n}", "answer": f"q{n}"} for n in range(1, count + 1)]


def echo(task, skill):
    return task.input


def status_error(kind, status, body=None):
    return kind(f"Error: {body}", response=httpx2.Response(status, request=REQUEST), body=body)


def wrapped(error):
    outer = RuntimeError("my chain failed")
    outer.__cause__ = error
    return outer


@pytest.mark.parametrize("error", [ValueError("no"), SystemExit(1), StopIteration()])
def test_task_two_of_five_raises(error):
    def agent(task, skill):
        if task.id == "t2":
            raise error
        return task.input

    run = sr.run(echoes(5), agent)
    assert [(each.task_id, each.score, each.output) for each in run.rollouts] == [
        (f"t{n}", 0, "") if n == 2 else (f"t{n}", 1, f"q{n}") for n in range(1, 6)
    ]
    assert (run.score, run.failures) == (0.8, {"crash": 1})


def test_one_rollout_hangs():
    release = threading.Event()

    def plain(task, skill):
        return release.wait() if task.id == "t2" else task.input

    async def asynchronous(task, skill):
        return await asyncio.sleep(60 * (task.id == "t2"), task.input)

    for agent in (plain, asynchronous):
        run = sr.run(echoes(5), agent, timeout=0.5, concurrency=1)
        assert (run.score, run.failures) == (0.8, {"timeout": 1})
    release.set()


def test_five_finish_then_a_resume_fails_then_one_works(quick_retries):
    finished, allowed = [], [5]

    async def agent(task, skill):
        if len(finished) >= allowed[0]:
            raise sr.OperationalError("down")
        finished.append(task.id)
        return task.input

    for _ in range(2):
        run = sr.run(echoes(10), agent, budget=sr.Budget(calls=10))
        assert (run.status, run.score, len(run.rollouts), len(run.missing)) == (
            "incomplete",
            None,
            5,
            5,
        )
    allowed[0] = 10
    run = sr.run(echoes(10), agent, budget=sr.Budget(calls=10))
    assert (run.score, run.spend.calls, len(finished), len(set(finished))) == (1, 10, 10, 10)


@pytest.mark.parametrize(
    "error",
    [
        sr.OperationalError("busy"),
        ConnectionResetError(),
        TimeoutError(),
        httpx2.ConnectError("refused"),
        openai.APIConnectionError(request=REQUEST),
        status_error(anthropic.InternalServerError, 529),
        wrapped(openai.APITimeoutError(REQUEST)),
        ExceptionGroup("tasks", [httpx2.ReadTimeout("slow")]),
    ],
    ids=lambda error: type(error).__name__,
)
def test_a_passing_fault_inside_a_function_is_retried(error, quick_retries):
    attempts = Counter()

    def agent(task, skill):
        attempts[task.id] += 1
        if attempts[task.id] < 3:
            raise error
        return task.input

    run = sr.run(echoes(3), agent)
    assert (run.score, run.spend.calls, run.spend.faults) == (1, 3, 6)


@pytest.mark.parametrize(
    "error",
    [
        status_error(openai.AuthenticationError, 401),
        status_error(openai.RateLimitError, 429, {"code": "insufficient_quota"}),
        status_error(anthropic.BadRequestError, 400, "Your credit balance is too low"),
        KeyError("OPENAI_API_KEY"),
    ],
    ids=lambda error: type(error).__name__,
)
def test_a_key_or_quota_error_inside_a_function_stops_at_once(error):
    attempts = []

    def agent(task, skill):
        attempts.append(task.id)
        raise error

    run = sr.run(echoes(30), agent, concurrency=1)
    assert (run.status, run.rollouts, len(attempts)) == ("incomplete", [], 1)


def test_a_prompt_that_is_too_long_is_the_agent_s_own_failure():
    def agent(task, skill):
        raise status_error(openai.BadRequestError, 400, {"code": "context_length_exceeded"})

    assert sr.run(echoes(2), agent).failures == {"crash": 2}


def test_one_task_s_lasting_fault_does_not_hold_up_the_rest(quick_retries):
    def agent(task, skill):
        if task.id == "t7":
            raise ConnectionError("always")
        return task.input

    run = sr.run(echoes(40), agent, concurrency=2)
    assert (run.status, run.missing) == ("incomplete", ["t7"])


def test_a_provider_that_is_down_is_not_tried_for_every_task(quick_retries):
    attempts = []

    def agent(task, skill):
        attempts.append(task.id)
        raise ConnectionError("down")

    assert sr.run(echoes(500), agent, concurrency=4).status == "incomplete"
    assert len(attempts) < 40


@pytest.mark.parametrize("declared", [None, 0.10])
def test_at_most_ten_calls_of_ten_cents_start_under_a_dollar(declared):
    started = []

    async def agent(task, skill):
        started.append(task.id)
        return await asyncio.sleep(0.02, sr.Reply(task.input, usd=0.10))

    run = sr.run(echoes(64), agent, budget=sr.Budget(usd=1), concurrency=32, agent_usd=declared)
    assert (len(started), run.spend.usd, run.status) == (10, 1, "incomplete")
    run = sr.run(echoes(64), agent, budget=sr.Budget(usd=7), concurrency=32, agent_usd=declared)
    assert (len(started), run.spend.usd, run.score) == (64, 6.4, 1)


def test_a_dollar_cap_is_refused_for_an_agent_that_reports_no_cost():
    started = []

    def typed(task, skill) -> str:
        started.append("typed")

    def untyped(task, skill):
        started.append("untyped")

    for agent in (typed, untyped):
        with pytest.raises(sr.UserError, match="reports no cost"):
            sr.run(echoes(20), agent, budget=sr.Budget(usd=1))
    assert started == ["untyped"]
    run = sr.run(echoes(20), echo, budget=sr.Budget(usd=1), agent_usd=0.25)
    assert (run.spend.calls, run.spend.usd, run.spend.soft_usd) == (4, 1, 1)


def test_the_cap_on_minutes_survives_a_restart():
    def agent(task, skill):
        time.sleep(0.05)
        return task.input

    first, second = (
        sr.run(echoes(100), agent, budget=sr.Budget(minutes=0.005), concurrency=1) for _ in range(2)
    )
    assert "minutes" in first.reason
    assert 0 < second.spend.calls <= first.spend.calls + 1 < 20


def test_calls_run_at_once_up_to_the_limit():
    together, active = threading.Barrier(8, timeout=20), []

    def agent(task, skill):
        active.append(task.id)
        crowd = len(active)
        together.wait()
        active.remove(task.id)
        return task.input if crowd <= 8 else "too many"

    assert sr.run(echoes(16), agent, concurrency=8).score == 1


def test_a_finished_run_returns_its_result_and_says_so(capsys):
    calls = []

    def agent(task, skill):
        calls.append(task.id)
        return task.input

    first, second = sr.run(echoes(3), agent), sr.run(echoes(3), agent)
    assert (first.reused, second.reused, second.rollouts, len(calls)) == (
        False,
        True,
        first.rollouts,
        3,
    )
    assert "is finished" in capsys.readouterr().err
    assert (sr.run(echoes(3), agent, again=True).id, len(calls)) == (2, 6)


def test_nothing_that_changed_reuses_an_old_result():
    def fixed(task, skill, text):
        return text

    assert sr.run(echoes(2), echo).score == 1
    same_ids = [{**task, "input": "other"} for task in echoes(2)]
    new_answers = [{**task, "answer": "other"} for task in echoes(2)]
    assert sr.run(same_ids, echo).score == sr.run(new_answers, echo).score == 0
    assert sr.run(echoes(2), echo, scorer=lambda task, output: 0.5).score == 0.5
    assert not sr.run(echoes(2), echo, skill="Another skill.").reused
    assert not sr.run(echoes(2), echo, agent_version="2").reused
    agents = [
        lambda t, s: "q1",
        lambda t, s: "no",
        partial(fixed, text="q1"),
        partial(fixed, text=""),
    ]
    assert [sr.run(echoes(2), agent).score for agent in agents] == [0.5, 0, 0.5, 0]


def test_when_nearly_every_rollout_crashes_it_stops_early_and_keeps_no_zero(monkeypatch):
    calls = []

    def agent(task, skill):
        calls.append(task.id)
        return os.environ["DATABASE"] and task.input

    with pytest.raises(sr.UserError, match=r"(?s)Stopped early.*KeyError: 'DATABASE'"):
        sr.run(echoes(1000), agent)
    assert len(calls) < 100
    monkeypatch.setenv("DATABASE", "up")
    assert sr.run(echoes(1000), agent).score == 1


def test_an_agent_that_breaks_midway_is_stopped_too():
    calls, broken_after = [], [110]

    async def agent(task, skill):
        calls.append(task.id)
        assert len(calls) <= broken_after[0]
        return task.input

    with pytest.raises(sr.UserError, match="Stopped early"):
        sr.run(echoes(500), agent)
    broken_after[0] = 10_000
    assert sr.run(echoes(500), agent).score == 1


def test_quick_crashes_among_slow_answers_ring_no_alarm():
    async def agent(task, skill):
        assert int(task.id[1:]) % 2
        return await asyncio.sleep(0.05, task.input)

    assert sr.run(echoes(100), agent).failures == {"crash": 50}


def test_exact_match_on_free_text_stops_early_with_a_sample():
    calls = []

    def agent(task, skill):
        calls.append(task.id)
        return f"Well, having thought about it, I would say {task.input} here."

    with pytest.raises(sr.UserError, match=r"(?s)free text.*expected: q\d+.*got: +Well"):
        sr.run(echoes(300), agent)
    assert len(calls) < 100
    assert (sr.run(echoes(300), agent, keep_going=True).score, len(calls)) == (0, 300)


def test_a_stock_refusal_is_not_taken_for_free_text():
    assert (
        sr.run(echoes(40), lambda task, skill: "Sorry, I cannot help with that today.").score == 0
    )


def test_it_works_where_an_event_loop_is_running():
    async def notebook_cell():
        return sr.run(echoes(3), echo).score, toy.learn().verdict

    assert asyncio.run(notebook_cell()) == (1, "proven")


def test_a_dry_run_gives_calls_and_cost_and_does_nothing():
    plan = sr.run(echoes(30), echo, agent_usd=0.5, dry_run=True)
    assert (plan.calls, plan.usd, list(Path().iterdir())) == (30, 15, [])


def test_a_command_gets_the_input_and_its_own_copy_of_the_skill():
    Path("skill").mkdir()
    Path("skill/SKILL.md").write_text("Prefix.")
    Path("skill/data.txt").write_text("Asset.")
    Path("agent.sh").write_text(
        'cd "$SKILLRATCHET_SKILL"; cat SKILL.md data.txt -; rm SKILL.md\n'
        'echo 0.01 > "$SKILLRATCHET_COST"; cat "$SKILLRATCHET_TASK" >&2'
    )
    tasks = [{"input": "$(touch a)", "answer": "Prefix.Asset.$(touch a)"}]
    run = sr.run(tasks, "command:sh agent.sh", skill=Path("skill"), budget=sr.Budget(usd=1))
    assert (run.score, run.spend.usd) == (1, 0.01)
    assert '"answer": null' in run.rollouts[0].trace
    assert Path("skill/SKILL.md").exists()
    Path("agent.sh").write_text("echo changed")
    assert sr.run(tasks, "command:sh agent.sh", skill=Path("skill")).score == 0


def test_a_command_s_endings(quick_retries):
    script = (
        "read q; case $q in q1) exit 3;; q2) (sleep 1; touch late) & sleep 30;; q3) exit 75;; esac"
    )
    run = sr.run(echoes(4), f"command:{script}; echo $q", timeout=0.5)
    assert (run.failures, run.missing) == ({"crash": 1, "timeout": 1}, ["t3"])
    time.sleep(1)
    assert not Path("late").exists()


@pytest.mark.parametrize("ending", ["exit 1", "exit 75", "sleep 30"])
def test_a_command_s_cost_counts_however_it_ends(ending, quick_retries):
    script = f'command:echo 0.3 > "$SKILLRATCHET_COST"; echo paid >> bill; {ending}'
    run = sr.run(echoes(40), script, budget=sr.Budget(usd=1), timeout=0.3)
    assert (run.status, run.spend.usd, Path("bill").read_text().count("paid")) == (
        "incomplete",
        0.9,
        3,
    )


def test_an_async_agent_that_blocks_does_not_time_the_others_out():
    async def agent(task, skill):
        await asyncio.sleep(0)
        time.sleep(0.05)
        return await asyncio.sleep(0.001, task.input)

    assert sr.run(echoes(20), agent, timeout=0.5).score == 1


def test_a_cancellation_inside_an_agent_is_its_own_crash():
    async def agent(task, skill):
        if task.id == "t2":
            raise asyncio.CancelledError
        return task.input

    assert sr.run(echoes(5), agent).failures == {"crash": 1}


def test_functions_made_with_other_constants_do_not_share_a_finished_result():
    def saying(text):
        return lambda task, skill: text

    def at_least(length):
        return lambda task, output: len(output) >= length

    class Sayer:
        def __init__(self, text):
            self.text, self.calls = text, 0

        def __call__(self, task, skill):
            self.calls += 1
            return self.text

    sayer = Sayer("q1")
    runs = [
        sr.run(echoes(1), agent)
        for agent in (saying("q1"), saying("no"), sayer, Sayer("no"), sayer)
    ]
    assert [(run.score, run.reused) for run in runs] == [(1, 0), (0, 0), (1, 0), (0, 0), (1, 1)]
    assert [sr.run(echoes(1), echo, scorer=at_least(n)).score for n in (1, 100)] == [1, 0]


def test_annotations_may_name_what_only_a_type_checker_imports():
    class Sayer:
        client: Client  # noqa: F821

        def __call__(self, task: Task, skill: Skill) -> str:  # noqa: F821
            return task.input

    def scorer(task: Task, output: str) -> Score:  # noqa: F821
        return output == task.answer

    runs = [sr.run(echoes(2), Sayer(), scorer=scorer) for _ in range(2)]
    assert [(run.score, run.reused) for run in runs] == [(1, False), (1, True)]


def test_a_masked_copy_of_an_output_is_never_scored():
    url, faults = "postgres://app:password@db/x", [sr.OperationalError("down", fatal=True)]

    def scorer(task, output):
        if faults:
            raise faults.pop()
        return output == url

    runs = [sr.run(echoes(1), lambda task, skill: url, scorer=scorer) for _ in range(2)]
    assert [run.score for run in runs] == [None, 1]


def test_an_unfinished_run_is_not_finished_by_another_model():
    def using(model):
        return lambda task, skill: task.input if model == "large" else "no"

    def saying(right):
        return lambda task, skill: task.input if right else "no"

    few = sr.Budget(calls=10)
    assert sr.run(echoes(20), using("small"), budget=few).status == "incomplete"
    assert sr.run(echoes(20), using("large")).score == 1
    assert sr.run(echoes(20), using("small")).id == 1
    sr.run(echoes(20), saying(False), budget=few)
    assert sr.run(echoes(20), saying(True), again=True).score == 1


def test_a_changed_setting_in_a_dict_or_a_changed_helper_is_noticed():
    config = {"say": "q1"}

    def wrap(inner):
        return lambda task, skill, *, flag=True: inner(config["say"]) if flag else ""

    assert sr.run(echoes(1), wrap(lambda text: text)).score == 1
    assert sr.run(echoes(1), wrap(lambda text: text[::-1])).score == 0
    config["say"] = "no"
    assert sr.run(echoes(1), wrap(lambda text: text)).score == 0


def test_state_that_an_agent_keeps_does_not_make_it_another():
    def logging(task, skill, log, last):
        log.append(task.id)
        return task.input

    def remembering(task, skill):
        last["prompt"] = task.input
        return logging(task, skill, log, last)

    log, last = [], {}
    for agent in (partial(logging, log=log, last=last), remembering):
        log.clear()
        runs = [sr.run(echoes(20), agent, budget=sr.Budget(calls=calls)) for calls in (10, 20, 20)]
        assert (len(log), runs[-1].reused) == (20, True)


def test_free_replies_do_not_lift_the_dollar_cap():
    started = []

    async def agent(task, skill):
        started.append(task.id)
        return await asyncio.sleep(0.002, sr.Reply(task.input, usd=0.1 * (len(started) > 40)))

    assert sr.run(echoes(100), agent, budget=sr.Budget(usd=1)).spend.usd == 1


def test_a_lock_from_another_event_loop_is_named_and_not_scored():
    lock = asyncio.Lock()

    async def agent(task, skill):
        async with lock:
            return await asyncio.sleep(0.01, "q1")

    async def try_it_out():
        await asyncio.gather(agent(None, None), agent(None, None))

    asyncio.run(try_it_out())
    run = sr.run(echoes(4), agent)
    assert (run.score, "a loop of their own" in run.reason) == (None, True)


def test_a_run_cut_off_while_its_results_are_saved_ends_whole_with_no_new_call(monkeypatch):
    monkeypatch.setattr("skillratchet.workspace.results._ROWS_A_RECORD", 10)

    def cut_off(*_):
        raise MemoryError

    def agent(task, skill):
        return sr.Reply("right", trace="long " * 4000 if task.id == tasks[25]["id"] else "short")

    tasks = toy.make_tasks(30)
    with monkeypatch.context() as patch, pytest.raises(MemoryError):
        patch.setattr("skillratchet.workspace.results.keep_ends", cut_off)
        sr.run(tasks, agent)
    assert (len(toy.records("rows")), toy.records("results")) == (2, [])
    run = sr.run(tasks, agent)
    sr.export(run.id, to="rows.jsonl")
    assert len(Path("rows.jsonl").read_text().splitlines()) == len(toy.records("start")) == 30


def test_a_long_run_s_traces_are_whole_and_never_all_in_memory(monkeypatch):
    monkeypatch.setattr("skillratchet.core.shelf.IN_MEMORY", 1000)
    monkeypatch.setattr("skillratchet.workspace.results._ROWS_A_RECORD", 10)

    async def agent(task, skill):
        return sr.Reply("right", trace=f"{task.id}é " * 600)

    sr.compare(*[sr.run(toy.make_tasks(30), agent)] * 2)  # so that no import is counted
    peaks = []
    for each in (toy.agent, agent):
        tracemalloc.start()
        run = sr.run(toy.make_tasks(1000), each)
        sr.compare(run, run.id)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 1000 * 3600 / 2
    assert all(each.trace == f"{each.task_id}é " * 600 for each in run.rollouts)
    assert pickle.loads(pickle.dumps(run.rollouts)) == run.rollouts
    assert asdict(run)["rollouts"][7]["trace"] == run.rollouts[7].trace
