"""Inspect AI's logs: a zip archive (.eval) or one JSON document."""

import io
import json
import re
import zipfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.files import MAX_BYTES, read_bytes
from skillratchet.core.identity import SCALARS, digest
from skillratchet.core.text import as_text, column_key
from skillratchet.results.selection import USUAL_NAMES, Selection
from skillratchet.results.table import log_row
from skillratchet.results.tools.scores import only_score
from skillratchet.tasks.formats.json_records import documents
from skillratchet.tasks.formats.rows import Row

_SAMPLE = re.compile(r"samples/.*_epoch_\d+(/sample)?\.json", re.DOTALL)
_PARTIAL = "P"
_OURS = {
    name for field in ("id", "score", "prediction", "trial", "tier") for name in USUAL_NAMES[field]
}


def recognises(record: dict[str, Any]) -> bool:
    return isinstance(record.get("eval"), dict) and "status" in record


def rows(selection: Selection) -> Iterator[Row]:
    """A sample that ended in an error, or was never run, is a fault and no wrong answer."""
    path = selection.path
    parts = _archive(path) if path.suffix.lower() == ".eval" else _document(path)
    about = next(parts)["eval"]
    epochs = range(1, (about["config"].get("epochs") or 1) + 1)
    due = dict.fromkeys(product(about["dataset"].get("sample_ids") or (), epochs))
    found = []
    for sample in parts:
        due.pop((sample["id"], sample["epoch"]), None)
        found.append((_scores(sample), _cells(sample), sample.get("error"), _mark(sample)))
    if not found:
        raise UserError(f"{path}: the log has no samples.")
    chosen = only_score(selection, dict.fromkeys(name for each in found for name in each[0]))
    wanted = column_key(selection.given.get("score", chosen or ""))
    is_scored = any(wanted in each[0] for each in found)
    for scores, cells, error, mark in found:
        fault = not as_text(scores.get(wanted)) if is_scored else bool(error)
        cells = scores | cells | ({"score": scores.get(wanted)} if chosen else {})
        yield log_row(f"{path}, sample {cells['id']}", cells, fault, mark)
    for task, epoch in due:
        yield log_row(f"{path}, sample {task}", {"id": task, "trial": epoch}, fault=True)


def _document(path: Path) -> Iterator[dict[str, Any]]:
    log = next(documents(path))[1]
    return iter([log, *(log.get("samples") or ())])


def _archive(path: Path) -> Iterator[dict[str, Any]]:
    """The header, then each sample. A name can recur after a retry, and the last one holds."""
    data = io.BytesIO(read_bytes(path, 8 * MAX_BYTES))
    try:
        with zipfile.ZipFile(data) as archive:
            names = dict.fromkeys(archive.namelist())
            header = "header.json" if "header.json" in names else "_journal/start.json"
            for name in [header, *filter(_SAMPLE.fullmatch, names)]:
                if archive.getinfo(name).file_size > MAX_BYTES:
                    raise ValueError(f"{name} is larger than {MAX_BYTES >> 20} MiB")
                yield json.loads(archive.read(name))
    except Exception as error:
        raise UserError(f"{path}: not an Inspect AI log that can be read ({error}).") from error


def _scores(sample: dict[str, Any]) -> dict[str, Any]:
    scores: dict[str, Any] = {}
    for name, score in (sample.get("scores") or {}).items():
        value = score["value"]
        parts = {f"{name}.{k}": v for k, v in value.items()} if isinstance(value, dict) else None
        for key, each in (parts or {name: value}).items():
            scores[column_key(key)] = 0.5 if each == _PARTIAL else each
    return scores


def _cells(sample: dict[str, Any]) -> dict[str, Any]:
    attachments = sample.get("attachments") or {}

    def said(message: dict[str, Any]) -> str:
        text = _text(message["content"])
        calls = [[each["function"], each["arguments"]] for each in message.get("tool_calls") or ()]
        text = attachments.get(text.removeprefix("attachment://"), text)
        return " ".join([text, *map(as_text, calls)])

    choices = (sample.get("output") or {}).get("choices")
    messages, usage = sample.get("messages") or (), (sample.get("model_usage") or {}).values()
    costs = [each.get("total_cost") for each in usage]
    metadata = (sample.get("metadata") or {}).items()
    return {
        **{k: v for k, v in metadata if type(v) in SCALARS and column_key(k) not in _OURS},
        "id": sample["id"],
        "trial": sample["epoch"],
        "prediction": said(choices[0]["message"]) if choices else "",
        "trace": "\n".join(f"{each['role']}: {said(each)}" for each in messages),
        "usd": sum(costs) if costs and None not in costs else None,
        "tokens": sum(each.get("total_tokens", 0) for each in usage) or None,
        "turns": sum(each["role"] == "assistant" for each in messages) or None,
        "seconds": sample.get("working_time"),
    }


def _mark(sample: dict[str, Any]) -> str:
    """Without the target, whose letter changes when the choices are shuffled."""
    asked = sample["input"]
    if not isinstance(asked, str):
        asked = [_text(each["content"]) for each in asked if each["role"] == "user"]
    return f"inspect:{digest(asked)}"


def _text(content: Any) -> str:
    return content if isinstance(content, str) else "".join(p.get("text", "") for p in content)
