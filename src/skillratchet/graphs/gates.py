"""The checks on a node before it is paid for, and after it has spoken."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from skillratchet.core.text import excerpt
from skillratchet.graphs.contracts import Input
from skillratchet.graphs.kinds import Promise, resolve
from skillratchet.graphs.state import Artifact, Event, Progress, State

_LISTED = 12
_OWN_BUGS = ("NameError", "UnboundLocalError", "ImportError", "ModuleNotFoundError")
_BREAKDOWNS = ("crash", "timeout", "step_limit")


def files_in(folder: Path) -> dict[str, str]:
    """Each file's hash, by its name. What tools leave behind is no artifact."""
    names = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {
        name.as_posix(): digest
        for name, path in sorted(names.items())
        if not any(part.startswith(".") or part == "__pycache__" for part in name.parts)
        if (digest := _hash(path))
    }


def gather_inputs(
    inputs: Iterable[Input], state: State, root: Path
) -> tuple[list[Artifact], list[Input]]:
    """The artifacts to hand over, and the required inputs that have none."""
    found: dict[str, Artifact] = {}
    missing = []
    for wanted in inputs:
        its = [each for each in state.nodes[wanted.producer].artifacts if each.kind == wanted.kind]
        sound = [a for a in its if not a.superseded_by and _hash(root / a.path) == a.hash]
        found |= {each.path: each for each in sound}
        missing += [wanted] * (wanted.required and (not sound or len(sound) < len(its)))
    return list(found.values()), missing


def missing_input(missing: list[Input]) -> str:
    lacks = "; ".join(f"the {each.kind} that {each.producer} produced" for each in missing)
    return (
        f"missing_required_input: {lacks} was deleted or changed since, by a later node or by "
        "hand. A retry runs its producer again."
    )


def judge(said: dict[str, Any], promise: Promise, node: Progress, is_agent: bool) -> Event:
    """What an attempt comes to. What no earlier node can mend blocks, and takes no step back."""
    files, own, code, reason = said["files"], said["verdict"], said["code"], said["note"]
    kinds = resolve(files, promise) if files else {}
    if not code and own != "fail":
        if unmet := promise.unmet(set(kinds.values())):
            code, reason = "missing_required_output", _missing_output(unmet, files, promise)
        elif own is None:
            code, reason = (
                "no_verdict",
                "The reply had no clear line VERDICT: pass or VERDICT: fail.",
            )
    state = "completed" if own == "pass" and not code else "failed"
    again = len(node.attempts) > 1 and node.attempts[-2].reason == f"{code}: {reason}"
    is_broken = code == "missing_script" or (code == "crash" and reason.startswith(_OWN_BUGS))
    if code in ("missing_required_output", "no_verdict") or (is_agent and code in _BREAKDOWNS):
        state = "ready" if is_agent and not node.mending else "blocked"
    elif code == "cannot_run" or (again and is_broken and node.retry_note[0] != len(node.attempts)):
        state = "blocked"
    verdict = "pass" if state == "completed" else "fail"
    overruled = f" Its own verdict was {own}." if own not in (None, verdict) else ""
    plain = "It passed." if verdict == "pass" else reason or "It failed, with no note."
    event: Event = {
        "state": state,
        "code": code,
        "reason": f"{code}: {reason}{overruled}" if code else plain,
        "attempt": {
            "own_verdict": own,
            "verdict": verdict,
            "note": said["note"],
            "output": said["output"],
        },
    }
    if event["reason"] == said["note"]:
        del event["attempt"]["note"]  # stored once
    if files:
        event["folder"] = said["folder"]
        event["files"] = [[name, kinds.get(name), digest] for name, digest in files.items()]
    return event | {"mend": reason} if state == "ready" else event


def _missing_output(unmet: list[str], files: Iterable[str], promise: Promise) -> str:
    names = [excerpt(name) for name in files]
    wrote = ", ".join(names[:_LISTED]) + ", ..." * (len(names) > _LISTED) or "no file"
    expected = "; ".join(f"{kind}, expected as {promise.file_name(kind)}" for kind in unmet)
    return f"It left no {expected}. Its folder for artifacts (SKILLRATCHET_OUT) has {wrote}."


def _hash(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None
