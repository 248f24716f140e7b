"""The real Claude Code and Codex, with a scripted model."""

import json
import time
from pathlib import Path

import pytest
import toy
from mock_provider import Fail, Say
from scripted_coder import runs, shell
from toy_repo import SOLVE, tasks, write_files

import skillratchet as sr

CLAUDE, CODEX = "claude:claude-haiku-5-5", "codex:gpt-5.5"
SKILL = "---\nname: words\ndescription: Which word to write.\n---\n\nThe word to write is right.\n"
pytestmark = [pytest.mark.programs, pytest.mark.usefixtures("programs", "quick_retries")]
both = pytest.mark.parametrize("agent", [CLAUDE, CODEX])


def first_request(mock):
    return json.dumps(mock.seen[0].body)


@both
def test_it_solves_a_task_with_only_its_own_key_and_its_cost_is_booked(agent, programs):
    programs.script = runs(
        f"{SOLVE}; env | grep -c dummy-key; cat /proc/*/environ | grep -ao 'for-[A-Z]*'"
    )
    run = sr.run(tasks(), agent, skill="Mind the gap.")
    own = "ANTHROPIC" if agent == CLAUDE else "OPENAI"
    assert (run.score, programs.seen[0].key) == (1, f"dummy-key-for-{own}")
    seen = programs.seen[1].tool_results[0].rpartition("Output:")[2].split()
    assert set(seen) == {"0", f"for-{own}"}
    assert "Mind the gap." in first_request(programs)
    assert (run.spend.input_tokens, run.spend.output_tokens, run.spend.usd > 0) == (200, 20, True)
    assert run.spend.soft_usd == (0 if agent == CLAUDE else run.spend.usd)
    assert not any(b"dummy-key-for" in content for content in toy.files_on_disk().values())


def test_a_subscription_token_serves_and_no_credential_is_refused(programs, monkeypatch):
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    with pytest.raises(sr.UserError, match="ANTHROPIC_API_KEY or CLAUDE_CODE_OAUTH_TOKEN"):
        sr.run(tasks(), CLAUDE)
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", "dummy-subscription")
    sr.run(tasks(), CLAUDE)
    assert programs.seen[0].key == "dummy-subscription"


@pytest.mark.parametrize(
    ("agent", "reading"),
    [
        (CLAUDE, Say(tool=("Skill", {"skill": "words"}))),
        (CODEX, Say(tool=("exec_command", {"cmd": "cat .agents/skills/words/SKILL.md"}))),
        (CLAUDE, "No need."),
        (CODEX, "No need."),
    ],
)
def test_the_trace_says_whether_an_agent_skill_was_read(agent, reading, programs):
    programs.script = lambda seen: "Done." if seen.tool_results else reading
    (done,) = sr.run(tasks(), agent, skill=SKILL).rollouts
    assert done.trace.startswith(f"The skill was {'not ' * isinstance(reading, str)}read.")
    assert ("Which word" in first_request(programs), "is right" in first_request(programs)) == (
        True,
        False,
    )


@both
@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md"])
@pytest.mark.parametrize("layout", ["alone", "linked", "imported"])
def test_an_instruction_file_replaces_the_repository_s_own(agent, name, layout, programs):
    source = tasks(repo={"AGENTS.md" if layout != "alone" else name: "The old text."})
    if layout == "linked":
        Path("repo/CLAUDE.md").symlink_to("AGENTS.md")
    elif layout == "imported":
        write_files({"repo/CLAUDE.md": "@AGENTS.md\n"})
    write_files({name: "The new text."})
    assert sr.run(source, agent, skill=Path(name)).rollouts[0].output == ""
    other_file = (agent, name, layout) == (CODEX, "CLAUDE.md", "imported")
    counts = [first_request(programs).count(f"The {age} text.") for age in ("new", "old")]
    assert counts == [1, other_file]


@both
@pytest.mark.parametrize(
    ("reply", "requests"),
    [
        (Fail(401), 1),
        (Fail(429, "You exceeded your current quota", "insufficient_quota"), 1),
        (Fail(400, "Your credit balance is too low"), 1),
        (Fail(403, "flagged under our usage policies"), 1),
        (Fail(500), 4),
        (Fail(0), 4),
    ],
)
def test_a_provider_s_fault_is_never_a_score(agent, reply, requests, programs):
    programs.script = lambda seen: reply
    run = sr.run(tasks(), agent)
    assert (run.status, len(programs.seen), run.spend.calls) == ("incomplete", requests, 0)


@both
def test_an_attempt_that_meets_a_fault_keeps_its_cost(agent, programs):
    solving = runs(SOLVE)
    programs.script = lambda seen: Fail(500) if len(programs.seen) == 2 else solving(seen)
    run = sr.run(tasks(), agent)
    assert (run.score, run.spend.faults, run.spend.input_tokens) == (1, 1, 300)


@both
@pytest.mark.parametrize(
    ("script", "settings", "failure"),
    [
        (lambda seen: shell(seen, f"{SOLVE}; sleep 0.1"), {"max_steps": 2}, "step_limit"),
        (lambda seen: shell(seen, "sleep 0.1"), {"agent_usd": 0.00002}, "step_limit"),
        (lambda seen: shell(seen, "sleep 9"), {"timeout": 4}, "timeout"),
        (lambda seen: Fail(400, "prompt is too long", "context_length_exceeded"), {}, "step_limit"),
        (lambda seen: Fail(400, "Output blocked by content filtering policy"), {}, "step_limit"),
        (lambda seen: "Which word do you mean?", {}, None),
    ],
)
def test_its_own_failure_scores_zero(agent, script, settings, failure, programs):
    programs.script = script
    run = sr.run(tasks(), agent, **settings)
    assert (run.score, run.rollouts[0].failure, run.spend.faults) == (0, failure, 0)


@both
def test_a_provider_that_stalls_is_a_fault(agent, programs):
    programs.script = lambda seen: time.sleep(6) if len(programs.seen) == 2 else runs(SOLVE)(seen)
    run = sr.run(tasks(), agent, timeout=5, agent_usd=0.5)
    assert (run.score, run.spend.faults) == (1, 1)
    assert round(run.spend.soft_usd, 1) == 0.5 * (agent == CLAUDE)


def test_an_exit_of_zero_with_every_change_denied_is_a_fault(programs):
    settings = json.dumps({"permissions": {"deny": ["Bash(echo:*)"]}})
    programs.script = runs(SOLVE, SOLVE)
    run = sr.run(tasks(repo={".claude/settings.json": settings}), CLAUDE)
    assert (run.status, "denied every change" in run.reason) == ("incomplete", True)


@both
def test_it_answers_plain_tasks_and_teaches_itself(agent, programs):
    def script(seen):
        if '"cause"' in seen.user:
            return json.dumps({"case": 1, "cause": "wrong word"})
        if '"edit"' in seen.user:
            return json.dumps({"case": 1, "edit": "add", "text": "Always say right."})
        return "right" if "Always say right." in json.dumps(seen.body) else "wrong"

    programs.script = script
    result = sr.learn(toy.make_tasks(15), agent, skill="Answer.", budget=sr.Budget(45, usd=9))
    assert (result.verdict, result.spend.teacher_calls > 1) == ("proven", True)


@both
def test_it_is_a_graph_s_node_in_the_working_folder(agent, programs):
    line = "ls -A .skillratchet >> seen; echo built > /room/out/artifact.md"
    programs.script = runs(line, "touch .git/hook", then="VERDICT: pass\nNOTE: built")
    Path(".git").mkdir()
    nodes = [
        sr.Node("impl", agent=agent, skill_text="Mind the gap."),
        sr.Node("test", run="grep built $SKILLRATCHET_IN/*"),
    ]
    edges = [sr.Edge("impl", "test", produces=["artifact"]), sr.Edge("test", "impl", "fail")]
    run = sr.run_graph(sr.Graph(nodes, edges), "Build it.")
    assert (run.status, run.steps_back, run.spend.input_tokens) == ("completed", 0, 300)
    assert (Path("seen").read_text(), list(Path(".git").iterdir())) == ("", [])
    assert "Mind the gap." in first_request(programs)
