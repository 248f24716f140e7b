"""The JSON API for graph runs."""

import json
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from threading import Thread
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from skillratchet.api.graph_runs import (
    LinkOutsideError,
    artifact_text,
    graph_run,
    graph_runs,
    latest_run,
    retry_node,
    stored_call,
)
from skillratchet.core.errors import UserError
from skillratchet.graphs.status import GraphRun, NodeStatus
from skillratchet.graphs.stepping import STEPS_A_RETRY
from skillratchet.server.guard import HEADERS
from skillratchet.workspace.journal import reading

_MAX_BODY, _MAX_SHOWN = 1 << 20, 16 << 20


class _Retry(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)

    note: str = ""
    steps: int = Field(STEPS_A_RETRY, ge=0)
    resume: bool = False


class GraphRoutes:
    def __init__(self, workspace: Path) -> None:
        self._workspace = workspace

    def routes(self) -> list[Route]:
        return [
            Route("/runs", self._runs),
            Route("/status", self._status),
            Route("/nodes/{id:path}/retry", self._retry, methods=["POST"]),
            Route("/nodes/{id:path}", self._node),
            Route("/artifacts/{number:int}", self._artifact),
        ]

    def _runs(self, request: Request) -> Response:
        with reading(self._workspace) as journal:
            runs = [graph_run(journal, run) for run in graph_runs(journal)]
        return _json(
            [{"id": r.id, "graph": r.graph, "status": r.status, "input": r.input} for r in runs]
        )

    def _status(self, request: Request) -> Response:
        return _json(asdict(self._run(request)))

    def _node(self, request: Request) -> Response:
        return _json(asdict(_named(self._run(request), request)))

    def _artifact(self, request: Request) -> Response:
        """Always as plain text, so that nothing which a node wrote can run in the browser."""
        run, number = self._run(request), request.path_params["number"]
        if number >= len(run.artifacts):
            raise HTTPException(404, f"Run {run.id} has no artifact {number}.")
        try:
            return PlainTextResponse(artifact_text(run, number, _MAX_SHOWN), headers=HEADERS)
        except LinkOutsideError as error:
            raise HTTPException(403, str(error)) from error

    async def _retry(self, request: Request) -> Response:
        body = b""
        async for part in request.stream():
            if len(body := body + part) > _MAX_BODY:
                raise HTTPException(413, "The body is over the limit of 1 MiB.")
        try:
            asked = _Retry.model_validate_json(body or b"{}")
        except ValidationError as error:
            problem = error.errors()[0]
            where = "".join(f"{name}: " for name in problem["loc"])
            raise HTTPException(400, f"{where}{problem['msg']}.") from error
        return await run_in_threadpool(self._retry_now, request, asked)

    def _retry_now(self, request: Request, asked: _Retry) -> Response:
        run = self._run(request)
        with reading(self._workspace) as journal:
            if asked.resume and stored_call(journal, run.id) is None:
                raise UserError("This run goes on only by its first call. Retry, and repeat that.")
        node, workspace = _named(run, request).id, self._workspace
        run = retry_node(node, asked.note, steps=asked.steps, run=run.id, workspace=workspace)
        if asked.resume:  # as a process of its own, so that the page stays quick
            command = [sys.executable, "-m", "skillratchet", "graph", "run", "--run", str(run.id)]
            child = subprocess.Popen([*command, "--workspace", workspace], stdout=sys.stderr)
            Thread(target=child.wait, daemon=True).start()  # or it would seem to run for ever
        return _json(asdict(run))

    def _run(self, request: Request) -> GraphRun:
        number = request.query_params.get("run", "0")
        if not (number.isascii() and number.isdecimal() and len(number) < 10):
            raise HTTPException(400, "run must be a run's number.")
        with reading(self._workspace) as journal:
            try:
                run = latest_run(journal, int(number))
            except UserError as error:
                raise HTTPException(404, str(error)) from error
            return graph_run(journal, run)


def _named(run: GraphRun, request: Request) -> NodeStatus:
    if node := run.nodes.get(name := request.path_params["id"]):
        return node
    raise HTTPException(404, f"Run {run.id} has no node {name!r}.")


def _json(value: Any) -> Response:
    return Response(json.dumps(value), headers=HEADERS, media_type="application/json")
