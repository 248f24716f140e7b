"""A real Dask scheduler and workers, as processes that listen on loopback only."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

_LOOPBACK = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class LocalCluster(ExitStack):
    """`variables` are for the scheduler and all workers."""

    def __init__(self, variables=None, protocol="tcp"):
        super().__init__()
        self._variables, self.workers = variables or {}, []
        self.folder = Path(self.enter_context(TemporaryDirectory()))
        file = self.folder / "scheduler.json"
        options = "--port", "0", "--protocol", protocol, "--scheduler-file", file
        self.scheduler = self._start("scheduler", options, {}, self.folder / "scheduler.log")
        _wait_for(file, "}", self.scheduler)
        self.address = json.loads(file.read_text())["address"]

    def add_workers(self, count, **variables):
        logs = [self.folder / f"worker-{len(self.workers) + n}.log" for n in range(count)]
        options = self.address, "--no-nanny", "--nthreads", "1"
        started = [self._start("worker", options, variables, log) for log in logs]
        for log, worker in zip(logs, started, strict=True):
            _wait_for(log, "Registered to", worker)
        self.workers += started
        return started

    def _start(self, kind, options, variables, log):
        line = [sys.executable, "-m", f"distributed.cli.dask_{kind}", *_LOOPBACK, *options]
        env = os.environ | self._variables | variables
        env["DASK_TEMPORARY_DIRECTORY"] = str(self.folder)
        with log.open("w") as output:
            process = subprocess.Popen(line, cwd=self.folder, env=env, stdout=output, stderr=output)
        self.enter_context(process)
        self.callback(process.kill)
        return process


def _wait_for(file, text, process):
    while not (file.exists() and text in file.read_text()):
        if process.poll() is not None:
            raise RuntimeError(f"{process.args} ended")
        time.sleep(0.05)
