"""The runner's speed against a loopback mock, with the journal on, beside DSPy and Inspect AI.

python -m benchmarks.speed [scale] [peers] [rate] [cluster]

The peers get an environment of their own in build/, which the first run installs.
"""

import argparse
import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import skillratchet as sr
from benchmarks.instant_provider import instant_provider, request_times
from benchmarks.local_cluster import LocalCluster
from benchmarks.one_evaluator import MODEL, make_tasks
from benchmarks.results import FOLDER, print_table

PEERS, PEERS_HOME = ["dspy==3.5.1", "inspect-ai==0.3.299", "openai==3.77.0"], FOLDER / "peers"
SIZES, AT_ONCE, DELAY, TRACE_BYTES = (1000, 10_000), 512, 0.2, 10_000
TRACING = f"""
import skillratchet as sr

async def agent(task, skill):
    passes = int(task.id[1:]) % (3 + len(skill.text))
    return sr.Reply("right" if passes else "wrong", trace=f"{{task.id:<10}}" * {TRACE_BYTES // 10})
"""


def measured(*line, **options):
    """A process's output, seconds, seconds of CPU and peak megabytes."""
    began = time.perf_counter()
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen(list(map(str, line)), **streams, **options)
    output, (_, status, used) = process.stdout.read(), os.wait4(process.pid, 0)
    assert os.waitstatus_to_exitcode(status) in (0, 3), line
    cpu = used.ru_utime + used.ru_stime
    return output, time.perf_counter() - began, cpu, used.ru_maxrss / 1024


def _peers_python():
    if not (PEERS_HOME / "bin/inspect").exists():
        subprocess.run([sys.executable, "-m", "venv", PEERS_HOME], check=True)
        subprocess.run([PEERS_HOME / "bin/pip", "install", "--quiet", *PEERS], check=True)
    return PEERS_HOME / "bin/python"


def peers():
    pythons = {"skillratchet": sys.executable, "dspy": _peers_python(), "inspect": _peers_python()}
    script, rows = Path(__file__).with_name("one_evaluator.py"), []
    with instant_provider() as url, TemporaryDirectory() as home:
        env = {"PATH": os.defpath, "HOME": home, "OPENAI_API_KEY": "dummy", "OPENAI_BASE_URL": url}
        env |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}  # or it fetches its price list
        for size in SIZES:
            alone, whole = [], []
            for name, python in pythons.items():
                said, _, cpu, _ = measured(python, "-P", script, name, size, env=env, cwd=home)
                report = json.loads(said.splitlines()[-1])
                assert (report["score"], len(request_times(url))) == (1, size + report["warm-up"])
                alone.append(1000 * report["cpu"] / size)
                whole.append(1000 * cpu / size)
            rows += [_beside(f"{size:,} tasks", alone), _beside("with start-up", whole)]
        print_table(["CPU a rollout, ms", *pythons, "Over DSPy's", "Over Inspect's"], rows)
        lines = {
            "inspect --help": [PEERS_HOME / "bin/inspect", "--help"],
            "skillratchet --help": [Path(sys.executable).with_name("skillratchet"), "--help"],
            "import skillratchet": [sys.executable, "-c", "import skillratchet"],
        }
        times = {k: median(measured(*v, env=env)[1] for _ in range(5)) for k, v in lines.items()}
    rows = [(f"`{k}`", f"{t:.2f}", f"{t / times['inspect --help']:.2f}") for k, t in times.items()]
    print_table(["Start-up", "Seconds", "Over Inspect's"], rows)


def _beside(name, costs):
    ratios = (costs[0] / other for other in costs[1:])
    return name, *(f"{each:.2f}" for each in (*costs, *ratios))


def _rate(url, size, **settings):
    """Seconds from the first request to the last, and the CPU of this process for each."""
    with TemporaryDirectory() as workspace:
        tasks, began = make_tasks(size), time.process_time()
        given = {"workspace": workspace, "budget": sr.Budget(usd=1000), "quiet": True}
        assert sr.run(tasks, f"openai:{MODEL}", concurrency=AT_ONCE, **given, **settings).score == 1
        cpu = time.process_time() - began
    times = request_times(url)[1:]  # the first goes alone
    return times[-1] - times[0], cpu / size


def _function_rate(size):
    times = []

    async def agent(task, skill):
        times.append(time.monotonic())
        await asyncio.sleep(DELAY)
        return "right"

    with TemporaryDirectory() as workspace:
        sr.run(make_tasks(size), agent, concurrency=AT_ONCE, workspace=workspace, quiet=True)
    return size / (times[-1] - times[0] + DELAY)


def rate(size=30 * AT_ONCE):
    ideal, rows = AT_ONCE / DELAY, []
    with instant_provider(DELAY) as url:
        os.environ.update(OPENAI_API_KEY="dummy", OPENAI_BASE_URL=url)
        measures = {
            "A model, over HTTP": lambda: size / (_rate(url, size + 1)[0] + DELAY),
            "An async function": lambda: _function_rate(size),
        }
        for name, measure in measures.items():
            shares = sorted(measure() / ideal for _ in range(3))
            rows.append((name, ", ".join(f"{share:.0%}" for share in shares)))
    print_table(["Agent", f"Share of {ideal:,.0f} rollouts a second, in three runs"], rows)


def cluster(size=20_000):
    with instant_provider() as url, LocalCluster() as own:
        os.environ.update(OPENAI_API_KEY="dummy", OPENAI_BASE_URL=url)
        own.add_workers(2)
        seconds, cpu = _rate(url, size, cluster=own.address)
    header = [
        "Rollouts a second, all on this machine",
        "Coordinator's CPU a rollout, ms",
        "Ceiling",
    ]
    print_table(header, [(f"{size / seconds:,.0f}", f"{1000 * cpu:.2f}", f"{1 / cpu:,.0f}")])


def _commands(size, folder):
    (folder / "tasks.jsonl").write_text("\n".join(map(json.dumps, make_tasks(size))))
    (folder / "agent.py").write_text(TRACING)
    run = "run --tasks tasks.jsonl --agent python:agent.py:agent --skill-text"
    lines = {
        "`run`": f"{run} a",
        None: f"{run} bb --calls {size - 10}",
        "`log`, with an unfinished run": "log",
        "`run`, resumed at its end": f"{run} bb",
        "`compare`": "compare 1 2",
        "`report`": "report",
    }
    start = sys.executable, "-m", "skillratchet"
    found = {name: measured(*start, *line.split(), cwd=folder) for name, line in lines.items()}
    return {name: each for name, each in found.items() if name}


def scale(rounds=3):
    """Medians of rounds in turn, since the kernel's time for gigabytes of files swings widely."""
    found = {10_000: [], 100_000: []}
    for size in list(found) * rounds:
        with TemporaryDirectory() as folder:
            found[size].append(_commands(size, Path(folder)))
    rows = []
    for name in found[10_000][0]:
        small, large = (median(each[name][1] for each in runs) for runs in found.values())
        small_peak, peak = (max(each[name][3] for each in runs) for runs in found.values())
        times = f"{small:.1f}", f"{large:.1f}", f"{large / small:.1f}"
        rows.append((name, *times, f"{small_peak:.0f}", f"{peak:.0f}"))
    print_table(["Command", "10,000, s", "100,000, s", "Ratio", "Peak MB, 10,000", "100,000"], rows)


if __name__ == "__main__":
    # A child's peak memory starts at this process's size, so `scale` goes before that grows.
    parts = {"scale": scale, "peers": peers, "rate": rate, "cluster": cluster}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    for part in parser.parse_args().parts or parts:
        parts[part]()
