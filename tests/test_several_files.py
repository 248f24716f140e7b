import json
import re
from pathlib import Path

import toy
from mock_provider import MODELS

import skillratchet as sr


def folder(**files):
    for name, text in files.items():
        path = Path("skill", name.replace("__", "/") + ".md")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return Path("skill")


def test_an_edit_goes_to_the_file_that_its_diagnosis_names():
    homes = {"alpha": "SKILL.md", "beta": "tools/search.md", "gamma": "notes.md"}

    async def agent(task, skill):
        return toy.solve(task.input, skill.files.get(homes.get(toy.topic(task.input)), ""))

    class Pointing(toy.Teacher):
        def diagnose(self, cases):
            return [sr.Diagnosis("a gap", file=homes[toy.topic(c.task.input)]) for c in cases]

    skill = folder(SKILL="Answer.\n", tools__search="Searches.\n", notes="Notes.\n")
    assert toy.learn(agent=agent, skill=skill, teacher=Pointing()).verdict == "proven"
    sr.apply()
    for name, file in homes.items():
        assert (skill / file).read_text().endswith(f".\n\n{toy.rule(name)}\n")


def test_without_a_named_file_an_edit_goes_to_its_category_s():
    async def agent(task, skill):
        return toy.solve(
            task.input, skill.files.get(f"{task.category}.md", skill.files["SKILL.md"])
        )

    tasks = [task | {"category": toy.topic(task["input"])} for task in toy.make_tasks()]
    result = toy.learn(tasks, agent, skill=folder(SKILL="All.", alpha="A.", beta="B."))
    assert result.candidate.files == {
        "SKILL.md": "All.\n\nKnow gamma.",
        "alpha.md": "A.\n\nKnow alpha.",
        "beta.md": "B.\n\nKnow beta.",
    }


def search(query: str) -> str:
    """From the docstring."""
    return query


def test_a_model_learns_its_prompt_a_category_s_skill_and_a_tool_s_description(provider):
    homes = {"alpha": "SKILL.md", "beta": "categories/beta.md", "gamma": "tools/search.md"}

    def script(seen):
        topics = enumerate(re.findall(r"<failure.*\nTask: (\w+)", seen.user), 1)
        if '"edit"' in seen.system:
            return json.dumps([{"case": n, "edit": "add", "text": toy.rule(t)} for n, t in topics])
        if '"cause"' in seen.system:
            assert '<file name="tools/search.md">' in seen.user
            return json.dumps([{"case": n, "cause": "a gap", "file": homes[t]} for n, t in topics])
        description = seen.body["tools"][0]["description"]
        topic = toy.topic(seen.user)
        assert description.startswith("Searches.")
        assert ("Searches." in seen.system, "For beta." in seen.system) == (False, topic == "beta")
        return toy.solve(seen.user, description if topic == "gamma" else seen.system)

    provider.script = script
    tasks = [task | {"category": toy.topic(task["input"])} for task in toy.make_tasks()]
    skill = folder(SKILL="Answer.", categories__beta="For beta.", tools__search="Searches.")
    result = sr.learn(tasks, MODELS["anthropic"], skill=skill, tools=[search])
    assert result.verdict == "proven"
    assert all(result.candidate.files[file].endswith(toy.rule(t)) for t, file in homes.items())


def test_a_rule_that_one_category_has_can_be_given_to_another():
    files = {"SKILL.md": "Go.", "categories/alpha.md": "Count.", "categories/beta.md": "Guess."}
    files["tools/beta.md"] = "Guess."

    class Teacher(toy.Teacher):
        def propose(self, skill, cases):
            return [sr.Edit.replace("Guess.", "Count.")]

    async def agent(task, skill):
        return "right" if "Count." in skill.files[f"categories/{task.category}.md"] else "wrong"

    tasks = [t | {"category": toy.topic(t["input"])} for t in toy.make_tasks(80, ["alpha", "beta"])]
    result = toy.learn(tasks, agent, skill=sr.Skill.of(files), teacher=Teacher())
    assert result.candidate.files == files | {"categories/beta.md": "Count."}
