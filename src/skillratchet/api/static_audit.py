"""`audit --static`."""

import os
from pathlib import Path
from typing import Any

from skillratchet.api.settings import check_settings
from skillratchet.core.errors import UserError
from skillratchet.core.files import StrPath
from skillratchet.repos.static.findings import StaticAudit, static_audit


def audit_static(skill: StrPath, **settings: Any) -> StaticAudit:
    """Read a skill's file or folder against its repository. It needs no model, and writes nothing.

    Of the settings, `workspace` and `tasks` show which lessons have lost their tasks.
    """
    if not os.path.exists(skill):  # noqa: PTH110
        raise UserError(f"{skill}: no such file or folder.")
    checked, ids = check_settings(settings), None
    if checked.tasks is not None and (checked.workspace / "lessons").is_dir():
        from skillratchet.tasks.columns import Layout
        from skillratchet.tasks.load import load_tasks

        layout = Layout(checked.columns, checked.template, needs_answer=False)
        ids = {task.id for task in load_tasks(checked.tasks, layout)[0]}
    return static_audit(Path(skill), checked.workspace, ids)
