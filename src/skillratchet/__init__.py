"""Teach an agent from its failures, and keep only what provably helps."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from skillratchet.api.applying import apply as apply
    from skillratchet.api.auditing import audit as audit
    from skillratchet.api.comparing import compare as compare
    from skillratchet.api.experiment_folders import check_experiment as check_experiment
    from skillratchet.api.experiment_folders import freeze_experiment as freeze_experiment
    from skillratchet.api.experiment_folders import new_experiment as new_experiment
    from skillratchet.api.experiment_folders import plan_experiment as plan_experiment
    from skillratchet.api.experimenting import experiment_verdict as experiment_verdict
    from skillratchet.api.experimenting import run_experiment as run_experiment
    from skillratchet.api.exporting import export as export
    from skillratchet.api.graph_running import run_graph as run_graph
    from skillratchet.api.graph_runs import graph_status as graph_status
    from skillratchet.api.graph_runs import lint_graph as lint_graph
    from skillratchet.api.graph_runs import retry_node as retry_node
    from skillratchet.api.history import log as log
    from skillratchet.api.importing import import_run as import_run
    from skillratchet.api.learning import learn as learn
    from skillratchet.api.running import run as run
    from skillratchet.api.snapshots import list_snapshots as list_snapshots
    from skillratchet.api.snapshots import restore_snapshot as restore_snapshot
    from skillratchet.api.snapshots import save_snapshot as save_snapshot
    from skillratchet.api.splitting import split as split
    from skillratchet.api.static_audit import audit_static as audit_static
    from skillratchet.api.task_mining import tasks_from_git as tasks_from_git
    from skillratchet.api.testing import test as test
    from skillratchet.api.video_asking import ask_video as ask_video
    from skillratchet.api.video_asking import write_video_questions as write_video_questions
    from skillratchet.api.video_indexing import index_videos as index_videos
    from skillratchet.core.budget import Budget as Budget
    from skillratchet.core.errors import OperationalError as OperationalError
    from skillratchet.core.errors import UserError as UserError
    from skillratchet.core.teaching import Case as Case
    from skillratchet.core.teaching import Diagnosis as Diagnosis
    from skillratchet.core.teaching import Edit as Edit
    from skillratchet.core.values import Reply as Reply
    from skillratchet.core.values import Score as Score
    from skillratchet.core.values import Skill as Skill
    from skillratchet.core.values import Step as Step
    from skillratchet.core.values import Task as Task
    from skillratchet.graphs.spec import Edge as Edge
    from skillratchet.graphs.spec import Graph as Graph
    from skillratchet.graphs.spec import Kind as Kind
    from skillratchet.graphs.spec import Node as Node
    from skillratchet.server.reporting import report as report

# Names load on first use, which keeps `import skillratchet` and `--help` quick.
_MODULES = {
    "api.applying": ["apply"],
    "api.auditing": ["audit"],
    "api.comparing": ["compare"],
    "api.experiment_folders": [
        "check_experiment",
        "freeze_experiment",
        "new_experiment",
        "plan_experiment",
    ],
    "api.experimenting": ["experiment_verdict", "run_experiment"],
    "api.exporting": ["export"],
    "api.graph_running": ["run_graph"],
    "api.graph_runs": ["graph_status", "lint_graph", "retry_node"],
    "api.history": ["log"],
    "api.importing": ["import_run"],
    "api.learning": ["learn"],
    "api.running": ["run"],
    "api.snapshots": ["list_snapshots", "restore_snapshot", "save_snapshot"],
    "api.splitting": ["split"],
    "api.static_audit": ["audit_static"],
    "api.task_mining": ["tasks_from_git"],
    "api.testing": ["test"],
    "api.video_asking": ["ask_video", "write_video_questions"],
    "api.video_indexing": ["index_videos"],
    "core.budget": ["Budget"],
    "core.errors": ["OperationalError", "UserError"],
    "core.teaching": ["Case", "Diagnosis", "Edit"],
    "core.values": ["Reply", "Score", "Skill", "Step", "Task"],
    "graphs.spec": ["Edge", "Graph", "Kind", "Node"],
    "server.reporting": ["report"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)

# A package takes its name here on its first import. With that over, `report` is the function.
import_module(f"{__name__}.report")
del globals()["report"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return list(__all__)
