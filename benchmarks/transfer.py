"""The whole shipped experiment on the real Claude Code and Codex, killed and resumed midway.

The model is scripted, so this measures the machinery and says nothing about lessons.

tests/programs/offline .venv/bin/python -m benchmarks.transfer
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import skillratchet as sr
from skillratchet.report.experiment import verdict_lines
from skillratchet.report.terminal import show

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from mock_provider import MockProvider
from scripted_coder import TransferScript, commit

KILL_AFTER = 120  # agent calls


def main():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("Run this under tests/programs/offline.")
    with TemporaryDirectory() as folder, MockProvider() as mock:
        urls = {"ANTHROPIC_BASE_URL": mock.url, "OPENAI_BASE_URL": f"{mock.url}/v1"}
        os.environ.update(urls, ANTHROPIC_API_KEY="dummy-key-1", OPENAI_API_KEY="dummy-key-2")
        sr.new_experiment(folder, "lesson-transfer")
        sr.freeze_experiment(folder, quiet=True)
        commit(folder)
        mock.script, began = TransferScript(folder), time.monotonic()

        def calls():
            return sum(not seen.tool_results for seen in mock.seen)

        line = [sys.executable, "-m", "skillratchet", "experiment", "run", folder, "--quiet"]
        with subprocess.Popen(line) as run:
            while calls() < KILL_AFTER and run.poll() is None:
                time.sleep(0.05)
            run.kill()
        halfway = sr.experiment_verdict(folder)
        print(f"Killed after {calls()} calls: {halfway.verdict}. {halfway.reason}\n")
        result = sr.run_experiment(folder, quiet=True)
        show(verdict_lines(result))
        print(f"\nThe mock saw {calls()} calls, and the journal has {result.spend.calls}.")
        print(f"{len(result.oracles)} oracles, in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
