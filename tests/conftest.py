import os
import shutil
import socket
from pathlib import Path

import pytest
from hypothesis import settings
from mock_provider import MockProvider

from benchmarks.simulated import SHARED

settings.register_profile("quick", max_examples=150, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
PROVIDER_PREFIXES = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "CLAUDE_", "CODEX_")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own folder and no real key, and every provider's URL is a closed port."""
    monkeypatch.chdir(tmp_path)
    for name in [name for name in os.environ if name.startswith(PROVIDER_PREFIXES)]:
        monkeypatch.delenv(name)
    for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
        monkeypatch.setenv(name, "http://127.0.0.1:9")
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")


@pytest.fixture
def provider(monkeypatch):
    with MockProvider() as mock:
        monkeypatch.setenv("OPENAI_BASE_URL", f"{mock.url}/v1")
        monkeypatch.setenv("ANTHROPIC_BASE_URL", mock.url)
        monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", mock.url)
        for name in ("OPENAI", "ANTHROPIC", "GEMINI"):
            monkeypatch.setenv(f"{name}_API_KEY", f"dummy-key-for-{name}")
        yield mock


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("skillratchet.runner.calls.FIRST_PAUSE", 0.01)


def need(present, what):
    if not present:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"needs {what}")


@pytest.fixture(scope="session")
def shared():
    need(SHARED.is_dir(), f"the shared data in {SHARED}")
    return SHARED


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while it is open, this thread has a running event loop."""
    from playwright.sync_api import sync_playwright

    need(chromium := shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser):
    """A script's error, or anything that the page's policy refuses, fails the test."""
    with browser.new_context() as context:
        page, errors = context.new_page(), []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda said: "Policy" in said.text and errors.append(said.text))
        yield page
    assert errors == []


@pytest.fixture
def sandbox():
    need(shutil.which("bwrap"), "bubblewrap")


@pytest.fixture
def programs(provider, sandbox):
    """The mock, once it is sure that only the pinned programs can run, and reach only it."""
    pinned = Path(__file__).parent / "programs/node_modules/.bin"
    need(os.environ["PATH"].startswith(str(pinned)), "tests/programs/offline; `make test` uses it")
    need(all((pinned / name).exists() for name in ("claude", "codex")), "`make test` to install")
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    return provider
