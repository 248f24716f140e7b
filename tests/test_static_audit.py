"""`audit --static`."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import toy
from toy_history import commit, everything

import skillratchet as sr

REPOSITORY = {
    "Makefile": "test lint: deps\n\techo\nrun-%:\n\techo\nA := a:b\n  docs2:\n",
    "package.json": json.dumps(
        {"scripts": {"build": "x", "test:unit": "x"}, "dependencies": {"lodash": "1"}}
    ),
    ".gitignore": "out/\n*.local.json\n",
    "src/app/models.py": "",
    "src/app/view.ts": "",
    "scripts/check.sh": "",
    "docs/guide one.md": "",
}


def findings(text, **files):
    commit("Start", REPOSITORY | {"setup.py": "", "legacy/db.py": "", "src/app/old.py": ""})
    commit("Remove", {"setup.py": None, "legacy/db.py": None, "src/app/old.py": None})
    commit("Instruct", {"CLAUDE.md": text} | files)
    return [(each.kind, each.subject) for each in sr.audit_static("CLAUDE.md").findings]


def test_what_is_named_and_gone_is_found():
    gone = {
        "Helpers are in `src/app/old.py`.": ("missing_path", "src/app/old.py"),
        "See src/app/never.py for more.": ("missing_path", "src/app/never.py"),
        "Bump `setup.py`.": ("missing_path", "setup.py"),
        "Queries go in `legacy/`.": ("missing_path", "legacy/"),
        "Read [this](docs/api.md#top).": ("missing_path", "docs/api.md"),
        "Copy `src/app/base.py:Base`.": ("missing_path", "src/app/base.py"),
        "Run `./scripts/deploy.sh --now`.": ("missing_script", "./scripts/deploy.sh"),
        "```sh\n$ uv run python tools/seed.py  # first\n```": ("missing_script", "tools/seed.py"),
        "Run `make lint && make -j2 docs`.": ("missing_target", "make docs"),
        "- Then:\n  ```\n  CI=1 pnpm run e2e\n  ```": ("missing_script", "npm run e2e"),
        "Use `src/app/old.py` instead of SQL.": ("missing_path", "src/app/old.py"),
        "Run `yarn typecheck`.": ("missing_script", "npm run typecheck"),
        "Also @docs/style.md.": ("missing_import", "docs/style.md"),
    }
    assert findings("\n\n".join(gone)) == list(gone.values())


def test_what_is_there_or_only_an_example_raises_no_alarm():
    fine = [
        "Use `app/models.py`, `models.py`, `./src/app/view.js`, and `src/app/models.py::User`.",
        "Run `make test`, `make run-dev X=1`, `npm run test:unit`, `npm install`; make sure of it.",
        "Read [the guide](docs/guide%20one.md), [`a/b.py`](https://localhost/a/b.py) and/or more.",
        "Builds go to `out/app.js`, `dist/main.js` and `src/app.local.json`.",
        "Name it `src/<name>/x.py`, `src/**/*.py`, `src/app/foo.py` or `path/to/thing.py`.",
        "Use a module of its own, e.g. `src/app/billing.py`. Create `src/app/plugin.py` for one.",
        "`setup.py` was removed. Send `application/json` to `/api/v1/users` on `origin/main`.",
        "Ask @someone about `@scope/package`, @types/node, `~/.config/a.toml` and `a.b.c`.",
        "We like React/Vue.js. Branches start with `feature/`. Never commit `secrets/prod.json`.",
        "Import `lodash/fp.js`. Run `yarn run lodash`, `make docs2` and `cd ../x && make all`.",
        "```\nmake the change small\n```",
        "```python\nopen('src/nothing.py')\n```",
        "```\nsrc/\n├── gone.py\n```",
        "- `make test`: runs all the checks here\n- `make lint`: runs all the checks here",
    ]
    assert findings("\n\n".join(fine)) == []


def test_imports_are_followed_and_near_duplicates_found_across_them():
    found = findings(
        "Always run the tests before you commit.\n\nSee @docs/a.md and @README.md.",
        **{
            "docs/a.md": "@b.md @../CLAUDE.md\r\n\r\n`@c.md`",
            "docs/b.md": "\ufeff- Run the tests before each commit!",
            "docs/c.md": "`src/gone.py`",
            "README.md": "`src/gone.py`",
        },
    )
    result = sr.audit_static("CLAUDE.md")
    assert found == [("near_duplicate", "CLAUDE.md:1")]
    assert [*result.files, *result.loaded_whole] == [
        "CLAUDE.md",
        "docs/a.md",
        "docs/b.md",
        "README.md",
    ]
    assert [(b.line, b.tokens) for b in result.blocks[:2]] == [(1, 10), (3, 13)]


@pytest.mark.parametrize(
    ("status", "evidence", "subjects"),
    [
        ("observed", "`src/app/old.py` broke in 12ab34cd.", ["src/app/old.py", "12ab34cd"]),
        ("validated", "`src/app/models.py` broke.", []),
        ("retired", "`src/app/old.py` broke.", []),
    ],
)
def test_a_lesson_whose_evidence_is_gone_is_flagged(status, evidence, subjects):
    lesson = f"---\nid: a\nstatus: {status}\n---\n## Rule\nCare.\n## Evidence\n- {evidence}\n"
    assert findings("Hi.", **{"lessons/a.md": lesson}) == [("lesson", each) for each in subjects]


def test_a_learned_lesson_is_flagged_once_its_tasks_are_gone():
    Path("AGENTS.md").write_text("Answer.")
    tasks = toy.make_tasks(60)
    sr.learn(tasks, toy.agent, skill=Path("AGENTS.md"), teacher=toy.Teacher())
    assert sr.audit_static("AGENTS.md", tasks=tasks).findings == []
    found = sr.audit_static("AGENTS.md", tasks=[{"id": "other", "input": "x"}]).findings
    assert [each.kind for each in found] == ["lesson"] * len(sr.log().lessons) != []


def test_the_command_needs_no_settings_and_writes_nothing():
    findings("Hello.\n\n- Fine.\n  Run `make gone`.")
    before = everything()
    line = [sys.executable, "-m", "skillratchet", "audit", "--static", "CLAUDE.md"]
    said = subprocess.run(line, capture_output=True, text=True, check=True).stdout
    assert ("CLAUDE.md:4: missing target make gone" in said, "Nothing was measured" in said) == (
        1,
        1,
    )
    assert json.loads(subprocess.check_output([*line, "--json"]))["findings"][0]["line"] == 4
    assert (everything(), Path(".skillratchet").exists()) == (before, False)
