import itertools
import json
import random
import re
import time
import zlib
from pathlib import Path

import pytest
import toy
from mock_provider import INPUT_TOKENS, MODELS, OUTPUT_TOKENS, Fail, Say

import skillratchet as sr

every_api = pytest.mark.parametrize("api", MODELS)
ONE = [{"input": "What is 2 + 3?", "answer": "5"}]


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def world(seen):
    """The toy agent, and a teacher that reads its prompts."""
    topics = re.findall(r'<failure case="(\d+)">\nTask: (\w+)', seen.user)
    if '"tier"' in seen.system:
        return "\n".join(json.dumps({"case": int(n), "cause": topic}) for n, topic in topics)
    if '"edit"' in seen.system:
        edits = [{"case": n, "edit": "add", "text": toy.rule(topic)} for n, topic in topics]
        return f"Here they are:\n```json\n{json.dumps({'edits': edits})}\n```"
    return toy.solve(seen.user, seen.system)


@every_api
def test_learning_with_a_hosted_agent_and_teacher(api, provider, capsys):
    provider.script = world
    result = sr.learn(toy.make_tasks(60), MODELS[api], skill=toy.START)
    assert result.verdict == "proven"
    assert result.spend.calls == len(provider.seen)
    assert result.spend.input_tokens == INPUT_TOKENS * len(provider.seen)
    assert {seen.key for seen in provider.seen} == {f"dummy-key-for-{api.upper()}"}
    assert "No dollar cap is set, so it is $2.00" in capsys.readouterr().err


@every_api
def test_cost_is_measured_at_the_listed_price(api, provider):
    rates = {"openai": (0.15, 0.6), "anthropic": (1, 5), "gemini": (0.3, 2.5)}[api]
    spend = sr.run(ONE, MODELS[api]).spend
    assert spend.usd == pytest.approx((INPUT_TOKENS * rates[0] + OUTPUT_TOKENS * rates[1]) / 1e6)
    assert spend.soft_usd == 0


@pytest.mark.parametrize("model", [*MODELS.values(), "openai:gpt-6-luna"])
def test_the_tool_loop(model, provider):
    provider.script = lambda seen: (
        seen.tool_results[0] if seen.tool_results else Say(tool=("add", {"a": 2, "b": 3}))
    )
    run = sr.run(ONE, model, tools=[add])
    assert (run.score, run.spend.calls, len(provider.seen)) == (1, 1, 2)
    assert run.rollouts[0].trace.endswith("-> 5")
    assert "Add two numbers." in json.dumps(provider.seen[0].body)
    signed = provider.seen[0].api in ("gemini", "responses")
    assert ("c2ln" in json.dumps(provider.seen[1].body)) == signed == ("-4" not in model)


def test_the_step_limit_and_a_tool_s_error(provider):
    provider.script = lambda seen: Say(tool=("add", {"a": "two"}))
    run = sr.run(ONE, MODELS["openai"], tools=[add], max_steps=3)
    assert (run.score, run.failures, len(provider.seen)) == (0, {"step_limit": 1}, 3)
    assert provider.seen[1].tool_results[0].startswith("Error: ValidationError")


def test_a_rollout_that_was_cut_short_does_not_pay_again_for_its_steps(provider):
    call = Say(tool=("add", {"a": 2, "b": 3}))
    provider.script = lambda seen: Fail(401) if seen.tool_results else call
    assert sr.run(ONE, MODELS["openai"], tools=[add]).status == "incomplete"
    provider.script = lambda seen: seen.tool_results[0]
    assert (sr.run(ONE, MODELS["openai"], tools=[add]).score, len(provider.seen)) == (1, 3)


def test_a_fault_in_a_tool_is_retried_without_paying_again(provider, quick_retries):
    faults = [ConnectionError("down")]

    def lookup() -> str:
        if faults:
            raise faults.pop()
        return "5"

    provider.script = lambda seen: next(iter(seen.tool_results), Say(tool=("lookup", {})))
    assert (sr.run(ONE, MODELS["openai"], tools=[lookup]).score, len(provider.seen)) == (1, 2)


@every_api
def test_a_provider_that_always_answers_401(api, provider):
    provider.script = lambda seen: Fail(401, f"Incorrect API key provided: {seen.key}")
    toy.write_project()
    done = toy.cli("learn", "--agent", MODELS[api], code=3)
    assert f"Check {api.upper()}_API_KEY" in done.stdout
    assert len(provider.seen) == 1
    everything = [*toy.files_on_disk().values(), (done.stdout + done.stderr).encode()]
    assert not any(b"dummy-key" in content for content in everything)


def test_an_exhausted_quota_costs_one_request_and_can_be_resumed(provider):
    provider.script = lambda seen: Fail(
        429, "You exceeded your current quota", "insufficient_quota"
    )
    run = sr.run(toy.make_tasks(50), MODELS["openai"])
    assert (run.status, len(provider.seen), run.spend.usd) == ("incomplete", 1, 0)
    provider.script = lambda seen: "right"
    assert (sr.run(toy.make_tasks(50), MODELS["openai"]).score, len(provider.seen)) == (1, 51)


@every_api
def test_a_rate_limit_waits_as_retry_after_says(api, provider):
    times = []

    def script(seen):
        times.append(time.monotonic())
        return Fail(429, "Slow down", headers={"Retry-After": "1"}) if len(times) == 1 else "5"

    provider.script = script
    assert sr.run(ONE, MODELS[api]).score == 1
    assert times[1] - times[0] >= 1


@every_api
@pytest.mark.parametrize("status", [500, 0])
def test_the_journal_has_every_request_since_no_client_retries(
    api, status, provider, quick_retries
):
    provider.script = lambda seen: Fail(status)
    run = sr.run(ONE, MODELS[api])
    starts = [start for start in toy.records("start") if start["role"] == "request"]
    assert (run.status, len(provider.seen), len(starts)) == ("incomplete", 4, 4)
    assert (run.spend.soft_usd > 0) == (status == 0)  # a dropped request may have been billed


def test_a_request_that_hangs_is_retried(provider, quick_retries):
    provider.script = lambda seen: time.sleep(3 * (len(provider.seen) == 2)) or "5"
    sr.run(ONE, MODELS["openai"])
    run = sr.run(ONE, MODELS["openai"], timeout=1, again=True)
    assert (run.score, run.spend.faults) == (1, 1)


def test_a_reply_that_is_cut_off_before_any_answer_is_counted_apart(provider):
    provider.script = lambda seen: Say("<think>Okay, so", cut_off=True)
    rollout = sr.run(ONE, MODELS["openai"]).rollouts[0]
    assert (rollout.failure, "raise max_tokens" in rollout.feedback) == ("crash", True)


@pytest.mark.parametrize(
    ("message", "code", "status"),
    [
        ("Your organization has been disabled", "invalid_request_error", "incomplete"),
        ("Unsupported parameter: temperature", "invalid_request_error", "incomplete"),
        ("max_tokens is too large: 4096", "invalid_request_error", "incomplete"),
        ("Maximum context length is 10 tokens", "context_length_exceeded", "done"),
    ],
)
def test_a_400_is_the_agent_s_failure_only_when_it_is_about_the_task(
    message, code, status, provider
):
    provider.script = lambda seen: Fail(400, message, code)
    assert (sr.run(ONE, MODELS["openai"]).status, len(provider.seen)) == (status, 1)


def test_a_placeholder_in_a_code_sample_does_not_make_a_template(provider):
    skill = "You write Vue. Use `{{ text }}` and:\n```html\n<b>{{ label }}</b>\n```"
    sr.run([{"text": "A button", "label": "x"}], MODELS["openai"], skill=skill)
    assert (provider.seen[0].system, provider.seen[0].user) == (skill, "A button")


def test_the_cap_holds_for_a_model_and_learning_ends_inside_it(provider):
    provider.script = world
    models = {MODELS["openai"]: {"price": [10, 100], "max_tokens": 20}}
    result = sr.learn(
        toy.make_tasks(100), MODELS["openai"], models=models, budget=sr.Budget(usd=0.7)
    )
    assert result.verdict == "proven"
    assert result.spend.usd == pytest.approx(0.002 * len(provider.seen))
    assert result.spend.usd <= 0.7


def test_a_cap_with_no_room_for_the_teacher_can_be_raised(provider):
    provider.script = world
    settings = {"teacher": MODELS["openai"], "models": {MODELS["openai"]: {"price": [0, 1000]}}}
    settings["agent_usd"] = 0
    assert toy.learn(budget=sr.Budget(usd=4), **settings).verdict == "incomplete"
    assert toy.learn(budget=sr.Budget(usd=40), **settings).verdict == "proven"


def test_the_default_cap_stops_a_run(provider):
    models = {MODELS["openai"]: {"price": [0, 10_000], "max_tokens": OUTPUT_TOKENS}}
    run = sr.run(toy.make_tasks(100), MODELS["openai"], models=models)
    assert (run.status, len(provider.seen), run.spend.usd) == ("incomplete", 20, 2)


@every_api
def test_another_server_is_free_on_this_machine_and_gets_no_provider_s_key(
    api, provider, monkeypatch
):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "dummy-token")
    run = sr.run(ONE, f"{api}:llama3.2:3b@{provider.url}" + "/v1" * (api == "openai"))
    assert (run.status, run.spend.usd, provider.seen[0].key) == ("done", 0, "none")


def test_a_named_model_with_its_own_key(provider, monkeypatch):
    monkeypatch.setenv("GATEWAY", "gateway-pass")
    provider.script = lambda seen: seen.key
    mine = {
        "model": "openai:big",
        "url": f"{provider.url}/v1",
        "key_env": "GATEWAY",
        "price": [1, 1],
    }
    run = sr.run(ONE, "mine", models={"mine": mine})
    assert (provider.seen[0].key, run.rollouts[0].output) == ("gateway-pass", "[redacted]")


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        ("openai:gpt-4o-mini", "set OPENAI_API_KEY"),
        ("openai:mystery@https://models.invalid/v1", "No price is known"),
        ("gpt-4o-mini", "Write PROVIDER:MODEL"),
    ],
)
def test_mistakes_about_models_are_named_before_anything_is_written(agent, message):
    with pytest.raises(sr.UserError, match=message):
        sr.run(ONE, agent)
    assert not list(Path().iterdir())


def test_what_the_model_is_shown(provider):
    task = {"context": "Sky.", "question": "Colour?", "options": ["red", "blue"], "answer": "B"}
    sr.run([task], MODELS["openai"], skill="Be brief.")
    sr.run([task], MODELS["openai"], skill="Given {{context}} say: {{question}}")
    lettered = "\n\nA. red\nB. blue\n\nAnswer with the letter of one option."
    assert [(seen.system, seen.user) for seen in provider.seen] == [
        ("Be brief.", "Colour?" + lettered),
        ("", "Given Sky. say: Colour?" + lettered),
    ]


def test_an_image_is_sent(provider):
    Path("a.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    sr.run([{**ONE[0], "media": "a.png"}], MODELS["openai"])
    assert "data:image/png;base64," in json.dumps(provider.seen[0].body)


@pytest.mark.parametrize(
    "junk",
    [
        Say("<think>Okay, so", cut_off=True),
        '<think>{"edit": "add", "text": "A draft."}',
        "",
        "Try harder, I'd say.",
    ],
)
def test_a_teacher_s_junk_is_counted_and_the_run_goes_on(junk, provider):
    def script(seen):
        proposals = sum('"edit"' in each.system for each in provider.seen)
        return junk if '"edit"' in seen.system and proposals == 1 else world(seen)

    provider.script = script
    result = toy.learn(teacher=MODELS["openai"], concurrency=1)
    assert (result.verdict, result.unusable_replies) == ("proven", 1)
    provider.script = lambda seen: junk
    result = toy.learn(teacher=MODELS["openai"], workspace="other")
    assert (result.verdict, result.candidate.text, result.edits) == ("unproven", toy.START, [])
    assert result.unusable_replies == result.spend.teacher_calls > 0


def test_long_traces_are_cut_to_the_teacher_s_context_keeping_their_ends(provider):
    provider.script = world

    async def agent(task, skill):
        trace = f"OPENING {'step done ' * 12_500} CLOSING"
        return sr.Reply(toy.solve(task.input, skill.text), trace=trace)

    models = {MODELS["openai"]: {"context": 8000, "max_tokens": 1000}}
    tasks = toy.make_tasks(34, ["alpha"])
    assert toy.learn(tasks, agent, teacher=MODELS["openai"], models=models).verdict == "proven"
    for seen in provider.seen:
        assert len(seen.system + seen.user) < 4 * 7000
        assert (
            seen.user.count("OPENING") == seen.user.count("CLOSING") == seen.user.count("<failure")
        )


def test_the_teacher_reuses_causes_sees_successes_and_doubts_labels(provider):
    def script(seen):
        reply = world(seen)
        doubt = '"cause": "gamma", "tier": "unfixable", "bad_label": true, "note": "It is wrong."'
        return reply.replace('"cause": "gamma"', doubt)

    provider.script = script
    result = toy.learn(teacher=MODELS["openai"])
    diagnoses = [seen.user for seen in provider.seen if '"tier"' in seen.system]
    assert "(none yet)" in diagnoses[0]
    assert all("- alpha" in prompt for prompt in diagnoses[1:])
    assert all("<success>" in seen.user for seen in provider.seen if '"edit"' in seen.system)
    assert "gamma" not in result.candidate.text
    assert {toy.topic(each.input) for each in result.suspect_labels} == {"gamma"}


def test_causes_that_differ_only_in_spelling_are_one(provider):
    spellings = itertools.cycle(
        ["misses declined cards", "Misses 'decline' card.", "missing declined_card"]
    )
    provider.script = lambda seen: re.sub(
        '(?<="cause": ")alpha', lambda _: next(spellings), world(seen)
    )
    result = toy.learn(teacher=MODELS["openai"])
    assert (result.verdict, len(result.causes)) == ("proven", 3)


def test_a_sloppy_teacher_s_replies_are_still_read(provider):
    """Small models leave out the case's number, and name blocks that are not there."""

    def script(seen):
        topics = re.findall(r"<failure.*\nTask: (\w+)", seen.user)
        if '"edit"' in seen.system:
            return json.dumps({"edit": "replace", "block": 99, "text": toy.rule(topics[0])})
        return "\n".join(json.dumps({"cause": topic}) for topic in topics)

    provider.script = script
    result = toy.learn(teacher=MODELS["openai"])
    assert (result.verdict, set(result.causes)) == ("proven", {"alpha", "beta", "gamma"})


def test_a_dear_teacher_is_asked_less(provider):
    def script(seen):
        if '"edit"' not in seen.system:
            return world(seen)
        topic = re.search(r"<failure.*\nTask: (\w+)", seen.user)[1]
        return json.dumps(
            {"edit": "add", "text": f"{toy.rule(topic)} {zlib.crc32(seen.user.encode())}"}
        )

    def teacher_calls(price, seed):
        rng = random.Random(seed)

        async def agent(task, skill):
            return toy.solve(task.input, skill.text) if rng.random() < 0.7 else "slip"

        settings = {"models": {MODELS["openai"]: {"price": [price, 0]}}, "agent_usd": 0.001}
        budget = sr.Budget(calls=1500, usd=1000)
        tasks, teacher = toy.make_tasks(300), MODELS["openai"]
        result = toy.learn(
            tasks, agent, teacher=teacher, budget=budget, workspace=f"{price}-{seed}", **settings
        )
        return result.spend.teacher_calls

    provider.script = script
    dear, cheap = ([teacher_calls(price, seed) for seed in range(3)] for price in (2000, 10))
    assert sum(dear) < 0.9 * sum(cheap)
