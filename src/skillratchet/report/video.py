"""The video commands' results, as lines of text."""

from collections.abc import Iterator

from skillratchet.core.bill import cost
from skillratchet.core.text import count, excerpt
from skillratchet.report.terminal import Line, incomplete_lines
from skillratchet.video.results import VideoAnswer, VideoIndex, VideoQuestions
from skillratchet.video.tree import clock

_DROPPED = {
    "malformed": "not a question with four different options",
    "needs_no_video": "answered without the video",
    "unsupported": "not supported by its source",
    "repeated": "asked already",
}


def index_lines(result: VideoIndex) -> Iterator[Line]:
    for each in result.videos:
        if each.problem:
            yield each.problem, "red"
            continue
        sizes = {"scene": each.scenes, "event": each.events, "frame": each.frames}
        parts = ", ".join(count(number, noun) for noun, number in sizes.items())
        made = "indexed before" if each.reused else count(each.captions, "caption")
        made += f"; words from {each.words}" if each.words else "; no words"
        yield " ".join([f"{each.path}: {clock(each.seconds)}, {parts}; {made}.", *each.notes])
    yield from _ending(result)


def answer_lines(result: VideoAnswer) -> Iterator[Line]:
    if result.status == "done":
        yield answer_text(result), "bold"
    for each in result.evidence:
        yield f"  {each.timestamp}  {excerpt(each.text, 160)}"
    yield from doubt_lines(result)
    yield from _ending(result)


def answer_text(result: VideoAnswer) -> str:
    return result.answer or f"No answer: {result.reason or 'it was empty'}. --again asks anew."


def doubt_lines(result: VideoAnswer) -> Iterator[Line]:
    if result.answer and not any(each.cited for each in result.evidence):
        guess = "That is the closest of what it saw." if result.evidence else "Doubt the answer."
        yield f"The model gave no time. {guess}", "yellow"


def questions_lines(result: VideoQuestions) -> Iterator[Line]:
    if result.path:
        written = count(result.questions, "model-written question")
        yield f"Wrote {written} on {count(result.videos, 'video')} to {result.path}.", "bold"
    elif result.status == "done":
        yield "No question was kept. Try a stronger --model.", "bold"
    yield from (f"Dropped {n:,}: {_DROPPED[reason]}." for reason, n in result.dropped.items())
    yield from _ending(result)


def _ending(result: VideoIndex | VideoAnswer | VideoQuestions) -> Iterator[Line]:
    if result.status == "incomplete":
        yield from incomplete_lines(result.reason)
    yield f"Cost: {cost(result.spend)}."
