"""Why a commit makes no task."""

from dataclasses import dataclass

from skillratchet.repos.mining.history import Commit
from skillratchet.repos.mining.recipe import Recipe
from skillratchet.repos.mining.requests import FEWEST_WORDS, from_message

REASONS = {
    "no_parent": "the first commit, or the end of a shallow clone",
    "no_tests": "no test file changes (--test-files)",
    "no_code": "no code changes",
    "too_large": "too many lines of code change (--max-lines)",
    "revert": "a revert",
    "vague": "the message says too little (--writer)",
    "gives_away": "the request would quote the solution",
    "setup_fails": "the set-up fails",
    "fails_after": "its tests fail after it",
    "passes_before": "its tests pass before it too, or did not run then",
    "joins_pools": "it touches the code of tasks in two frozen pools",
    "flaky": "its tests gave another result the second time",
}


@dataclass(frozen=True)
class Dropped:
    commit: str
    subject: str
    reason: str
    detail: str = ""


def plain_reason(commit: Commit, recipe: Recipe, max_lines: int, has_writer: bool) -> str | None:
    """One that shows with no test run."""
    code = recipe.code(commit.lines)
    applies = {
        "no_parent": not commit.parent,
        "no_tests": not recipe.tests(commit.lines),
        "no_code": not code,
        "too_large": sum(commit.lines[path] for path in code) > max_lines,
        "revert": commit.subject.startswith('Revert "'),
        "vague": not has_writer and len(from_message(commit.message).split()) < FEWEST_WORDS,
    }
    return next(filter(applies.get, applies), None)
