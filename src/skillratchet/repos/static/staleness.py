"""Which of the things that a block names are gone. In doubt, it says nothing."""

import posixpath
import re

from skillratchet.repos.static.contents import Contents
from skillratchet.repos.static.mentions import Mention

_FILE = re.compile(
    r".*[^/.]\.(?:pyi?|[cm]?[jt]sx?|go|rs|java|kt|rb|php|cs|swift|c|cc|cpp|h|hpp|sh|sql|md|mdx|rst|"
    r"txt|toml|ya?ml|json|cfg|ini|xml|html|css|scss|vue|svelte|proto|ipynb|tf|exs?|lua|pl|r)"
)
_HOST = re.compile(r"[\w.-]+\.(?:com|org|net|io|dev|ai)/|\.well-known/")
_SOURCE = re.compile(r"\.[cm]?jsx?$")


def why_stale(mention: Mention, folder: str, contents: Contents, is_own: bool) -> str:
    """`folder` is that of the mention's file, within the repository.

    `is_own` if the text is about this repository, and is no skill for any project.
    """
    if mention.kind not in ("path", "link", "script"):
        is_claim = is_own and not mention.is_made_up
        lacks = is_claim and contents.lacks_target(mention.kind, mention.name)
        noun = {"make": "target", "just": "recipe", "npm run": "script"}[mention.kind]
        return f"The repository has no such {noun}." * lacks
    name, beside = posixpath.normpath(mention.name), place_of(mention, folder)
    if beside.startswith("..") or _HOST.match(name) or _exists(name, beside, contents):
        return ""
    is_file, name = bool(_FILE.fullmatch(name)), beside if name.startswith("..") else name
    namesakes = contents.ending_in(posixpath.basename(name)) if is_file else []
    moved = f" There is {namesakes[0]}." if len(namesakes) == 1 else ""
    is_plain_word = not is_file and "/" not in mention.name
    if not is_plain_word and (commit := contents.removal_of(name)):
        return f"Commit {commit} removed it.{moved}"
    if mention.is_hedged or mention.is_made_up or is_plain_word:
        return ""
    is_anchored = "/" in name and bool(contents.ending_in(name.partition("/")[0]))
    is_local = "/" in mention.name and not contents.is_package(name.partition("/")[0])
    is_claim = is_anchored and mention.name.endswith("/")  # a lone feature/ may be a branch
    if is_file:
        is_claim = is_anchored or mention.kind == "link" or (is_own and is_local)
    return f"The repository does not have it.{moved}" * is_claim


def place_of(mention: Mention, folder: str) -> str:
    return posixpath.normpath(posixpath.join(folder, mention.name))


def _exists(name: str, beside: str, contents: Contents) -> bool:
    """Anywhere, since texts shorten paths. An import may leave out its suffix, or say .js."""
    stem = _SOURCE.sub("", name).lstrip("./") if name.startswith("..") else _SOURCE.sub("", name)
    forms = [name, *(stem + suffix for suffix in (".ts", ".tsx", ".js", ".py"))]
    return contents.has(beside) or contents.has(name) or any(map(contents.ending_in, forms))
