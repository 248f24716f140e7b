"""promptfoo's output, as JSON (formats 2 and 3) or JSONL."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from skillratchet.core.identity import digest
from skillratchet.core.text import as_text, excerpt
from skillratchet.results.selection import Selection
from skillratchet.results.table import log_row
from skillratchet.tasks.formats.json_records import documents
from skillratchet.tasks.formats.rows import Row

_ERROR = 2  # a failureReason; 1 is a failed assertion


def recognises(record: dict[str, Any]) -> bool:
    results = _results(record)
    first = results[0] if isinstance(results, list) and results else None
    return isinstance(first, dict) and {"provider", "prompt", "success", "vars"} <= first.keys()


def rows(selection: Selection) -> Iterator[Row]:
    """A test is known by its variables, since its place changes as tests are added."""
    records = [record for _, record in documents(selection.path)]
    results = [each for record in records for each in _results(record)]
    listed = (records[0].get("table") or {}).get("head", {}).get("prompts", ())  # in format 2
    in_order = sorted(results, key=lambda each: (each.get("promptIdx", 0), _label(each)))
    labels = [*(_label({"prompt": each}) for each in listed), *map(_label, in_order)]
    prompts = {label: n for n, label in enumerate(dict.fromkeys(labels), 1)}
    trials: Counter[tuple[str, ...]] = Counter()
    for number, result in enumerate(results, 1):
        response, test = result.get("response") or {}, result.get("testCase") or {}
        provider = result["provider"].get("label") or result["provider"]["id"]
        about = (result["vars"] or {}) | (test.get("metadata") or {})
        task = as_text(about.get("id")) or _name(result, test)
        trials[task, provider, _label(result)] += 1
        cells = {
            **(result.get("namedScores") or {}),
            **{name: about.get(name) for name in ("group", "category")},
            "id": task,
            "trial": trials[task, provider, _label(result)],
            "provider": provider,
            "prompt": prompts[_label(result)],
            "label": _label(result),
            "score": result["success"],
            "graded": result.get("score"),
            "prediction": response.get("output"),
            "usd": result.get("cost"),
            "tokens": (response.get("tokenUsage") or {}).get("total"),
        }
        ungraded = bool(result.get("error")) and not result.get("gradingResult")
        fault = ungraded or result.get("failureReason") == _ERROR
        yield log_row(f"{selection.path}, result {number}", cells, fault)


def _results(record: dict[str, Any]) -> Any:
    inner = record.get("results", [record])
    return inner.get("results") if isinstance(inner, dict) else inner


def _label(result: dict[str, Any]) -> str:
    prompt = result["prompt"]
    return str(prompt.get("label") or prompt.get("display") or prompt["raw"])


def _name(result: dict[str, Any], test: dict[str, Any]) -> str:
    given = sorted((k, v) for k, v in (result["vars"] or {}).items() if not k.startswith("__"))
    if not given:
        return as_text(test.get("description") or result.get("testIdx"))
    return f"{excerpt(' / '.join(as_text(value) for _, value in given), 40)} [{digest(given)[:8]}]"
