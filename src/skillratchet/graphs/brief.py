"""What an agent node is told."""

from skillratchet.core.text import keep_ends, packaged_prompt
from skillratchet.core.values import Handed, Step

_FILES_TOKENS, _LEAST_TOKENS = 24_000, 500


def brief(step: Step, prompt: str, check: str, has_disk: bool) -> str:
    """A model is told no path, so that its request is the same when a run is resumed."""
    each = max(_FILES_TOKENS // max(len(step.inputs) + len(step.earlier), 1), _LEAST_TOKENS)
    sections = {
        "Goal": step.goal,
        "Inputs": "\n\n".join(_shown(file, each) for file in step.inputs),
        "From the last try": "\n\n".join(_shown(file, each) for file in step.earlier),
        "Check": check,
        "Your part": prompt.strip(),
        "What to mend": step.note,
        "Files to write": _files_to_write(step, has_disk),
        "Verdict": packaged_prompt(__package__, "verdict"),
    }
    return "\n\n".join(f"# {title}\n{text}" for title, text in sections.items() if text)


def _shown(file: Handed, tokens: int) -> str:
    try:
        with file.path.open(encoding="utf-8") as opened:
            text = keep_ends(opened.read(1 << 20), tokens).strip()
    except OSError, UnicodeDecodeError:
        text = "(not text)"
    return f'<input name="{file.name}" from="{file.producer}">\n{text}\n</input>'


def _files_to_write(step: Step, has_disk: bool) -> str:
    if not step.outputs:
        return ""
    names = [name + " (optional)" * (not required) for name, required in step.outputs.items()]
    values = {"names": ", ".join(names), "first": next(iter(step.outputs))}
    how = packaged_prompt(__package__, "files", **values)
    return f"{how}\nOr write it into the folder {step.out}." if has_disk else how
