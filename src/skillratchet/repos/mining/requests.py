"""What the agent is asked: what a commit achieved, and never how."""

import re

from skillratchet.core.chat import Message, Request
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.text import keep_ends, packaged_prompt, without_thinking
from skillratchet.repos.mining.change import Change, added_lines

FEWEST_WORDS = 2
_TRAILER = re.compile(
    r"(?im)^(?:[\w-]+-(?:by|id|to|on):|\(cherry picked from|\W*generated with|git-svn-id).*\n?"
)
# It would lead an agent, which has the network, to the solution.
_LINK = re.compile(
    r"(?i) ?\(#\d+\)| ?https?://\S+/(?:pull|commits?|compare|issues|merge_requests)/\S+"
    r"|(?:\b(?:fix\w*|close\w*|resolve\w*|see|refs?|PR|issue):? +(?:\w+/[\w.-]+)?"
    r"|\b\w+/[\w.-]+)#\d+\.?"
)
_DEFINED = re.compile(
    r"\b(?:def|class|function|func|fn|struct|enum|interface|trait)\s+(?:\([^)]*\)\s*)?(\w+)"
    r"|^(?:(?:export|pub) )?(?:(?:const|let|var|type|static) )?"
    r"(?:(?:module\.)?exports\.)?(\w+) ?[:=]"
    r"|(?<![\w-])(--[a-z][\w-]+)"
    # As in C, Java and JavaScript: a name and its parameters, before a body.
    r"|^\s*(?!(?:if|else|for|while|switch|catch|return|await|new|raise|throw|yield|assert)\b)"
    r"(?:(?:[\w<>\[\]*&:,?]+ +[*&]*){0,5}(\w+) ?\([^()]*\)[^;=(]*\{"
    r"|(?:[\w<>*:]+ +\*?){1,5}(\w+)\([^()]*\)$)"
)
_NOT_A_STATEMENT = re.compile(r"\s*(?:#|//|/?\*|--|[\"']|import |from |@)")
_SHORTEST_QUOTE, _MOST_NAMES, _TEST_TOKENS = 12, 20, 6000


def from_message(message: str) -> str:
    return _LINK.sub("", _TRAILER.sub("", message.replace("\r\n", "\n"))).strip()


async def from_model(change: Change, model: Model, meter: Meter) -> str:
    """The model never sees the solution."""
    shown = {
        "message": keep_ends(from_message(change.commit.message), _TEST_TOKENS // 4),
        "new_names": new_names(change),
        "test_changes": keep_ends(change.test_diff, _TEST_TOKENS),
    }
    asked = "\n\n".join(f"<{name}>\n{text}\n</{name}>" for name, text in shown.items() if text)
    system = packaged_prompt(__package__, "write_request")
    done = await meter(model, Request(system, (Message("user", asked),)))
    return "" if done.cut_off else without_thinking(done.message.text)


def new_names(change: Change, request: str = "") -> str:
    """Those that the commit defines and its tests use. Nobody could guess them."""
    used = {*re.findall(r"--[\w-]+|\w+", "\n".join(added_lines(change.test_diff)))}
    found = []
    for path, diff in change.code_diffs.items():
        defined = (
            "".join(each) for line in added_lines(diff) for each in _DEFINED.findall(line[:300])
        )
        old = {*re.findall(r"--[\w-]+|\w+", change.old_text(path))}
        names = [n for n in dict.fromkeys(defined) if n in used - old and not n.startswith("__")]
        if names and not (path in request and all(name in request for name in names)):
            found.append(f"{', '.join(names[:_MOST_NAMES])} in {path}")
    return "; ".join(found[:_MOST_NAMES])


def with_new_names(change: Change, request: str) -> str:
    names = new_names(change, request)
    return request + f"\n\nUse these new names: {names}" * bool(names)


def gives_away(change: Change, request: str) -> str:
    """A line of the solution that it quotes, if any. A signature is no secret."""
    said = _packed(request)
    for path, diff in change.code_diffs.items():
        for line in added_lines(diff):
            line = re.sub(r"\s+(?://|#|/\*).*", "", line)
            is_code = re.search(
                r"[(=\[;]|\b(?:return|if|while) ", line
            ) and not _NOT_A_STATEMENT.match(line)
            signature = _DEFINED.search(line[:300]) and line.endswith((":", "{", ")", "("))
            signature = signature and not re.match(r"[\w .]+=", line)
            quoted = len(packed := _packed(line)) >= _SHORTEST_QUOTE and packed in said
            if (
                quoted
                and is_code
                and not signature
                and packed not in _packed(change.old_text(path))
            ):
                return line.strip()
    return ""


def _packed(text: str) -> str:
    return "".join(text.split()).rstrip(";")
