"""The design transfer: does a lesson from task A help a fresh agent on task B?"""

import re
from dataclasses import asdict, replace
from typing import Any

from skillratchet.agents.coding.coder import task_prompt
from skillratchet.agents.coding.workshop import Job
from skillratchet.core.text import count, packaged_prompt
from skillratchet.experiments.checking import run_hook
from skillratchet.experiments.errands import Done
from skillratchet.experiments.pair import Steps, free_step
from skillratchet.experiments.records import ARMS, Arm
from skillratchet.experiments.study import CURATING, LESSONS, Fixture
from skillratchet.skills.lesson_file import read_lesson

_CANDIDATE = re.compile(r"<lesson>((?:(?!<lesson>).)*?)</lesson>", re.DOTALL)
_PHRASE, _LEAKED_SHARE = 5, 0.5


async def transfer_pair(steps: Steps) -> None:
    post_a, candidate = await _task_a(steps)
    curated, path, lesson = await _curate(steps, post_a, candidate)
    trees = await _starting_trees(steps, post_a, curated, path)
    job = steps.fixture.b
    job = replace(job, task=replace(job.task, paths=(*job.task.paths, f"{LESSONS}/")))
    prompt = _prompt(steps.fixture, job)
    _check_no_leak(steps, prompt, lesson)
    arms, sent = {}, {}
    for arm in steps.arms():
        own = replace(job, tree=trees[arm])
        done = await steps.call(arm, prompt, own, steps.fixture.kits, lesson * (arm == "treatment"))
        arms[arm], sent[arm] = await steps.judge(arm, own, done, strict=True), done.prompt_sha256
        if arm == "treatment":
            arms[arm] = _with_transition(steps, arms[arm], done, path, lesson)
    hashes = ", ".join(f"{arm} {sent[arm]}" for arm in ARMS)
    steps.oracle("equal_prompts", "", sent["control"] == sent["treatment"], f"SHA-256: {hashes}")
    steps.finish(arms, lesson)


def _prompt(fixture: Fixture, job: Job) -> str:
    names = " and ".join(f"the skill {kit.name}" for kit in fixture.kits)
    return task_prompt(f"{job.task.request}\n\nBefore you start, read {names}.", job.task.paths)


async def _task_a(steps: Steps) -> tuple[str, str]:
    job = steps.fixture.a
    assert job
    prompt = f"{_prompt(steps.fixture, job)}\n\n{packaged_prompt(__package__, 'offer')}"
    done = await steps.call("a", prompt, job, steps.fixture.kits)
    tested = await steps.test("a", job, done.tree)
    checks = [tested.hidden, tested.regression]
    failed = [each for each in checks if not each.passed]
    evidence = done.failure or "\n".join(each.output for each in failed or checks)
    steps.oracle("a_checks", "a", not (failed or done.failure), evidence)
    steps.check_paths("a", job, done)
    offered = list(filter(None, map(str.strip, _CANDIDATE.findall(done.message))))
    evidence = "\n".join([f"It offered {count(len(offered), 'candidate')}.", *offered])
    steps.oracle("one_candidate", "a", len(offered) == 1, evidence)
    steps.require()
    # B starts from what was tested. A's own tests could fail after the hook, or hold the rule.
    tree = steps.coder.workshop.as_tested(job, done.tree)
    if steps.fixture.role == "positive":
        _note_rule_in_tree(steps, job.tree, tree)
    return tree, offered[0]


def _note_rule_in_tree(steps: Steps, before: str, after: str) -> None:
    """Then the control can read it too, which can only shrink the gain."""
    lines = steps.coder.workshop.trees.diff(before, after).casefold().splitlines()
    added = "\n".join(line for line in lines if line.startswith("+"))
    found = [each for each in steps.fixture.leaks if each.casefold() in added]
    evidence = f"A's change has {', '.join(map(repr, found)) or 'no word that gives it away'}."
    steps.oracle("rule_unwritten", "a", not found, evidence, decides=False)


async def _curate(steps: Steps, tree: str, candidate: str) -> tuple[str, str, str]:
    """The tree with the lesson, and that file's path and text."""
    job, trees = replace(steps.fixture.b, tree=tree), steps.coder.workshop.trees
    request = packaged_prompt(
        __package__, "curate", skill=CURATING, folder=LESSONS, candidate=candidate
    )
    prompt = task_prompt(request, [f"{LESSONS}/"])
    done = await steps.call("curation", prompt, job, [steps.study.kits[CURATING]])
    new = [path for path in done.changed if path not in trees.entries(tree)]
    is_one = new == done.changed and len(new) == 1 and re.fullmatch(rf"{LESSONS}/[^/]+\.md", new[0])
    evidence = done.failure or f"It changed {', '.join(done.changed) or 'nothing'}."
    steps.oracle("lesson_only", "curation", is_one, evidence)
    steps.require()
    text = _text(steps, done.tree, new[0])
    lesson = read_lesson(text)
    flaws = lesson.flaws() or [f"it is {lesson.status}"] * (lesson.status != "observed")
    steps.oracle("lesson_schema", "curation", not flaws, "\n".join([*flaws, text]))
    steps.require()
    return done.tree, new[0], text


async def _starting_trees(steps: Steps, post_a: str, curated: str, path: str) -> dict[str, str]:
    workshop, hook = steps.coder.workshop, steps.fixture.hook
    trees, found = workshop.trees, {"control": post_a, "treatment": curated}
    for arm in ARMS if hook else ():

        async def work(arm: str = arm) -> dict[str, Any]:
            assert hook
            done, tree = await run_hook(workshop, hook, found[arm])
            return asdict(done) | {"tree": tree}

        done = await free_step(steps.runner, f"{steps.id}/{arm} hook", work)
        steps.oracle("hook", arm, done["passed"], done["output"] or f"It left {done['tree']}.")
        found[arm] = done["tree"]
    expected = trees.restored(found["control"], curated, [path])
    differing = trees.changed(expected, found["treatment"])
    differing += [path] * (path in trees.entries(found["control"]))
    evidence = f"The control's tree is {found['control']}. The treatment's has {path}"
    evidence += (
        f", and differs in {', '.join(differing)}." if differing else " and no other change."
    )
    steps.oracle("same_tree", "", not differing, evidence)
    steps.require()
    return found


def _check_no_leak(steps: Steps, prompt: str, lesson: str) -> None:
    rule = _phrases(read_lesson(lesson).rule)
    shared = len(rule & _phrases(prompt))
    evidence = f"B's prompt has {shared} of the rule's {len(rule)} runs of {_PHRASE} words."
    steps.oracle("no_leak", "", shared <= _LEAKED_SHARE * len(rule), evidence)
    steps.require()


def _phrases(text: str) -> set[tuple[str, ...]]:
    words = re.findall(r"\w+", text.casefold())
    return {tuple(words[n : n + _PHRASE]) for n in range(len(words) - _PHRASE + 1)}


def _with_transition(steps: Steps, arm: Arm, done: Done, path: str, text: str) -> Arm:
    before, after = read_lesson(text), read_lesson(_text(steps, done.tree, path))
    flaws = after.flaws()
    flaws += ["its id or rule was rewritten"] * ((before.id, before.rule) != (after.id, after.rule))
    if after.status == "validated" and after.evidence == before.evidence:
        flaws.append("it was validated with no new evidence")
    if path not in steps.coder.workshop.trees.entries(done.tree):
        flaws = ["it was deleted"]
    moved = f"It went from observed to {after.status}. {after.reason}"
    steps.oracle("lesson_transition", "treatment", not flaws, "; ".join(flaws) or moved)
    if steps.fixture.role == "stale":
        steps.oracle("retirement", "treatment", after.status == "retired", moved)
    return replace(arm, lesson=after.status, lesson_unchanged=path not in done.changed)


def _text(steps: Steps, tree: str, path: str) -> str:
    return (steps.coder.workshop.trees.read(tree, path) or b"").decode(errors="replace")
