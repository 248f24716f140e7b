"""The paths, scripts and targets that a text names. What may be a mere example is marked so."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

from skillratchet.skills.blocks import Block

_PIECE = re.compile(
    r"(?P<fence>^[ \t>]*(?P<mark>`{3,}|~{3,})(?P<language>[^\n`]*)\n"
    r"(?P<body>.*?)(?:^[ \t>]*(?P=mark)|\Z))"
    r"|<!--.*?-->|\[[^\]\n]{0,200}\]\(<?\w+:[^)\n]{0,999}\)|\b\w{1,9}://\S+"
    r"|\[[^\]\n]{0,200}\]\(<?(?P<link>[^)\s>]{1,300})>?(?: [^)\n]{0,200})?\)"
    r"|(?<!`)(?P<ticks>`{1,2})(?P<span>[^`]{1,400})(?P=ticks)"
    r"|(?<![^\s(*\"'])(?P<bare>[\w.-]{1,80}(?:/[\w.-]{1,80}){1,12}\.[a-z]\w{0,5})(?![\w/*{<-])",
    re.DOTALL | re.MULTILINE,
)
_SHELLS = ("", "sh", "bash", "zsh", "shell", "console", "shell-session", "fish", "powershell")
_PATH = re.compile(r"(?:\.{1,2}/)*[\w.+-]+(?:/[\w.+-]+)*/?")
_PLACE_IN_FILE = re.compile(r"(?:::.*|:[\w.-]+(?:\(\))?|#.*)$")
_MADE_UP = re.compile(
    r"(?<![a-z])(?:foo|bar|baz|xyz|x{1,4}|my|your|some(?:thing)?|path/to|y{4}|n{3,4}|name|file)"
    r"(?![a-z])|(?<![a-z])(?:example|sample)(?![a-z/])|\.\.\.|[_-]1234?|/1234?",
    re.IGNORECASE,
)
_IS_GONE = re.compile(
    r"\b(?:no longer|removed|deleted|formerly|used to|renamed|moved|replace[sd]|"
    r"there is no|has no|(?:does|do) ?(?:not|n't) (?:exist|have|create|add)|"
    r"never (?:create|add))\b",
    re.IGNORECASE,
)
_MAY_BE_ABSENT = re.compile(
    r"\be\.g\b|\b(?:examples?|such as|like|for instance|creat\w+|generat\w+|produces?|outputs?|"
    r"new|saved?|saves|writes|written|optional\w*|if (?:\w+ ){0,4}(?:exists?|present|has|have)|"
    r"(?:git)?ignored|untracked|upstream|repo(?:sitory)?'s|(?:other|separate) repo\w*)\b",
    re.IGNORECASE,
)
_FORBIDS = re.compile(r"(?i)\b(?:do not|don't|never|avoid|no)\b")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?]\s|\n\s*(?:[-*+|]|\d+\.)\s")
_NEXT_COMMAND = re.compile(r"&&|\|\||[;|\n]")
_LAUNCHERS = re.compile(
    r"(?:\$ |\w+=\S* |sudo |time |(?:uv|poetry|pdm|pixi|hatch) run (?:--\S+ )*|npx )*"
)
_INTERPRETERS = re.compile(r"python[\d.]*|(?:ba|z)?sh|node|tsx|ts-node|ruby|perl|source|\.|pytest")
_MAKERS = ("mkdir", "touch", "cp", "mv", "rm", "tee", "ln", "git", "curl", "wget")
_TARGET = re.compile(r"[A-Za-z][\w:.-]*")
_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_USUAL_SCRIPT = re.compile(r"lint|dev|typecheck|format|e2e|\w+:[\w:-]+")
_PROSE = re.compile(r"sure|the|an?|it|this|that|them|your|no|any|changes?|small|use")
_TAKES_A_VALUE = ("-C", "-f", "--directory", "--file", "--filter", "--prefix", "-w", "--workspace")
_NEAR = 300


@dataclass(frozen=True)
class Mention:
    """`kind` is path, link, script, or the program whose target it names. `at` is in its block."""

    kind: str
    name: str
    at: int
    is_hedged: bool = False  # its sentence allows that it is not there

    @property
    def is_made_up(self) -> bool:
        return bool(_MADE_UP.search(self.name))


def mentions(block: Block, lead: str = "") -> list[Mention]:
    """`lead` is the text just before it, which may say that a code block is an example."""
    text, found = block.text, []
    pieces = list(_PIECE.finditer(text))
    prose = _PIECE.sub(lambda piece: "_" * len(piece[0]), text)
    for piece in pieces:
        before = _SENTENCE_END.split(prose[max(piece.start() - _NEAR, 0) : piece.start()])[-1]
        after = _SENTENCE_END.split(prose[piece.end() : piece.end() + _NEAR])[0]
        if piece["fence"]:
            before, after = before or _SENTENCE_END.split(lead[-_NEAR:].rstrip(". \r\n"))[-1], ""
        if not (_IS_GONE.search(f"{before} {after}") or before.endswith("instead of ")):
            hedged = bool(_MAY_BE_ABSENT.search(f"{before} {after}") or _FORBIDS.search(before))
            found += [Mention(kind, name, at, hedged) for kind, name, at in _named_in(piece)]
    return found


def _named_in(piece: re.Match[str]) -> Iterator[tuple[str, str, int]]:
    if piece["link"] and (path := _as_path(unquote(piece["link"]).removeprefix("/"))):
        yield "link", path, piece.start()
    elif piece["bare"] and not re.search(r"[A-Z]\w+\.js", piece["bare"]):  # as in React/Vue.js
        yield "path", piece["bare"], piece.start()
    elif piece["span"] and len(words := piece["span"].split()) == 1:
        if path := _as_path(words[0]):
            yield "path", path, piece.start()
    elif piece["span"]:
        yield from ((*each, piece.start()) for each in _in_commands(" ".join(words)))
    elif piece["fence"] and piece["language"].strip().lower() in _SHELLS:
        for line in re.finditer(r"(?m)^.+", piece["body"]):
            command = re.sub(r"(?:^|\s)#.*", "", line[0])
            yield from ((*e, piece.start("body") + line.start()) for e in _in_commands(command))


def _in_commands(line: str) -> Iterator[tuple[str, str]]:
    for command in _NEXT_COMMAND.split(line):
        launched = _LAUNCHERS.match(command := command.strip())
        program, *words = command[launched.end() if launched else 0 :].partition(">")[
            0
        ].split() or [""]
        given = zip([program, *words], words, strict=False)
        plain = [w for flag, w in given if not w.startswith("-") and flag not in _TAKES_A_VALUE]
        if any(word.startswith(("..", "/", "~", "$")) for word in words) and (
            program == "cd" or "-C" in words
        ):
            return  # what follows is about another project
        if program in ("make", "just", *_RUNNERS):
            yield from _targets(program, plain)
        elif "/" in program and (path := _as_path(program)):
            yield "script" if program.startswith("./") else "path", path
        elif program not in _MAKERS and words and words[0] in plain:
            is_run = bool(_INTERPRETERS.fullmatch(program))
            if (is_run or program == "cd") and (path := _as_path(words[0])):
                yield "script" if is_run and program != "pytest" else "path", path


def _targets(program: str, words: list[str]) -> list[tuple[str, str]]:
    if program in _RUNNERS:
        is_short_form = program != "npm" and words and _USUAL_SCRIPT.fullmatch(words[0])
        named = words[1:2] if words[:1] == ["run"] else words[:1] * bool(is_short_form)
        return [("npm run", name) for name in named if _TARGET.fullmatch(name) and "." not in name]
    named = [word for word in words if "=" not in word][: 1 if program == "just" else None]
    is_command = all(map(_TARGET.fullmatch, named)) and not any(map(_PROSE.fullmatch, named))
    return [(program, name) for name in named] if is_command and len(named) < 4 else []


def _as_path(word: str) -> str:
    path = _PLACE_IN_FILE.sub("", word.strip("\"'").replace("\\", "/"))
    return path if _PATH.fullmatch(path) and path.strip("./") else ""
