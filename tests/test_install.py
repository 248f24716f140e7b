"""The package as users install it. Its dependencies come from the development environment."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.timeout(900)


def python(*arguments, **variables):
    line = [sys.executable, *map(str, arguments)]
    done = subprocess.run(
        line, capture_output=True, text=True, env=os.environ | variables, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def wheel():
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", "dist", ROOT)
    return next(Path("dist").glob("*.whl"))


def installed(source, folder):
    """Its files, but for compiled ones."""
    offline = ("--no-deps", "--no-index", "--no-build-isolation", "--no-compile")
    python("-m", "pip", "install", *offline, "--target", folder, source)
    return {path.relative_to(folder) for path in Path(folder).glob("skillratchet/**/*")}


@pytest.mark.model
def test_the_demo_runs_outside_the_checkout():
    files, site = installed(wheel(), "site"), Path("site").resolve()
    assert files == installed(f"git+{ROOT.as_uri()}", "from-git")
    assert {path.relative_to(ROOT / "src") for path in (ROOT / "src").rglob("*.md")} <= files
    assert str(site) in python(
        "-c", "import skillratchet; print(skillratchet)", PYTHONPATH=str(site)
    )
    result = json.loads(python("site/bin/skillratchet", "demo", "--json", PYTHONPATH=str(site)))
    assert result["verdict"] == "proven"
    assert "+Example: " in result["diff"]


def test_the_base_install_needs_no_extra_and_names_the_one_that_is_missing():
    script = """
import sys
sys.modules.update(dict.fromkeys(
    ["torch", "transformers", "pydantic_ai", "openpyxl", "pyarrow", "scipy"]
))
import skillratchet as sr
tasks = [{"input": f"q{n}", "answer": "a"} for n in range(30)]
print(sr.learn(tasks, lambda task, skill: "a" if skill.text else "b").verdict)
for source, agent in [(tasks, "local:x"), (tasks, "gemini:x"), ("t.xlsx", "command:cat")]:
    try:
        sr.run(source, agent)
    except sr.UserError as error:
        print(error)
"""
    verdict, local, gemini, xlsx = python("-c", script).splitlines()
    assert verdict == "proven"
    assert "extra 'local'. Run: pip install 'torch" in local
    assert "'pydantic-ai-slim[google]" in gemini
    assert xlsx.endswith("pip install 'openpyxl>=3.1'")
