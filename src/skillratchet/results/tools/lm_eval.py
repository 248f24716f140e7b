"""lm-evaluation-harness: a samples_*.jsonl, or a results_*.json for all samples beside it."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.identity import SCALARS
from skillratchet.results.selection import Selection
from skillratchet.results.table import log_row
from skillratchet.results.tools.scores import only_score
from skillratchet.tasks.formats.json_records import documents
from skillratchet.tasks.formats.rows import Row

_NOT_SCORES = ("doc_id", "doc", "target", "arguments", "resps", "filtered_resps", "filter")


def recognises(record: dict[str, Any]) -> bool:
    return _is_sample(record) or {"results", "configs", "n-shot"} <= record.keys()


def rows(selection: Selection) -> Iterator[Row]:
    path = selection.path
    files = {"": path} if _is_sample(next(documents(path))[1]) else _samples_beside(path)
    for task, file in files.items():
        for line, sample in documents(file):
            others = [key for key in sample if key not in _NOT_SCORES and not key.endswith("_hash")]
            scores = {name: sample[name] for name in sample.get("metrics", others)}
            chosen, reply = only_score(selection, scores), sample["filtered_resps"][0]
            mark = f"lm-eval:{sample['doc_hash']}" if "doc_hash" in sample else ""
            cells = {
                **{f"doc.{k}": v for k, v in sample["doc"].items() if type(v) in SCALARS},
                **scores,
                "id": f"{task}/{sample['doc_id']}" if len(files) > 1 else sample["doc_id"],
                "category": task if len(files) > 1 else None,
                "filter": sample.get("filter"),
                "score": scores.get(chosen or ""),
                **({"prediction": reply} if isinstance(reply, str) else {}),
            }
            yield log_row(f"{file}, line {line}", cells, mark=mark)


def _is_sample(record: dict[str, Any]) -> bool:
    return {"doc_id", "doc", "filtered_resps"} <= record.keys()


def _samples_beside(path: Path) -> dict[str, Path]:
    ending = f"{path.stem.removeprefix('results')}.jsonl"
    files = sorted(path.parent.glob(f"samples_*{glob.escape(ending)}"))
    if not files:
        raise UserError(
            f"{path} has only totals, and no samples_*{ending} lies beside it. "
            "Run lm_eval with --log_samples."
        )
    return {file.name.removeprefix("samples_").removesuffix(ending): file for file in files}
