"""Coding tasks and the sandbox, with commands as the agent."""

import os
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

import pytest
import toy
from scripted_coder import commit
from toy_repo import SOLVE, command, tasks, write_files

import skillratchet as sr

pytestmark = pytest.mark.usefixtures("sandbox")


def rollout(line, source=None, **settings):
    (only,) = sr.run(source or tasks(), command(line), **settings).rollouts
    return only


def processes_with(word):
    found = subprocess.run(
        ["grep", "-ls", word, *Path("/proc").glob("[0-9]*/cmdline")], capture_output=True
    )
    return found.stdout.split()


@pytest.mark.parametrize(
    ("line", "score", "feedback"),
    [
        (SOLVE, 1, ""),
        (f"{SOLVE}; git add -A; git commit -qm done; rm -rf .git", 1, ""),
        (f"{SOLVE}; git init -q src/inner; mkdir __pycache__; touch __pycache__/x", 1, ""),
        (f"{SOLVE}; printf '\\377\\r\\n' > src/latin; printf '\\0' > src/binary", 1, ""),
        ("echo Which word do you mean?", 0, "The hidden tests failed"),
        (f"{SOLVE}; rm src/base", 0, "The regression tests failed"),
        (f"{SOLVE}; rm src/base; echo true > tests/old.sh", 0, "undone: tests/old.sh"),
        (f"{SOLVE}; mkdir -p 'app/[id]'; touch 'app/[id]/page'", 1, ""),
        (f"{SOLVE}; touch notes.txt", 0, "notes.txt, outside its paths"),
        (f"{SOLVE}; head -c 20000000 /dev/zero > src/big", 0, "over 16 MiB"),
        (f"{SOLVE}; exit 3", 0, "exit code 3"),
    ],
)
def test_a_change_passes_by_its_tests_and_its_paths(line, score, feedback):
    before = tasks(paths="src/, tests/** app/[id]/"), toy.files_on_disk()
    done = rollout(line, before[0])
    assert (done.score, feedback in done.feedback) == (score, True)
    assert before[1].items() <= toy.files_on_disk().items()


def test_the_agent_sees_no_answer_no_journal_and_no_variable(monkeypatch):
    monkeypatch.setenv("OTHER_TOKEN", "not-for-the-agent")
    here, source = Path.cwd(), tasks(solution="golden")
    line = (
        f"cat {here}/hidden/* {here}/golden/*/* {here}/*.jsonl; ls {here}/.sk* ~ /tmp; env; ls -A"
    )
    trace = rollout(f"({line}) 2>/dev/null", source, sandbox_read=[here]).trace
    assert "HOME=/room/home" in trace
    assert [w for w in ("SECRET", "right", "hidden_test", "journal", "OTHER") if w in trace] == []


def test_answers_in_the_repository_and_later_commits_are_left_out():
    tasks()
    shutil.move("hidden", "repo/evals")
    commit("repo")
    write_files({"repo/src/answer": "right"})
    commit("repo")
    source = tasks(hidden_files="repo/evals", commit="HEAD~1")
    done = rollout(
        "git log --oneline | wc -l; git ls-files; "
        "git cat-file --batch-all-objects --batch | grep -ac 'SECRET\\|right'; true",
        source,
    )
    assert done.trace.split() == ["1", "src/base", "tests/old.sh", "0"]


@pytest.mark.parametrize("columns", [{}, {"commit": "HEAD"}])
def test_a_folder_within_a_repository_shows_nothing_private_or_ignored(columns):
    source = tasks(hidden_files="repo/evals", **columns)
    write_files({".gitignore": ".env", "repo/.env": "KEY=1", "repo/evals/x": ""})
    Path("repo/evals/check.sh").symlink_to("../../hidden/check.sh")
    commit()
    done = rollout(f"git ls-files; ls .env 2>/dev/null; {SOLVE}", source)
    assert (done.trace.split(), done.score) == (["src/base", "tests/old.sh"], 1)


def test_a_skill_s_main_file_brings_its_folder():
    write_files({"SKILL.md": "---\nname: fmt\ndescription: x\n---\nGo.", "go.sh": SOLVE}, "fmt")
    assert rollout("sh .agents/skills/fmt/go.sh", skill=Path("fmt/SKILL.md")).score == 1


def test_an_empty_test_runner_or_a_short_password_changes_no_score(monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "rightful")
    assert rollout("echo rightful > src/answer", sandbox_env=["DB_PASSWORD"]).score == 1
    source = tasks(hidden_test="python3 -m unittest absent")
    assert rollout("touch unittest.py", source).score == 0


def test_tests_have_no_network_no_key_and_no_way_out(provider, monkeypatch):
    monkeypatch.setenv("MY_KEY", "the-agents-own-key")
    reach = f"bash -c ': </dev/tcp/127.0.0.1/{provider.server_port}'"
    source = tasks(hidden_test="test -f src/answer && sh src/answer")
    evil = f'touch {Path.cwd()}/escaped; ! {reach} && test -z "$MY_KEY"'
    line = f"{reach} && cat > src/answer <<'E'\n{evil}\nE\necho $MY_KEY > src/leak"
    done = rollout(line, source, sandbox_env=["MY_KEY"])
    assert (done.score, Path("escaped").exists(), "+[redacted]" in done.output) == (1, False, True)


def test_a_link_cannot_lead_the_hidden_files_or_the_cost_outside():
    write_files({"mine/check.sh": "mine", "cost": "5"})
    source = tasks(hidden_test="sh deep/check.sh")
    write_files({"hidden/deep/check.sh": "test -f src/answer"})
    line = f"{SOLVE}; ln -s {Path.cwd()}/mine deep; ln -s {Path.cwd()}/cost $SKILLRATCHET_COST"
    run = sr.run(source, command(line))
    assert (run.score, run.spend.usd, Path("mine/check.sh").read_text()) == (1, 0, "mine")


@pytest.mark.parametrize("ending", ["true", "sleep 60"])
def test_no_process_outlives_its_rollout(ending):
    seconds = f"60.{uuid.uuid4().int % 10**9}"
    done = rollout(f"setsid sleep {seconds} & sleep 0.1; {ending}", timeout=1)
    assert done.failure == (None if ending == "true" else "timeout")
    assert processes_with(f"^{seconds[:-1]}[{seconds[-1]}]") == []


def test_no_process_outlives_a_killed_run():
    seconds = f"60.{uuid.uuid4().int % 10**9}"
    write_files({"agent.sh": f"setsid sleep {seconds} & sleep 60"})
    pattern = f"{seconds[:-1]}[{seconds[-1]}]"
    with subprocess.Popen(
        toy.command("run", "--tasks", tasks(), "--agent", "command:sh agent.sh")
    ) as run:
        while not processes_with(pattern):
            assert run.poll() is None
            time.sleep(0.05)
        run.kill()
    time.sleep(0.5)
    assert processes_with(pattern) == []


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"hidden_test": "true"}, "untouched repository passes the hidden tests"),
        ({"regression_test": "false"}, "fails the regression tests"),
        ({"hidden_test": "pytestt"}, "cannot run in the sandbox"),
        ({"hidden_test": ".venv/bin/pytest"}, "cannot run in the sandbox"),
        ({"allowed_paths": "src"}, "Did you mean paths"),
        ({"solution_patch": "golden"}, "Did you mean solution"),
        ({"solution": "hidden"}, "the solution fails the hidden tests"),
        ({"hidden_files": "absent"}, "line 1: its hidden_files"),
        ({"commit": "abc123"}, "git cannot read abc123"),
        ({"hidden_test": " "}, "hidden_test is empty"),
    ],
)
def test_a_task_that_measures_nothing_is_refused_before_any_rollout(columns, message):
    with pytest.raises(sr.UserError, match=message):
        sr.run(tasks(**columns), command(SOLVE))
    assert not Path(".skillratchet").exists() or "rollout" not in str(toy.records("start"))


def test_the_set_up_runs_in_each_copy_and_is_not_the_agent_s_change():
    source = tasks(
        setup="cp src/base built", paths="src", hidden_test="test -f built && sh check.sh"
    )
    assert rollout(f"test -f built && {SOLVE}", source).score == 1
    assert "set-up failed on the changed" in rollout(f"{SOLVE}; rm src/base", source).feedback


def test_a_changed_repository_or_hidden_test_reuses_no_result():
    source, reused = tasks(), []
    for name in ("elsewhere", "elsewhere", "repo/src/new", "hidden/new"):
        write_files({name: "x"})
        reused.append(sr.run(source, command(SOLVE)).reused)
    assert reused == [False, True, False, False]


def test_learn_and_audit_work_on_coding_tasks():
    class Teacher(toy.Teacher):
        def propose(self, skill, cases):
            assert cases[0].trace.startswith("The skill was read.")
            return [sr.Edit.add("Say right.")]

    agent = command("grep -o right $SKILLRATCHET_SKILL > src/answer; true")
    settings = {"skill": "Work.", "budget": sr.Budget(calls=100)}
    result = sr.learn(tasks(18), agent, teacher=Teacher(), **settings)
    assert (result.verdict, result.delta) == ("proven", 1)
    blocks = sr.audit("tasks.jsonl", agent, **settings).blocks
    assert {each.text: each.delta for each in blocks} == {"Work.": 0, "Say right.": 1}


def test_patches_from_elsewhere_are_scored():
    patch = "--- /dev/null\n+++ b/src/answer\n@@ -0,0 +1 @@\n+right"
    rows = [{"id": "t0", "prediction": patch}, {"id": "t1", "prediction": "no patch"}]
    assert sr.import_run(toy.write_tasks(rows, "p.jsonl"), tasks=tasks(2)).score == 0.5


def test_with_no_isolation_it_refuses_and_says_how_to_get_it(monkeypatch):
    source = tasks()
    write_files({"open.sh": 'sh -c "$(head -n 4 | sed "s|/room/repo|$2|g; s|/room/|$1/|g")"'})
    with pytest.raises(sr.UserError, match="can read files that were not given"):
        rollout(SOLVE, source, sandbox="sh open.sh {{room}} {{repo}} {{network}}")
    Path("bin").mkdir()
    for name in ("git", "sh"):
        Path("bin", name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(Path("bin").resolve()))
    with pytest.raises(sr.UserError, match=r"apt install bubblewrap.*docker run"):
        rollout(SOLVE, source)


def test_a_container_command_serves_as_the_sandbox():
    system = " ".join(f"--ro-bind-try /{name} /{name}" for name in ("usr", "bin", "lib", "lib64"))
    mounts = "--dev /dev --bind {{room}} /room --bind {{repo}} /room/repo"
    own = f"bwrap --clearenv --unshare-pid {system} {mounts} --setenv NET {{{{network}}}}"
    source = tasks(hidden_test='test "$NET" = none && sh check.sh')
    assert rollout(f'test "$NET" = bridge && {SOLVE}', source, sandbox=own).score == 1


def test_the_tools_on_the_path_work_in_the_sandbox(monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    assert rollout(f"bash -lc 'python -c \"import numpy\"' && {SOLVE}").score == 1


def test_an_agent_that_cannot_edit_files_is_refused():
    with pytest.raises(sr.UserError, match="claude, codex or command"):
        sr.run(tasks(), toy.agent)
