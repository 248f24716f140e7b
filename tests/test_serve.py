import json
import os
import shutil
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

import pytest
import toy
from playwright.sync_api import expect, sync_playwright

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


def test_the_page_follows_a_run_and_its_button_retries(server):
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs chromium")
    with sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(server["url"])
        expect(page.locator("h1")).to_contain_text("No graph has run")
        block()
        expect(page.locator("h1")).to_have_text("g is blocked")
        expect(page.locator("svg .node.blocked")).to_contain_text("review/check")
        expect(page.locator("#loops .force_terminated")).to_have_count(1)
        expect(page.locator("#attempts tr")).to_have_count(7)
        expect(page.locator("#blocked")).to_contain_text(HOSTILE)
        page.get_by_label("Note for the node").fill("Let it pass.")
        page.get_by_role("button", name="Retry and run").click()
        expect(page.locator("h1")).to_have_text("g is completed", timeout=30_000)
        expect(page.locator("#blocked")).to_be_hidden()
        assert (page.title(), errors) == ("g: completed · skillratchet", [])
        page.get_by_role("link", name="artifact.html").last.click()
        expect(page.locator("pre")).to_have_text(HOSTILE)
