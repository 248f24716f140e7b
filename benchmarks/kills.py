"""kill -9 at random moments while a command has the workspace, and check what is left.

python -m benchmarks.kills [--kills 200] [--seed 0]

After each kill the workspace must open, no finished call may have begun again, and the journal must
have a start for each request that the mock got. At last it must end as it does undisturbed.
"""

import argparse
import json
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import skillratchet as sr
from benchmarks.instant_provider import instant_provider, request_times
from benchmarks.results import print_table

KILLS_A_RUN = 4
WORLD = """
import http.client, os, urllib.parse
import skillratchet as sr

def ask():
    server = http.client.HTTPConnection(urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"]).netloc)
    server.request("POST", "/", "{}")
    server.getresponse().read()

def agent(task, skill):
    ask()
    topic = task.input.split()[0]
    return "right" if int(topic) % 2 or f"Know {topic}." in skill.text else "wrong"

def node(step):
    ask()
    (step.out / "work.md").write_text(step.id)
    return step.id != "n9" or step.attempt > 2

class Teacher:
    def diagnose(self, cases):
        ask()
        return [sr.Diagnosis(case.task.input.split()[0]) for case in cases]

    def propose(self, skill, cases):
        ask()
        return [sr.Edit.add(f"Know {case.task.input.split()[0]}.") for case in cases]
"""
CODER = """
port=${OPENAI_BASE_URL##*:}; exec 3<>/dev/tcp/127.0.0.1/${port%/*}
printf 'POST / HTTP/1.1\\r\\n\\r\\n' >&3; read reply <&3; echo $reply
grep -o right AGENTS.md > answer; echo 0.1 > $SKILLRATCHET_COST
"""
EXPERIMENT = """
design = "ab"
tasks = "coding.jsonl"
skill = "AGENTS.md"
repeats = 6
sandbox_env = ["OPENAI_BASE_URL"]
[[targets]]
family = "own"
agent = "command:bash coder.sh"
usd = 0.1
"""
CONFIG = """
tasks = "tasks.jsonl"
skill = "skill"
agent = "python:world.py:agent"
teacher = "python:world.py:Teacher"
concurrency = 8
"""


@dataclass(frozen=True)
class Scenario:
    """`outcome` names the fields of its JSON that must not depend on the kills."""

    command: str
    outcome: tuple
    before: tuple = ()
    workspace: str = ".skillratchet"


SCENARIOS = {
    "run": Scenario("run --agent openai:gpt-4o-mini", ("status", "score", "tasks")),
    "learn": Scenario("learn --calls 1500", ("verdict", "candidate", "delta", "version")),
    "split --force": Scenario("split --force --seed 1", ("counts", "pools_sha256"), ("split",)),
    "apply": Scenario("apply", ("version",), ("learn --calls 1500",)),
    "graph run": Scenario("graph run graph.json", ("status",)),
    "experiment run": Scenario("experiment run", ("verdict",), ("experiment freeze",), "results/*"),
}


def write_project(folder):
    nodes = [{"id": f"n{n}", "function": "world.py:node"} for n in range(10)]
    edges = [{"from": f"n{n}", "to": f"n{n + 1}", "produces": ["work"]} for n in range(9)]
    edges += [{"from": f"n{n}", "to": "n0", "condition": "fail"} for n in range(1, 10)]
    tasks = ({"input": f"{n % 6} is the topic of {n}", "answer": "right"} for n in range(150))
    coding = {"request": "Answer.", "repo": "repo", "hidden_test": "grep -q right answer"}
    files = {
        "tasks.jsonl": "\n".join(map(json.dumps, tasks)),
        "graph.json": json.dumps({"nodes": nodes, "edges": edges}),
        "coding.jsonl": json.dumps(coding | {"solution": "solved"}),
        "hypotheses.toml": "[helps]\nmin_gain = 0.2\n",
        "skillratchet.toml": CONFIG,
        "experiment.toml": EXPERIMENT,
        "coder.sh": CODER,
        "world.py": WORLD,
        "skill/SKILL.md": "Answer.\n",
        "skill/notes.md": "Be brief.\n",
        "AGENTS.md": "Say right.",
        "repo/answer": "",
        "solved/answer": "right",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


class Trial:
    """One scenario, in copies of one project."""

    def __init__(self, scenario, scratch, url):
        self._scenario, self._url, self._origin = scenario, url, scratch / "origin"
        self._folder = scratch / "copy"
        write_project(self._folder)
        for line in scenario.before:
            self._finish(line)
        for line in ("init -q", "add -A", "-c user.name=x -c user.email=x@x.invalid commit -qm x"):
            subprocess.run(["git", *line.split()], cwd=self._folder, check=True)
        shutil.copytree(self._folder, self._origin)
        self._reset()
        with self._start(scenario.command) as process:
            began = self._wait_for_writer(process)
            while self._is_writer(process):
                time.sleep(0.0005)
            self._seconds = time.monotonic() - began
            self._expected = self._outcome(json.load(process.stdout))
        self._needed = len(request_times(url))

    def disturbed(self, rng, most):
        """Up to `most` kills, and then the command to its end. Gives what happened."""
        self._reset()
        seen = Counter()
        while seen["kills"] < most:
            with self._start(self._scenario.command) as process:
                self._wait_for_writer(process)
                time.sleep(rng.uniform(0, self._seconds / (1 + seen["kills"])))
                in_time = self._is_writer(process)
                process.kill()
            if not (in_time and process.returncode == -signal.SIGKILL):
                break
            seen["kills"] += 1
            self._check(seen)
        assert self._outcome(self._finish(self._scenario.command)) == self._expected
        seen["calls cut off"] = self._check(seen)
        assert self._needed <= seen["requests"] <= self._needed + seen["calls cut off"]
        seen["requests repeated"] = seen["requests"] - self._needed
        return seen

    def _check(self, seen):
        """Gives the number of paid calls that began and never finished."""
        seen["requests"] += len(request_times(self._url))
        if (journal := self._journal()) is None:
            assert not seen["requests"]
            return 0
        sr.log(journal.parent)
        starts, open_ids, finished = Counter(), set(), set()
        paid = ("request",) if "openai" in self._scenario.command else ("rollout", "teacher")
        for kind, key, body in self._records():
            if kind == "start" and body["role"] in paid:
                assert body["call"] not in finished, "a finished call began again"
                starts[body["call"]] += 1
                open_ids.add(body["id"])
            elif kind == "finish":
                open_ids.discard(body["id"])
                finished.add(key)
        assert seen["requests"] <= starts.total(), "a request has no start record"
        return len(open_ids)

    def _records(self):
        with closing(sqlite3.connect(self._journal())) as db:
            assert db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            if db.execute("PRAGMA user_version").fetchone() == (0,):
                return []
            rows = db.execute("SELECT kind, key, body FROM records WHERE seq > ?", (self._known,))
            return [(kind, key, json.loads(body)) for kind, key, body in rows]

    def _outcome(self, result):
        skill = {path.name: path.read_text() for path in self._folder.glob("skill/*.md")}
        pools = [path.read_text() for path in self._folder.glob(".skillratchet/pools.json")]
        return [result[name] for name in self._scenario.outcome], skill, pools

    def _reset(self):
        shutil.rmtree(self._folder)
        shutil.copytree(self._origin, self._folder)
        request_times(self._url)
        self._known = 0
        self._known = len(self._records()) if self._journal() else 0

    def _journal(self):
        return next(self._folder.glob(f"{self._scenario.workspace}/journal.sqlite"), None)

    def _start(self, line):
        env = os.environ | {"OPENAI_BASE_URL": self._url, "OPENAI_API_KEY": "dummy-key"}
        env["TMPDIR"] = str(self._folder.parent)  # what a killed process leaves goes with the rest
        command = [sys.executable, "-m", "skillratchet", *line.split(), "--json"]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        return subprocess.Popen(command, cwd=self._folder, env=env, **streams)

    def _finish(self, line):
        with self._start(line) as process:
            result = json.load(process.stdout)
        assert process.returncode == 0, result
        return result

    def _is_writer(self, process):
        try:
            names = self._folder.glob(f"{self._scenario.workspace}/writer.txt")
            return any(f" {process.pid})" in each.read_text() for each in names)
        except FileNotFoundError:
            return False

    def _wait_for_writer(self, process):
        ended = os.WEXITED | os.WNOHANG | os.WNOWAIT
        while not self._is_writer(process) and not os.waitid(os.P_PID, process.pid, ended):
            time.sleep(0.0005)
        return time.monotonic()


def kill_often(name, kills, seed):
    rng, total = random.Random(f"{seed} {name}"), Counter()
    with TemporaryDirectory() as scratch, instant_provider(0.005) as url:
        trial = Trial(SCENARIOS[name], Path(scratch), url)
        while total["kills"] < kills:
            total += trial.disturbed(rng, min(KILLS_A_RUN, kills - total["kills"]))
    return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options, columns = (
        parser.parse_args(),
        ["kills", "requests", "calls cut off", "requests repeated"],
    )
    each = -(-options.kills // len(SCENARIOS))
    found = ((name, kill_often(name, each, options.seed)) for name in SCENARIOS)
    rows = [(f"`{name}`", *(seen[column] for column in columns)) for name, seen in found]
    print_table(["Command", *map(str.capitalize, columns)], rows)
