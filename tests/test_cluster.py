"""Runs on real Dask processes. Only the workers have the key."""

import os
import signal
import subprocess
import threading
import time
from collections import Counter
from pathlib import Path

import pytest
import toy
import toy_repo
import trustme
from mock_provider import MODELS, MockProvider
from test_experiments import frozen
from test_hosted import world
from toy_video import index, slides, tree_of

import skillratchet as sr
from benchmarks.local_cluster import LocalCluster

pytestmark = pytest.mark.xdist_group("cluster")
KEY = "dummy-key-of-the-workers"
AGENT = """
import os, time
import helper
import skillratchet as sr

def agent(task, skill):
    with open("calls.log", "a") as log:
        print(task.id, os.getppid(), file=log)
    while os.path.exists("hold"):
        time.sleep(0.02)
    return sr.Reply(helper.ANSWER, usd=0.1)
"""
OWN = "python:agent.py:agent"


@pytest.fixture(scope="module")
def shared_cluster():
    with MockProvider() as mock, LocalCluster() as cluster:
        cluster.mock = mock
        cluster.keys = {"OPENAI_BASE_URL": f"{mock.url}/v1", "OPENAI_API_KEY": KEY}
        yield cluster


@pytest.fixture
def cluster(shared_cluster, quick_retries):
    alive = sum(worker.poll() is None for worker in shared_cluster.workers)
    shared_cluster.add_workers(2 - alive, **shared_cluster.keys)
    shared_cluster.mock.seen.clear()
    return shared_cluster


@pytest.fixture
def project():
    toy.write_project(toy.make_tasks(12))
    toy_repo.write_files({"agent.py": AGENT, "helper.py": "ANSWER = 'right'", "calls.log": ""})


def calls():
    return [line.split() for line in Path("calls.log").read_text().splitlines()]


def held_run(cluster, in_flight):
    Path("hold").touch()
    flags = "--agent", OWN, "--agent-usd", 0.1, "--concurrency", in_flight, "--json"
    line = toy.command("run", "--cluster", cluster.address, *flags)
    running = subprocess.Popen(line, stdout=subprocess.PIPE, text=True)
    while len(calls()) < in_flight and running.poll() is None:
        time.sleep(0.02)
    return running, line


def test_learn_and_audit_give_what_they_give_here(cluster):
    here, there = toy.learn(workspace="here"), toy.learn(cluster=cluster.address)
    assert (there.candidate, there.evidence) == (here.candidate, here.evidence)
    assert (there.verdict, there.spend.calls) == ("proven", here.spend.calls)
    given = {"tasks": toy.make_tasks(), "agent": toy.agent, "skill": here.candidate.text}
    on_cluster = sr.audit(**given, workspace="a", cluster=cluster.address)
    assert on_cluster.blocks == sr.audit(**given, workspace="b").blocks


def test_models_are_called_with_the_workers_key_under_the_one_budget(cluster):
    cluster.mock.script = world
    given = {"skill": toy.START, "cluster": cluster.address}
    result = sr.learn(toy.make_tasks(60), MODELS["openai"], **given)
    assert (result.verdict, result.spend.calls) == ("proven", len(cluster.mock.seen))
    cluster.mock.seen.clear()
    cluster.mock.script = lambda seen: f"My key is {seen.key}"
    models = {MODELS["openai"]: {"price": [0, 10_000], "max_tokens": 10}}
    given |= {"models": models, "workspace": "capped"}
    run = sr.run(toy.make_tasks(100), MODELS["openai"], keep_going=True, **given)
    assert (run.status, len(cluster.mock.seen), run.spend.usd) == ("incomplete", 20, 2)
    assert run.rollouts[0].output == "My key is [redacted]"
    assert not any(KEY.encode() in content for content in toy.files_on_disk().values())


def test_each_kind_of_ending_is_what_it_is_here(cluster):
    class OwnError(Exception):
        pass

    def agent(task, skill):
        if task.id == "t0":
            raise OwnError("broken")
        if task.id == "t1" and not os.path.exists("tried"):  # noqa: PTH110
            Path("tried").touch()
            raise ConnectionError("down")
        time.sleep(30 * (task.id == "t2"))
        return sr.Reply({"a": 1}, trace=["step"], usd=0.5)

    def ends(**more):
        Path("tried").unlink(missing_ok=True)
        given = {"scorer": lambda task, output: len(output) / 10, "timeout": 1, "agent_usd": 1}
        run = sr.run(toy.make_tasks(4), agent, **given, **more)
        said = [(r.score, r.output, r.feedback, r.failure, r.trace[-6:]) for r in run.rollouts]
        return said, run.spend.usd, run.spend.faults

    assert ends(cluster=cluster.address) == ends(workspace="here")


def test_a_killed_coordinator_gets_the_replies_that_it_missed(cluster, project):
    killed, line = held_run(cluster, in_flight=4)
    killed.kill()
    killed.communicate()
    Path("hold").unlink()
    assert {int(parent) for _, parent in calls()} <= {each.pid for each in cluster.workers}
    subprocess.run(line, check=True, capture_output=True)
    spend = sr.log().runs[0].spend
    assert (len(calls()), spend.calls, spend.usd, spend.soft_usd) == (12, 12, 1.2, 0)
    assert len(toy.records("start")) == len(toy.records("finish")) == 12


def test_a_killed_worker_s_calls_are_recorded_as_faults_and_made_elsewhere(cluster, project):
    running, _ = held_run(cluster, in_flight=4)
    victim = next(each for each in cluster.workers if str(each.pid) == calls()[0][1])
    victim.kill()
    victim.wait()
    while len(calls()) < 6 and running.poll() is None:
        time.sleep(0.02)
    Path("hold").unlink()
    running.communicate()
    spend, lost = sr.log().runs[0].spend, [t for t, parent in calls() if int(parent) == victim.pid]
    assert (running.returncode, spend.calls, spend.faults, spend.soft_usd) == (0, 12, 2, 0.2)
    assert sorted(t for t, n in Counter(t for t, _ in calls()).items() if n > 1) == sorted(lost)
    assert len(toy.records("start")) == len(calls())


def test_a_worker_that_joins_late_takes_the_calls_of_frozen_ones(project):
    silence = {"DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL": "5s"}
    with LocalCluster(silence) as cluster:
        (first,) = cluster.add_workers(1)
        running, _ = held_run(cluster, in_flight=2)
        first.send_signal(signal.SIGSTOP)
        (late,) = cluster.add_workers(1)
        Path("hold").unlink()
        running.communicate()
    spend, by_worker = sr.log().runs[0].spend, Counter(int(parent) for _, parent in calls())
    assert (running.returncode, spend.faults, spend.soft_usd) == (0, 2, 0.2)
    assert by_worker == {first.pid: 2, late.pid: 12}


def test_workers_run_the_code_as_it_is_now_or_not_at_all(cluster, project):
    line = "run", "--agent", OWN, "--cluster", cluster.address, "--again"
    assert toy.cli_json(*line)["score"] == 1
    Path("helper.py").write_text("ANSWER = 'not right'")
    assert toy.cli_json(*line)["score"] == 0
    # As on a machine whose copy is out of date.
    toy_repo.write_files({"old/helper.py": "ANSWER = 'old'"})
    shim = "import os, sys\nif 'OPENAI_API_KEY' in os.environ: sys.path.insert(0, 'old')\n"
    Path("agent.py").write_text(shim + AGENT)
    assert "helper.py is not the coordinator's" in toy.cli(*line, code=2).stderr
    assert len(calls()) == 24


def test_a_killed_coordinator_s_requests_count_once(cluster, project):
    arrived, go = threading.Semaphore(0), threading.Event()

    def script(seen):
        arrived.release()
        return "right" if len(cluster.mock.seen) == 1 or go.wait() else ""

    cluster.mock.script = script
    line = "run", "--agent", MODELS["openai"], "--cluster", cluster.address, "--calls", 12
    with subprocess.Popen(toy.command(*line)) as killed:
        assert all(arrived.acquire(timeout=100) for _ in range(12))
        killed.kill()
    go.set()
    spend = toy.cli_json(*line)["spend"]
    assert (spend["calls"], spend["soft_usd"], len(cluster.mock.seen)) == (12, 0, 12)


def test_a_task_that_kills_its_process_is_kept_from_the_others(cluster, monkeypatch):
    monkeypatch.setattr("skillratchet.runner.calls.ATTEMPTS", 2)

    def agent(task, skill):
        time.sleep(0.1 + 0.3 * (task.id != "t3"))
        return os._exit(1) if task.id == "t3" else "right"

    run = sr.run(toy.make_tasks(6), agent, cluster=cluster.address)
    assert (run.missing, "died during a call" in run.reason) == (["t3"], True)


@pytest.mark.parametrize("part", ["agent", "scorer"])
def test_a_worker_that_lacks_a_file_is_left_out_and_scores_nothing(cluster, part, capsys):
    Path("data.txt").write_text("right")
    unlucky, copy = (
        next(each.pid for each in cluster.workers if each.poll() is None),
        cluster.folder,
    )

    class Answer(sr.Reply):
        pass

    def agent(task, skill):
        if os.getppid() == unlucky:
            os.chdir(copy)
        return Answer(Path("data.txt").absolute().read_text())

    def scorer(task, output):
        if os.getppid() == unlucky:
            os.chdir(copy)
        done = subprocess.run(["grep", output, "data.txt"], capture_output=True, text=True)
        return sr.Score(not done.returncode, done.stderr)

    given = (
        {"agent": agent} if part == "agent" else {"agent": "command:echo right", "scorer": scorer}
    )
    assert sr.run(toy.make_tasks(16), **given, cluster=cluster.address).score == 1
    assert "is left out: it lacks data.txt" in capsys.readouterr().err


def test_commands_and_coding_tasks(cluster, sandbox):
    on_worker = 'command:test -n "$OPENAI_API_KEY" && echo right'
    assert sr.run(toy.make_tasks(4), on_worker, cluster=cluster.address).score == 1
    given = {"tasks": toy_repo.tasks(2), "agent": toy_repo.command(toy_repo.SOLVE)}
    there = sr.run(**given, cluster=cluster.address, sandbox_env=["OPENAI_API_KEY"])
    assert (there.score, there.rollouts) == (1, sr.run(**given, workspace="here").rollouts)


def test_an_experiment(cluster, sandbox):
    frozen(
        repeats=2,
        more='sandbox_env = ["OPENAI_API_KEY"]\n',
        hypothesis="min_gain = 0.2\nmin_pairs = 2",
    )
    verdict = sr.run_experiment(cluster=cluster.address)
    passed = [(pair.control.passed, pair.treatment.passed) for pair in verdict.pairs]
    assert (passed, verdict.failures) == ([(False, True)] * 2, [])


def test_a_video_s_frames_are_sent_to_the_workers(cluster):
    cluster.mock.script = lambda seen: "A colour."
    slides("v.mp4", ["red", "green", "blue"])
    (done,) = index("v.mp4", cluster=cluster.address).videos
    assert (done.captions, "A colour" in tree_of(done)["scenes"][0]["card"]) == (3, True)
    assert all("data:image/jpeg" in str(seen.body) for seen in cluster.mock.seen)


def test_a_worker_without_the_key_is_named(cluster):
    with pytest.raises(sr.UserError, match=r"the worker tcp://.* set ANTHROPIC_API_KEY"):
        sr.run(toy.make_tasks(1), MODELS["anthropic"], cluster=cluster.address)
    assert not toy.records("start")
    toy.write_project(extra=f'cluster = "{cluster.address}"')
    checks = toy.cli_json("doctor", "--agent", MODELS["anthropic"], code=1)["checks"]
    assert [each["name"] for each in checks if "ANTHROPIC_API_KEY" in each["detail"]] == ["agent"]


def test_a_function_that_cannot_travel_is_refused(monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", key := "dummy-key-of-the-coordinator")
    lock, given = threading.Lock(), {"tasks": toy.make_tasks(1), "cluster": "127.0.0.1:9"}
    with pytest.raises(sr.UserError, match="hold the value of SHOP_API_KEY"):
        sr.run(agent=lambda task, skill: key, **given)
    shaped = "sk-ant-" + "a1" * 30
    with pytest.raises(sr.UserError, match="hold a key"):
        sr.run(agent=lambda task, skill: shaped, **given)
    with pytest.raises(sr.UserError, match="cannot be sent to workers"):
        sr.run(agent=lambda task, skill: lock, **given)


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("tcp://scheduler.invalid:8786", "off loopback needs TLS"),
        ("127.0.0.1.invalid:8786", "off loopback needs TLS"),
        ("tls://127.0.0.1:9", "needs certificates"),
        ("localhost", "a scheduler's address"),
    ],
)
def test_an_address_is_checked_before_anything_is_sent_or_written(address, message):
    with pytest.raises(sr.UserError, match=message):
        sr.run(toy.make_tasks(1), toy.agent, cluster=address)
    assert not list(Path().iterdir())


def test_tls_and_a_scheduler_that_dies(project, monkeypatch):
    authority, tls = trustme.CA(), "DASK_DISTRIBUTED__COMM__TLS__"
    authority.cert_pem.write_to_path("ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path("own.pem")
    monkeypatch.setenv(f"{tls}CA_FILE", str(Path("ca.pem").resolve()))
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "3s")
    for role in ("CLIENT", "SCHEDULER", "WORKER"):
        monkeypatch.setenv(f"{tls}{role}__CERT", str(Path("own.pem").resolve()))
    with LocalCluster(protocol="tls") as cluster:
        cluster.add_workers(1)
        running, line = held_run(cluster, in_flight=2)
        cluster.scheduler.kill()
        said = running.communicate()[0]
    assert (cluster.address[:4], running.returncode, "was lost" in said) == ("tls:", 3, True)
    assert sr.log().runs[0].spend.soft_usd == 0.2
    Path("hold").unlink()
    assert toy.cli_json("run", *line[6:-1])["score"] == 1
