"""The split in the journal, and the two files that show it.

The journal is written first and says when the files are done, so a crash between them is known
for what it is, and the next writer completes it.
"""

import json
import re
from contextlib import suppress
from dataclasses import fields
from itertools import count
from pathlib import Path
from typing import Any

from skillratchet.core.errors import UserError
from skillratchet.core.files import read_text, write_whole
from skillratchet.workspace.journal import Journal
from skillratchet.workspace.pools import Split, sha256
from skillratchet.workspace.runs import run_numbered
from skillratchet.workspace.split import POOLS

POOLS_FILE, MANIFEST = FILES = "pools.json", "split_manifest.json"
_REMEDY = "Restore it, or let `split --refreeze` write both files again from the journal."


def stored_split(journal: Journal) -> Split | None:
    record = journal.last("pools")
    return Split(**record.body) if record else None


def frozen_split(journal: Journal) -> Split | None:
    """The journal's split, once the files beside it are seen to agree."""
    split = stored_split(journal)
    if split is None and (found := files_present(journal)):
        raise UserError(
            f"{found[0]} is not from this workspace, whose journal has no split. To move pools, "
            "use `snapshot save` and `init --from`. To replace them, use `split --force`."
        )
    if split and not is_half_written(journal):
        _check_files(journal, split)
    return split


def is_half_written(journal: Journal) -> bool:
    return journal.has_later("pools", than="pools written")


def files_present(journal: Journal) -> list[Path]:
    return [path for name in FILES if (path := journal.folder / name).exists()]


def freeze(journal: Journal, split: Split) -> None:
    if stored_split(journal) != split or not files_present(journal):
        journal.append(
            "pools", {each.name: getattr(split, each.name) for each in fields(split)}, key="pools"
        )
    if is_half_written(journal):
        journal.commit()
        for name, text in as_files(split).items():
            write_whole(journal.folder / name, text)
        journal.append("written", {}, key="pools written")
        journal.commit()


def back_up(journal: Journal) -> list[str]:
    """Rename the files after their hash, and never over an earlier backup."""
    paths, ending = files_present(journal), "prev"
    with suppress(UserError):
        old_hash = str(_read_manifest(journal.folder / MANIFEST).get("pools_sha256"))
        ending = old_hash[:8] if re.match("[0-9a-f]{8}", old_hash) else ending
    for turn in count(1):
        targets = [Path(f"{path}.bak.{ending}" + f".{turn}" * (turn > 1)) for path in paths]
        if not any(target.exists() for target in targets):
            break
    for path, target in zip(paths, targets, strict=True):
        try:
            path.rename(target)
        except OSError as error:
            raise UserError(f"{path}: cannot be renamed ({error.strerror}).") from error
    return list(map(str, targets))


def as_files(split: Split) -> dict[str, str]:
    return {POOLS_FILE: split.as_file, MANIFEST: json.dumps(manifest(split), indent=1) + "\n"}


def manifest(split: Split) -> dict[str, Any]:
    counts = {
        pool: {"tasks": len(split.lists[pool]), "groups": split.groups[pool]} for pool in POOLS
    }
    for pool in POOLS[:2] if split.baseline else ():
        counts[pool]["failures"] = len(set(split.failed).intersection(split.lists[pool]))
    ratios = {"test_ratio": split.ratios["test"], "val_ratio": split.ratios["validation"]}
    return {
        "pools_sha256": split.sha256,
        "tasks_fingerprint": sha256(json.dumps(sorted(split.marks.items()))),
        "baseline_run_id": split.baseline,
        "seed": split.seed,
        "settings": ratios | split.settings,
        "tilted": split.tilted,
        "counts": counts,
    }


def _check_files(journal: Journal, split: Split) -> None:
    pools_path, manifest_path = (journal.folder / name for name in FILES)
    for path in (manifest_path, pools_path):
        if not path.exists():
            raise UserError(f"{path} is missing. {_REMEDY}")
    found = _read_manifest(manifest_path)
    for name, value in manifest(split).items():
        if found.get(name) != value:
            raise UserError(
                f"{manifest_path} was changed: its {name} is not the frozen one. {_REMEDY}"
            )
    if sha256(read_text(pools_path).replace("\r\n", "\n")) != split.sha256:
        raise UserError(f"{pools_path} was changed: its SHA-256 is not the manifest's. {_REMEDY}")
    if split.baseline and run_numbered(journal, split.baseline) is None:
        raise UserError(
            f"{manifest_path}: its baseline, run {split.baseline}, is not in the journal."
        )


def _read_manifest(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(read_text(path)))
    except (ValueError, TypeError, RecursionError) as error:
        raise UserError(f"{path} cannot be read. {_REMEDY}") from error
