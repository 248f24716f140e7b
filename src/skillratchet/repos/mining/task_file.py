"""The task file that kept commits become, and the patches beside it."""

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from skillratchet.agents.coding.trees import EMPTY
from skillratchet.core.files import write_whole
from skillratchet.core.identity import digest
from skillratchet.repos.mining.grouping import group_commits
from skillratchet.repos.mining.history import ID_LENGTH
from skillratchet.repos.mining.job import Kept


def groups_of(kept: Sequence[Kept], pool_of: Mapping[str, str]) -> dict[str, str]:
    """By each task's id."""
    files = {each.change.commit.id: each.change.code for each in kept}
    builds_on = {k.change.commit.id: [sha[:ID_LENGTH] for sha in k.tried.builds_on] for k in kept}
    return group_commits(files, builds_on, pool_of)


def patches_folder(out: Path) -> Path:
    return out.with_suffix(".patches")


def task_lines(kept: Sequence[Kept], groups: Mapping[str, str], out: Path) -> str:
    """It writes the patches. The hidden tests are one too, so that no test runner finds them."""
    lines = []
    for each in kept:
        change, commit, trees = each.change, each.change.commit, each.change.trees
        row = {
            "id": commit.id,
            "request": each.request,
            "group": groups[commit.id],
            "repo": os.path.relpath(change.repo, out.parent.resolve()),
            "commit": commit.parent,
            "setup": change.recipe.setup,
            "hidden_test": change.hidden_test,
            "regression_test": change.regression_test(each.tried.regression),
            "restore": change.recipe.test_files,
        }
        patches = {
            "hidden_files": (EMPTY, change.hidden),
            "solution": (change.start, change.solved),
        }
        for column, sides in patches.items():
            patch = trees.diff(*sides)
            # Named by content, so that a task file which was moved aside keeps its own.
            row[column] = name = (
                f"{patches_folder(out).name}/{commit.id}-{column}-{digest(patch)[:6]}.patch"
            )
            write_whole(out.parent / name, patch)
        lines.append(json.dumps(row) + "\n")
    return "".join(lines)
