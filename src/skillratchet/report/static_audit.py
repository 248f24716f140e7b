"""What `audit --static` found, as lines of text."""

from collections.abc import Iterator

from skillratchet.core.text import count, excerpt
from skillratchet.repos.static.findings import StaticAudit

_WORDS = {
    "missing_path": "missing path",
    "missing_script": "missing script",
    "missing_target": "missing target",
    "missing_import": "missing import",
    "near_duplicate": "near-duplicate of",
    "lesson": "the lesson's evidence is gone:",
}


def static_lines(result: StaticAudit) -> Iterator[str | tuple[str, str]]:
    yield "Tokens  Block", "bold"
    for block in result.blocks:
        yield f"{block.tokens:>6,}  {block.file}:{block.line}  {excerpt(block.text, 60)}"
    for name, tokens in result.loaded_whole.items():
        yield f"{tokens:>6,}  {name}, which is imported whole and was not read"
    files = count(len(result.files) + len(result.loaded_whole), "file")
    yield f"\nAbout {count(result.tokens, 'token')}: {count(len(result.blocks), 'block')}, {files}."
    for each in result.findings:
        what = f"{_WORDS[each.kind]} {excerpt(each.subject, 200)}"
        yield f"{each.file}:{each.line}: {what}. {each.detail}", "yellow"
    yield from result.notes
    found = count(len(result.findings), "finding") if result.findings else "No finding"
    yield f"{found}. Nothing was measured: `audit` with tasks shows what each block does.", "bold"
