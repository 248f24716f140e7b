"""Providers that misbehave, and the short way for plain requests against the library's own."""

import asyncio
import json
import os
import random
import re
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
import toy
from genai_prices import Usage, calc_price
from genai_prices.data_snapshot import get_snapshot
from mock_provider import MODELS, WRITERS, Fail, Say
from test_hosted import add

import skillratchet as sr
from skillratchet.models.hosted import URL_VARIABLES
from skillratchet.models.known_forms import known_request
from skillratchet.models.library import Library
from skillratchet.models.plain import cut_stencil
from skillratchet.models.prices import Tokens, listed_tariff
from skillratchet.models.spec import Endpoint, ModelOptions
from skillratchet.models.wire import Wire

every_api = pytest.mark.parametrize("api", MODELS)
pytestmark = pytest.mark.usefixtures("quick_retries")
ONE = [{"input": "What is 2 + 3?", "answer": "5"}]
CACHED = {
    "openai": {
        "usage": {
            "prompt_tokens": 900,
            "completion_tokens": 70,
            "total_tokens": 970,
            "prompt_tokens_details": {"cached_tokens": 500},
            "completion_tokens_details": {"reasoning_tokens": 60},
        }
    },
    "anthropic": {
        "usage": {
            "input_tokens": 100,
            "output_tokens": 70,
            "cache_read_input_tokens": 500,
            "cache_creation_input_tokens": 300,
        }
    },
    "gemini": {
        "usageMetadata": {
            "promptTokenCount": 900,
            "candidatesTokenCount": 10,
            "thoughtsTokenCount": 60,
            "cachedContentTokenCount": 500,
        }
    },
}


@every_api
@pytest.mark.parametrize(
    "skill", ["", 'Say "SKILLRATCHET_USER" \\1 \u00e9\U0001f600\n\tand {more}.']
)
@pytest.mark.parametrize("temperature", [None, 1])
@pytest.mark.filterwarnings("ignore:Sampling parameters")
def test_the_short_way_sends_and_reads_what_the_library_does(
    api, skill, temperature, provider, monkeypatch
):
    given = {"skill": skill, "models": {MODELS[api]: {"temperature": temperature}}}
    provider.script = lambda seen: WRITERS[api](Say("5")) | CACHED[api]
    tasks = [{"input": 'SKILLRATCHET_SYSTEM", "x": "\\', "answer": "5"}]
    with monkeypatch.context() as patch:
        patch.setattr("skillratchet.models.library.Tokens", None)  # only the long way uses it
        short = sr.run(tasks, MODELS[api], **given).spend
    monkeypatch.setattr("skillratchet.models.client.is_plain", lambda request: False)
    long = sr.run(tasks, MODELS[api], **given, again=True).spend
    assert provider.seen[0] == provider.seen[1]
    assert (short.usd, short.input_tokens, short.output_tokens) == (long.usd, 900, 70)
    assert (long.input_tokens, long.output_tokens, len(provider.seen)) == (900, 70, 2)


def listing(api):
    return get_snapshot().find_provider(None, api.replace("gemini", "google"), None)


def essence(sent):
    about_client = re.compile(r"user-agent|accept|x-(stainless|server-timeout|goog-api-client).*")
    headers = {name: each for name, each in sent.headers.items() if not about_client.match(name)}
    return sent.url, headers, json.loads(sent.body)


@every_api
@pytest.mark.filterwarnings("ignore:.* is deprecated")
@pytest.mark.parametrize("url", [None, "http://127.0.0.1:9/own/"])
def test_each_known_request_is_the_one_that_the_library_writes(api, url, monkeypatch):
    for variable in URL_VARIABLES.values():
        monkeypatch.delenv(variable)
    names = [each.id for each in listing(api).models] + ["llama3.2:3b", "qwen/qwen3-32b"]
    options, checked = ModelOptions(max_tokens=50, url=url), []

    async def check():
        wire = Wire(1)
        await wire.aclose()  # so that nothing can be sent
        for name, system in product(names, (True, False)):
            endpoint = Endpoint(api, name, url, "key", options)
            if known := known_request(endpoint, system):
                cut = await cut_stencil(Library(endpoint, wire).send, system)
                assert essence(known) == essence(cut.sent), name
                checked.append(name)

    with ThreadPoolExecutor() as apart:
        apart.submit(asyncio.run, check()).result()
    assert len(checked) > len(names)


@every_api
def test_a_plain_run_does_not_import_the_library(api, provider):
    toy.write_project(toy.make_tasks(2))
    line = toy.command("run", "--agent", MODELS[api])
    done = subprocess.run([line[0], "-Ximporttime", *line[1:]], capture_output=True, text=True)
    assert (len(provider.seen), "aiohttp" in done.stderr) == (2, True)
    assert "pydantic_ai" not in done.stderr


@pytest.mark.parametrize("model", ["anthropic:claude-sonnet-4-6", "openai:gpt-oss-20b"])
@pytest.mark.parametrize("tools", [[], [add]])
def test_nothing_is_put_before_the_skill(model, tools, provider):
    sr.run(ONE, model, skill="Be brief.", tools=tools)
    assert provider.seen[0].system == "Be brief."


def test_a_proxy_is_used_also_without_a_scheme_and_a_useless_one_costs_nothing(
    provider, monkeypatch
):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:9")
    run = sr.run(ONE, MODELS["openai"])
    assert (run.status, run.spend.usd, "proxy" in run.reason) == ("incomplete", 0, True)
    monkeypatch.setenv("ALL_PROXY", provider.url.removeprefix("http://"))
    assert (sr.run(ONE, MODELS["openai"]).status, len(provider.seen)) == ("done", 1)


@every_api
def test_every_listed_model_costs_what_the_price_list_says(api):
    rng, listed = random.Random(0), listing(api)
    tariffs = {each.id: listed_tariff(api, each.id, None) for each in listed.models}
    assert sum(map(bool, tariffs.values())) > 10
    for model, tariff in tariffs.items():
        for size in (10, 3000, 99_999, 300_000) if tariff else ():
            used = Tokens(size, *(rng.randrange(size // 2) for _ in range(3)))
            price = calc_price(Usage(**vars(used)), model, provider_id=listed.id).total_price
            assert tariff(used) == pytest.approx(float(price), abs=1e-11), model


@every_api
def test_half_a_reply_is_a_fault_that_may_have_been_billed(api, provider):
    provider.script = lambda seen: Say("5", half=len(provider.seen) == 1)
    run = sr.run(ONE, MODELS[api])
    assert (run.score, run.spend.faults, len(provider.seen)) == (1, 1, 2)
    assert 0 < run.spend.soft_usd < run.spend.usd


@every_api
@pytest.mark.parametrize("body", [{}, {"error": {"message": "The upstream is down."}}])
def test_a_200_that_holds_no_reply_is_a_fault(api, body, provider):
    provider.script = lambda seen: body if len(provider.seen) == 1 else "5"
    run = sr.run(ONE, MODELS[api])
    assert (run.score, run.spend.faults) == (1, 1)


@pytest.mark.parametrize("reason", ["error", "abort", "insufficient_system_resource"])
def test_a_reply_that_the_server_broke_off_is_a_fault(reason, provider):
    broken = WRITERS["openai"](Say("The ans"))
    broken["choices"][0]["finish_reason"] = reason
    provider.script = lambda seen: broken if len(provider.seen) == 1 else "5"
    run = sr.run(ONE, MODELS["openai"])
    assert (run.score, run.spend.faults) == (1, 1)


def test_a_gateway_s_deadline_and_its_odd_header_blame_no_agent(provider):
    provider.script = lambda seen: Fail(
        400, "context deadline exceeded", headers={"X-A": "caf\xe9"}
    )
    run = sr.run(ONE, MODELS["openai"])
    assert (run.status, "deadline" in run.reason, len(provider.seen)) == ("incomplete", True, 1)


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("OPENAI_API_KEY", "\u201cdummy-key\u201d", "OPENAI_API_KEY has a quote"),
        ("OPENAI_API_KEY", "dummy\nkey", "OPENAI_API_KEY has a quote"),
        ("OPENAI_BASE_URL", "http://me:word@127.0.0.1:9/v1", "no user, password or query"),
        ("OPENAI_BASE_URL", "http://127.0.0.1:9/v1?version=1", "no user, password or query"),
    ],
)
def test_what_could_never_be_sent_is_refused(variable, value, message, provider, monkeypatch):
    monkeypatch.setenv(variable, value)
    with pytest.raises(sr.UserError, match=message):
        sr.run(ONE, MODELS["openai"])


def test_a_fault_s_message_does_not_quote_its_task():
    def agent(task, skill):
        raise sr.OperationalError(f"upstream rejected {task.input} today", fatal=True)

    run = sr.run([{"input": "What is the sealed question?", "answer": "5"}], agent)
    assert "upstream rejected [the task's input] today" in run.reason


@every_api
def test_a_refusal_is_paid_for_once_and_counted_apart(api, provider):
    provider.script = lambda seen: Say(refused=True)
    run = sr.run(ONE, MODELS[api])
    assert (run.score, run.failures, len(provider.seen)) == (0, {"crash": 1}, 1)
    assert "the provider refused to answer" in run.rollouts[0].feedback
    assert run.spend.usd > run.spend.soft_usd == 0


@every_api
def test_a_reply_that_is_cut_at_the_token_limit_is_scored_and_marked(api, provider):
    provider.script = lambda seen: Say("5", cut_off=True)
    (rollout,) = sr.run(ONE, MODELS[api]).rollouts
    assert (rollout.score, "cut off at the token limit" in rollout.trace) == (1, True)


@every_api
def test_a_reply_without_usage_is_kept_at_its_reserve(api, provider):
    provider.script = lambda seen: Say("5", usage=False)
    run = sr.run(ONE, MODELS[api])
    assert (run.score, len(provider.seen)) == (1, 1)
    assert run.spend.usd == run.spend.soft_usd > 0


def test_concurrency_adapts_to_a_rate_limit_and_grows_again(provider):
    lock, running, widths = threading.Lock(), [], []

    def script(seen):
        with lock:
            if len(running) >= 4 and len(widths) < 150:
                return Fail(429, "Slow down", headers={"Retry-After": "0"})
            running.append(seen)
            widths.append(len(running))
        time.sleep(0.03)
        with lock:
            running.remove(seen)
        return "right"

    provider.script = script
    run = sr.run(toy.make_tasks(300), MODELS["openai"], concurrency=64)
    assert (run.score, run.spend.faults) == (1, len(provider.seen) - 300)
    assert run.spend.faults < 150  # with 64 at once throughout, there are over a thousand
    assert max(widths[150:]) > 4


def test_a_rate_limit_that_never_lifts_stops_the_run_after_few_requests(provider):
    provider.script = lambda seen: Fail(429, "Slow down", headers={"Retry-After": "0.01"})
    run = sr.run(toy.make_tasks(500), MODELS["openai"])
    assert (run.status, run.spend.usd, "Slow down" in run.reason) == ("incomplete", 0, True)
    assert len(provider.seen) < 100


class RateLimitError(Exception):
    """As a client library raises it inside a user's function."""

    status_code = 429

    def __init__(self, message, headers=()):
        super().__init__(message)
        self.headers = dict(headers)


@pytest.mark.parametrize(
    ("error", "is_retried"),
    [
        (RateLimitError("{'details': {'error_code': 'enforced_spend_limit_reached'}}"), False),
        (RateLimitError("Request too large for m in organization o on tokens per min"), False),
        (RateLimitError("{'quotaId': 'RequestsPerDayPerModel', 'retryDelay': '9s'}"), False),
        (RateLimitError("You exceeded your current quota {'retryDelay': '0.01s'}"), True),
        (RateLimitError("Slow down", {"retry-after-ms": "10", "retry-after": "900"}), True),
    ],
)
def test_a_429_is_retried_only_if_waiting_can_help(error, is_retried):
    errors = [error]

    def agent(task, skill):
        if errors:
            raise errors.pop()
        return "5"

    assert sr.run(ONE, agent).status == ("done" if is_retried else "incomplete")


def test_a_tool_call_that_gemini_could_not_form_is_the_agent_s_failure(provider):
    ending = {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}
    provider.script = lambda seen: WRITERS["gemini"](Say()) | ending
    assert (sr.run(ONE, MODELS["gemini"]).failures, len(provider.seen)) == ({"crash": 1}, 1)


def test_a_rate_limit_on_the_call_that_is_to_show_the_cost():
    errors = [sr.OperationalError(retry_after=0.01)] * 3

    def agent(task, skill):
        if errors:
            raise errors.pop()
        return sr.Reply("right", usd=0.01)

    assert sr.run(toy.make_tasks(20), agent, budget=sr.Budget(usd=1)).score == 1


def test_a_full_temporary_folder_is_no_failure_of_the_agent():
    run = sr.run(ONE, "command:echo 5 | cat > /dev/full")
    assert (run.status, "has no room" in run.reason) == ("incomplete", True)
