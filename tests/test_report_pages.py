"""Each page of a written report, in a browser with no network."""

import json
from pathlib import Path

import pytest
import toy
import toy_repo
import toy_video
from mock_provider import Say
from playwright.sync_api import expect
from scripted_coder import commit

import skillratchet as sr

HOSTILE = "</pre></title><img src=x onerror=alert(1)><script>alert(1)</script>\"'&amp;"
TASKS = [
    task | {"id": task["id"] + HOSTILE[:30], "category": toy.topic(task["input"]) + HOSTILE[:30]}
    for task in toy.make_tasks(100)
]


async def agent(task, skill):
    spoiled = f"Fail {toy.topic(task.input)}." in skill.text
    output = HOSTILE if spoiled else toy.solve(task.input, skill.text)
    return sr.Reply(output, trace=f"{output} \ud800\x1b[31m {HOSTILE}", usd=0.01)


def show(page, *subject, **options):
    """Every page is offline, keeps text as text, fits a phone, and has a dark style."""
    requests = []
    page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
    page.goto("about:blank")
    page.goto(Path(sr.report(*subject, **options).path).resolve().as_uri())
    assert set(requests) <= {"file", "data"}
    assert page.locator("script, img[src=x]").count() == 0
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
    page.set_viewport_size({"width": 1200, "height": 700})
    reds = []
    for scheme in ("dark", "light"):
        page.emulate_media(color_scheme=scheme)
        reds.append(page.evaluate("parseInt(getComputedStyle(document.body).color.slice(4))"))
    assert reds[0] > 200 > 50 > reds[1]
    return page.locator("article:visible")


def sections(article):
    return article.locator("section").evaluate_all("all => all.map(s => s.id.split('-').pop())")


def middle(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2


def test_learn_shows_its_verdict_first_and_the_keyboard_reaches_every_run(page):
    class Teacher(toy.Teacher):
        def diagnose(self, cases):
            return [sr.Diagnosis(toy.topic(case.task.input) + HOSTILE) for case in cases]

        def propose(self, skill, cases):
            return [sr.Edit.add(f"{e.text} {HOSTILE}") for e in super().propose(skill, cases)]

    result = toy.learn(TASKS, agent, teacher=Teacher(), test_ratio=0.2, budget=sr.Budget(400))
    learn = show(page)
    expect(learn.locator("h1")).to_contain_text(f"Proven: {100 * result.delta:+.1f} points")
    assert sections(learn) == ["gain", "diff", "edits", "spend", "causes"]
    gain, tick = learn.locator("#run-1-gain circle"), learn.locator("#run-1-gain .axis text")
    zero, last = middle(tick.first), middle(tick.last)
    drawn = (middle(gain) - zero) / (last - zero) * float(tick.last.text_content())
    assert drawn == pytest.approx(100 * result.delta, abs=1)
    expect(learn.locator(".diff")).to_contain_text(f"+ Know alpha. {HOSTILE}")
    expect(learn.locator("#run-1-edits details[open] tbody tr")).to_have_count(3)
    expect(learn.locator("figcaption")).to_have_text(["Dollars", "Calls"])
    expect(learn.locator("#run-1-causes")).to_contain_text(f"beta{HOSTILE}")

    sr.test(TASKS, agent, skill=toy.START)
    sr.run(TASKS, agent, budget=sr.Budget(calls=7))
    expect(show(page).locator("#run-3-progress")).to_contain_text("7 of 80")
    for key in ("Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1:visible")).to_have_text("3 runs")
    for key in ("Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("h1:visible")).to_contain_text("on 20 test tasks")
    assert sr.report("v2").pages == ["run 1"]


def test_audit_colours_each_block_of_the_skill_beside_its_effect(page):
    skill = f"# Help\n\nKnow alpha.\n\nMind {HOSTILE}\n\n# Harm\n\nFail easy.\n"
    sr.audit(TASKS, agent, skill=skill, prune=True)
    audit = show(page)
    assert sections(audit)[:2] == ["skill", "pruned"]
    expect(audit.locator(".block .lines")).to_have_text(skill.strip().split("\n\n"))
    expect(audit.locator(".helpful .lines")).to_have_text("Know alpha.")
    expect(audit.locator(".harmful .lines")).to_have_text("Fail easy.")
    dots = [middle(audit.locator(f".{kind} circle")) for kind in ("harmful", "idle", "helpful")]
    assert dots[0] < dots[1] < dots[2]
    sr.audit(TASKS, agent, skill=skill + "\nSo be it.\n", by="section", workspace="other")
    by_section = show(page, workspace="other")
    expect(by_section.locator(".harmful .lines")).to_have_text(["Fail easy.", "So be it."])


def test_compare_has_both_traces_of_each_flip_and_a_run_has_its_failures(page):
    sr.run(TASKS, agent, skill="Know alpha.")
    sr.run(TASKS, agent, skill="Know beta. Know gamma. Fail alpha.")
    compare = show(page, 1, 2, tasks=TASKS)
    expect(compare.locator(".losses")).to_have_text(["20", "20", "0", "0", "0"])
    expect(compare.locator(".wins")).to_have_text(["40", "0", "0", "20", "20"])
    expect(compare.locator(".task")).to_have_count(60)
    flip = compare.locator(".task").nth(1)
    flip.locator("summary").press("Enter")
    a, b = (side.locator("pre").nth(1) for side in flip.locator(".side").all())
    expect(a).to_have_text(f"right \\ud800\\x1b[31m {HOSTILE}")
    expect(b).to_contain_text(f"{HOSTILE} \\ud800")
    assert (a.bounding_box()["y"] < b.bounding_box()["y"] + 1, middle(a) < middle(b)) == (1, 1)
    expect(flip.locator("pre").first).to_have_text("alpha question number 6")
    run = show(page, 2, limit=5)
    expect(run.locator("h1")).to_contain_text("Score: 80.0%")
    expect(run.locator(".tasks h2")).to_contain_text("5 of 20")
    expect(run.locator(".plot .label").nth(1)).to_contain_text("alpha")


def test_an_experiment_is_held_against_its_threshold(page, sandbox):
    toy_repo.tasks(solution="golden", paths="src")
    line = json.dumps(toy_repo.command("grep -o right AGENTS.md > src/answer; true"))
    config = 'design = "ab"\ntasks = "tasks.jsonl"\nskill = "AGENTS.md"\nrepeats = 3\n'
    config += f'concurrency = 1\n[[targets]]\nfamily = "own"\nagent = {line}\nusd = 0\n'
    files = {"experiment.toml": config, "hypotheses.toml": "[helps]\nmin_gain = 0.2\n"}
    toy_repo.write_files(files | {"AGENTS.md": "Say right."})
    sr.freeze_experiment()
    commit()
    sr.run_experiment(budget=sr.Budget(calls=4))
    experiment = show(page, ".")
    expect(experiment.locator("h1")).to_have_text("Verdict: [underpowered]")
    assert sections(experiment) == ["helps", "pairs", "oracles", "errors"]
    expect(experiment.locator("td .pair")).to_have_class(["pair won", "pair won", "pair due"])
    expect(experiment.locator(".hypothesis")).to_contain_text("threshold for the mean, +20.0")
    expect(experiment.locator("tr", has_text="hidden_tests").locator("td").nth(2)).to_have_text("2")


def test_a_graph_has_its_timeline_loops_and_artifacts(page):
    def write(step):
        (step.out / "draft.html").write_text(HOSTILE + step.note)

    graph = sr.Graph(
        [sr.Node("write", function=write), sr.Node("read", function=lambda step: step.attempt > 1)],
        [sr.Edge("write", "read", produces=["draft"]), sr.Edge("read", "write", "fail")],
    )
    sr.run_graph(graph, HOSTILE)
    run = show(page)
    assert sections(run) == ["graph", "timeline", "loops", "artifacts", "attempts"]
    bars = run.locator(".lane rect")
    expect(bars).to_have_class(["seen pass", "seen pass", "seen fail", "seen pass"])
    assert middle(bars.nth(0)) < middle(bars.nth(2)) < middle(bars.nth(1)) < middle(bars.nth(3))
    expect(run.locator("#run-1-artifacts")).to_contain_text(HOSTILE)


def test_a_video_answer_marks_the_events_and_frames_that_were_seen(page, provider):
    provider.script = lambda seen: "A wall."
    toy_video.slides("v.mp4", ["red", "blue", "white"])
    toy_video.index("v.mp4")
    steps = [("look", {"times": ["0:07"]}), ("submit", {"answer": HOSTILE, "times": ["0:07"]})]
    provider.script = lambda seen: (
        Say(tool=steps[len(seen.tool_results)]) if "tools" in seen.body else "Blue."
    )
    sr.ask_video("v.mp4", f"Colour? {HOSTILE}", model=toy_video.HOSTED)
    video = show(page)
    expect(video.locator("h1")).to_have_text(HOSTILE)
    assert sections(video)[0] == "timeline"
    seen, frame = video.locator("rect.seen"), middle(video.locator(".yellow circle"))
    expect(seen).to_contain_text("s1.e2")
    assert abs(frame - middle(seen)) < seen.bounding_box()["width"] / 2
    assert video.get_by_alt_text("The frame at 0:07").evaluate("img => img.naturalWidth") == 480
