import json
import subprocess
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
import toy
from playwright.sync_api import expect

import skillratchet as sr

HOSTILE = "<img src=x onerror=document.title='owned'>"
GRAPH = """
nodes:
  - {id: impl, run: 'echo "$SKILLRATCHET_GOAL" > $SKILLRATCHET_OUT/artifact.html'}
  - id: review
    graph:
      nodes:
        - {id: check, run: 'cat $SKILLRATCHET_IN/*; [ "$SKILLRATCHET_NOTE" = "Let it pass." ]'}
edges:
  - {from: impl, to: review, produces: [artifact]}
  - {from: review, to: impl, condition: fail}
max_steps_back: 2
"""


@pytest.fixture
def server():
    with subprocess.Popen(
        toy.command("serve", "--json"), stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            yield json.loads("".join(child.stdout.readline() for _ in range(5)))
        finally:
            child.terminate()


def block():
    Path("g.yaml").write_text(GRAPH)
    toy.cli("graph", "run", "g.yaml", "--input", HOSTILE, code=1)


def ask(server, path, body=None, **headers):
    headers = {"Authorization": f"Bearer {server['token']}"} | headers
    data = None if body is None else json.dumps(body).encode()
    request = urllib.request.Request(f"http://127.0.0.1:{server['port']}{path}", data, headers)
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return reply.status, json.load(reply)
    except urllib.error.HTTPError as error:
        return error.code, json.load(error)


def test_the_api_retries_a_blocked_node_only_for_its_own_user(server):
    assert ask(server, "/status")[0] == 404
    block()
    retry = "/nodes/review/check/retry"
    refusals = [
        ask(server, retry, {}, Authorization=""),
        ask(server, "/", Authorization="Bearer wrong"),
        ask(server, retry, {}, Origin="http://other.test"),
        ask(server, retry, {}, Host=f"other.test:{server['port']}"),
        ask(server, retry, {"steps": -1}),
        ask(server, "/nodes/impl/retry", {}),
        ask(server, "/nodes/nobody/retry", {}),
    ]
    assert [status for status, _ in refusals] == [401, 401, 403, 403, 400, 409, 404]
    assert ask(server, "/status")[1]["nodes"] == toy.cli_json("graph", "status")["nodes"]
    status, run = ask(server, retry, {"note": "Let it pass.", "steps": 1})
    assert (status, run["nodes"]["review/check"]["status"], run["max_steps_back"]) == (
        200,
        "ready",
        3,
    )
    toy.cli("graph", "run")
    assert ask(server, "/runs")[1][0]["status"] == "completed"


def test_the_page_follows_a_run_and_its_button_retries(server, page):
    page.goto(server["url"])
    expect(page.locator("h1")).to_contain_text("Nothing has run")
    block()
    expect(page.locator("h1")).to_have_text("g is blocked")
    expect(page.locator("svg .node.blocked:visible")).to_contain_text("review/check")
    expect(page.locator("#loops .force_terminated")).to_have_count(1)
    expect(page.locator("#attempts tr")).to_have_count(7)
    expect(page.locator("#blocked")).to_contain_text(HOSTILE)
    page.goto(server["url"] + "&run=1")
    (note := page.get_by_label("Note for the node")).fill("Let it pass.")
    page.locator("#attempts td").first.evaluate("cell => cell.textContent = 'stale'")
    sr.run(toy.make_tasks(3), toy.agent)
    expect(page.locator("#attempts")).not_to_contain_text("stale")
    expect(note).to_be_focused()
    expect(note).to_have_value("Let it pass.")
    page.get_by_role("button", name="Retry and run").click()
    expect(page.locator("h1")).to_have_text("g is completed", timeout=30_000)
    expect(page.locator("#blocked")).to_be_hidden()
    assert page.title() == "g: completed · skillratchet"
    page.get_by_role("link", name="artifact.html").last.click()
    expect(page.locator("pre")).to_have_text(HOSTILE)


def test_it_follows_learn_and_opens_held_out_traces_only_by_its_button(server, page):
    page.goto(server["url"])
    go_on = Event()

    def agent(task, skill):
        go_on.wait()
        return sr.Reply(toy.solve(task.input, skill.text), trace=f"<{task.id}>")

    with ThreadPoolExecutor() as pool:
        learning = pool.submit(toy.learn, agent=agent, budget=sr.Budget(calls=400))
        try:
            expect(page.locator("h1")).to_have_text("Run 1 is running", timeout=30_000)
            expect(page.locator("header")).to_contain_text("/400 calls", timeout=30_000)
        finally:
            go_on.set()
    expect(page.locator("h1")).to_contain_text("Proven", timeout=30_000)
    page.get_by_role("link", name="All runs").click()
    page.get_by_label("A: a run or a version").fill("v1")
    page.get_by_label("B", exact=True).fill("v2")
    page.keyboard.press("Enter")
    wins = learning.result().evidence.wins
    expect(page.locator(".withheld")).to_contain_text(f"{wins} validation tasks")
    assert (page.locator(".task").count(), sr.log().openings) == (0, [])
    page.get_by_role("button", name="Open them").click()
    expect(page.locator(".task")).to_have_count(wins, timeout=30_000)
    page.reload()
    (opening,) = sr.log().openings
    shown = set(page.locator(".task summary b").all_inner_texts())
    assert shown == set(opening.tasks["validation"])
    page.goto(server["url"] + "&a=1&b=skillratchet.toml")
    expect(page.locator("header")).to_contain_text("Name a run's number or a version")
