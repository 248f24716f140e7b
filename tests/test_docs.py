import re
from dataclasses import fields
from pathlib import Path

import pytest

from skillratchet.api.config import load_settings
from skillratchet.api.settings import Settings
from skillratchet.cli.flags import Flags

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(language):
    return [
        pytest.param(code, id=page.name)
        for page in PAGES
        for code in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)
    ]


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_run_and_their_assertions_hold(code):
    assert "\nassert " in code
    exec(code, {})


@pytest.mark.parametrize("text", examples("toml"))
def test_toml_examples_are_valid_settings(text):
    Path("skillratchet.toml").write_text(text)
    assert load_settings(None, {})["agent"]


def test_every_setting_is_documented_and_has_a_flag():
    settings = set(Settings.model_fields) - {"folder"}
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs/commands.md").read_text()))
    assert settings <= documented
    assert settings - {field.name for field in fields(Flags)} == {"budget", "models"}
