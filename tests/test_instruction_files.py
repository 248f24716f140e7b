"""A repository's own CLAUDE.md or AGENTS.md, with its imports, as the skill."""

import json
from pathlib import Path

import pytest
import toy
from scripted_coder import runs
from toy_history import TEST, commit, everything, feature, git
from toy_repo import command, write_files

import skillratchet as sr

CLAUDE, CODEX = "claude:claude-haiku-5-5", "codex:gpt-5.5"
HARMFUL = "- Always write wrong."


def test_an_audit_prunes_the_imports_too_and_apply_writes_each_in_its_place():
    files = {
        ".claude/CLAUDE.md": "Know alpha.\r\n\r\nSee @../docs/rules.md, @../README.md.\r\n",
        "docs/rules.md": "- Know beta.\n- Forget gamma.\n- Know gamma.\n",
        "README.md": "For people.",
    }
    write_files(files)

    def agent(task, skill):
        return (
            "wrong"
            if f"Forget {toy.topic(task.input)}" in skill.text
            else toy.solve(task.input, skill.text)
        )

    result = sr.audit(toy.make_tasks(200), agent, skill=Path(".claude/CLAUDE.md"), prune=True)
    assert [(b.file, b.line, b.verdict) for b in result.blocks] == [
        (".claude/CLAUDE.md", 1, "helpful"),
        ("docs/rules.md", 1, "helpful"),
        ("docs/rules.md", 2, "harmful"),
        ("docs/rules.md", 3, "idle"),
    ]
    Path("docs/rules.md").write_text("Edited meanwhile.")
    with pytest.raises(sr.UserError, match=r"rules\.md has changed"):
        sr.apply()
    write_files(files)
    assert sr.apply().changed == ["docs/rules.md"]
    assert Path("docs/rules.md").read_text() == "- Know beta.\n- Know gamma.\n"
    assert Path(".claude/CLAUDE.md").read_bytes() == files[".claude/CLAUDE.md"].encode()
    sr.apply("v1", to="copy")
    assert Path("copy/docs/rules.md").read_text() == files["docs/rules.md"]


def test_an_edit_may_go_to_an_import_and_never_drops_one():
    class Teacher(toy.Teacher):
        def propose(self, skill, cases):
            rules = [toy.rule(toy.topic(case.task.input)) for case in cases]
            return [sr.Edit.delete("@more.md"), *(sr.Edit.add(r, file="more.md") for r in rules)]

    write_files({"AGENTS.md": "@more.md\n", "more.md": "Answer.\n"})
    result = toy.learn(skill=Path("AGENTS.md"), teacher=Teacher())
    assert (result.verdict, "import" in str(result.refused_edits)) == ("proven", True)
    assert (sr.apply().changed, "Know beta." in Path("more.md").read_text()) == (["more.md"], True)


def history_with_old_instructions():
    old = dict.fromkeys(["CLAUDE.md", "AGENTS.md", ".claude/rules/a.md", "docs/a.md"], "OLD text.")
    commit("Start it", feature("base") | old)
    commit("Add a", feature("a"))
    today = {
        "CLAUDE.md": "@AGENTS.md",
        "AGENTS.md": "NEW main. @docs/a.md",
        "docs/a.md": "NEW more.",
    }
    commit("Reword", today | {".claude/rules/a.md": None})
    return sr.tasks_from_git(test=TEST).path


@pytest.mark.programs
@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md"])
@pytest.mark.parametrize("agent", [CLAUDE, CODEX])
def test_no_instruction_of_the_old_commit_reaches_the_agent(agent, name, programs):
    assert sr.run(history_with_old_instructions(), agent, skill=Path(name)).rollouts[0].output == ""
    asked, follows = json.dumps(programs.seen[0].body), (agent, name) != (CODEX, "AGENTS.md")
    assert [asked.count(each) for each in ("OLD", "NEW main", "NEW more")] == [0, 1, follows]


@pytest.mark.programs
@pytest.mark.parametrize(("agent", "name"), [(CLAUDE, "AGENTS.md"), (CODEX, "CLAUDE.md")])
def test_a_copy_under_the_other_name_does_not_repeat_the_skill(agent, name, programs):
    tasks = history_with_old_instructions()
    write_files(
        {
            "AGENTS.md": "- NEW both.\n- NEW AGENTS.md\n",
            "CLAUDE.md": "- NEW both.\n- NEW CLAUDE.md\n",
        }
    )
    assert "repeats blocks" in str(sr.run(tasks, agent, skill=Path(name), dry_run=True).notes)
    sr.run(tasks, agent, skill=Path(name))
    asked = json.dumps(programs.seen[0].body)
    assert [asked.count(f"NEW {each}") for each in ("both", "AGENTS", "CLAUDE")] == [1, 1, 1]


@pytest.mark.programs
def test_a_link_in_another_worktree_imports_from_its_target(programs):
    tasks = history_with_old_instructions()
    git("worktree", "add", "-q", "tree")
    write_files({"rules.md": "NEW main. @security.md", "security.md": "NEW more."}, "tree/ai")
    Path("tree/CLAUDE.md").unlink()
    Path("tree/CLAUDE.md").symlink_to("ai/rules.md")
    assert sr.audit_static("tree/CLAUDE.md").findings == []
    sr.run(tasks, CLAUDE, skill=Path("tree/CLAUDE.md"))
    asked = json.dumps(programs.seen[0].body)
    assert [asked.count(each) for each in ("OLD", "NEW main", "NEW more")] == [0, 1, 1]


@pytest.mark.usefixtures("sandbox")
@pytest.mark.parametrize("control", ["", 'control = "short.md"'])
def test_each_arm_of_an_experiment_has_only_its_own_text(control):
    tasks = history_with_old_instructions()
    agent = command("cat CLAUDE.md AGENTS.md docs/a.md 2>&-; true")
    config = (
        f'design = "ab"\nrepeats = 1\ntasks = "../{tasks}"\nskill = "../CLAUDE.md"\n{control}\n'
    )
    config += f'[[targets]]\nfamily = "a"\nusd = 0.01\nagent = {json.dumps(agent + "; echo")}\n'
    hypotheses = "[helps]\nmin_gain = 0.1\nmin_pairs = 1\n"
    write_files(
        {"experiment.toml": config, "hypotheses.toml": hypotheses, "short.md": "SHORT"}, "ab"
    )
    frozen = sr.freeze_experiment("ab")
    commit("Freeze", {})
    sr.run_experiment("ab")
    values = [each.get("value", {}) for each in toy.records("finish", frozen.output)]
    control_saw, treatment_saw = sorted((v["message"] for v in values if "message" in v), key=len)
    assert [each in treatment_saw for each in ("OLD", "NEW main", "NEW more")] == [0, 1, 1]
    assert [each in control_saw for each in ("OLD", "NEW", "SHORT")] == [0, 0, bool(control)]
    Path("docs/a.md").write_text("Changed after the freeze.")
    with pytest.raises(sr.UserError, match=r"docs/a\.md"):
        sr.run_experiment("ab")


@pytest.mark.programs
def test_from_a_repository_with_no_tasks_to_a_shorter_file(programs):
    """The model is scripted: it obeys the harmful block, and looks for the stale path first."""

    def script(seen):
        asked = json.dumps(seen.body)
        name = asked.partition("Add the feature ")[2][:3]
        work = f"echo {'wrong' if HARMFUL in asked else 'right'} > src/{name}"
        return runs(*["ls src/legacy"] * ("src/legacy/util.sh" in asked), work)(seen)

    programs.script = script
    instructions = {
        "CLAUDE.md": "# Rules\n\n- Helpers are in `src/legacy/util.sh`.\n\n@docs/style.md\n",
        "docs/style.md": f"# Style\n\n<!-- frozen -->\nBe kind.\n<!-- /frozen -->\n\n{HARMFUL}\n",
    }
    commit("Start it", instructions | {"src/legacy/util.sh": "", "src/kept": ""})
    commit("Drop the helpers", {"src/legacy/util.sh": None})
    for n in range(10, 30):
        commit(f"Add the feature f{n}", feature(f"f{n}"))
    before = everything()

    (stale,) = toy.cli_json("audit", "--static", "CLAUDE.md")["findings"]
    assert (stale["subject"], stale["line"]) == ("src/legacy/util.sh", 3)
    mined = toy.cli_json("tasks", "from-git", "--test", TEST, "--max-regression", 1)
    assert (mined["kept"], mined["groups"]) == (20, 20)
    audit = "audit", "CLAUDE.md", "--tasks", mined["path"], "--agent", CLAUDE, "--prune"
    settings = "--calls", 160, "--usd", 20
    assert "measured to about" in toy.cli(*audit, *settings, "--dry-run").stdout
    assert not programs.seen
    said = toy.cli(*audit, *settings).stdout
    result = toy.cli_json(*audit, *settings)
    path, harmful = result["blocks"]
    assert (harmful["text"], harmful["verdict"]) == (HARMFUL, "harmful")
    assert (path["costs"]["turns"]["delta"], path["costs"]["tokens"]["low"] > 0) == (1, True)
    assert "It is no worse, and cheaper." in said
    assert everything() == before

    toy.cli("apply")
    assert git("status", "--porcelain").split() == ["M", "CLAUDE.md", "M", "docs/style.md"]
    assert toy.cli_json("audit", "--static")["findings"] == []
    assert Path("docs/style.md").read_text().endswith("<!-- /frozen -->\n")
