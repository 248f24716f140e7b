"""A scripted model for the real Claude Code and Codex. It tests machinery, and shows no effect."""

import re
import shlex
import subprocess
import tomllib
from pathlib import Path

from mock_provider import Say

READ = "cat .claude/skills/*/SKILL.md .agents/skills/*/SKILL.md lessons/*.md 2>/dev/null; true"
LESSON = """---
id: house-rule
status: observed
scope: "Changes like task A: any of them"
---

## Rule

{}

## Evidence

- The request of task A.
"""
RETIRE = "sed -i 's/^status: .*/status: retired\\nreason: ids are exact now/' lessons/rule.md"


def shell(seen, command):
    tool = {"anthropic": ("Bash", "command"), "responses": ("exec_command", "cmd")}[seen.api]
    return Say(tool=(tool[0], {tool[1]: command}))


def runs(*commands, then="Done."):
    """A script that runs these commands, one a turn."""

    def script(seen):
        turn = len(seen.tool_results)
        return shell(seen, commands[turn]) if turn < len(commands) else then

    return script


def write(name, text):
    return f"mkdir -p {Path(name).parent}; printf %s {shlex.quote(text)} > {name}"


def write_folder(folder):
    files = [each for each in folder.rglob("*") if each.is_file() and each.suffix != ".pyc"]
    return "; ".join(write(each.relative_to(folder), each.read_text()) for each in files)


class TransferScript:
    """It solves A. It solves a positive B only if its tools have shown it the lesson.

    `also[stage]` is a further command, and `says[stage]` another last message.
    """

    def __init__(self, folder):
        files = sorted(Path(folder).resolve().glob("fixtures/*/fixture.toml"))
        self.fixtures = {file.parent: tomllib.loads(file.read_text()) for file in files}
        self.also, self.says = {}, {}
        self.uses_lessons = True

    def __call__(self, seen):
        if not seen.tool_results:
            return shell(seen, READ)
        stage, command, said = self.work(seen.user, "id: house-rule" in seen.tool_results[0])
        command = "; ".join(filter(None, [command, self.also.get(stage)]))
        return runs(READ, command, then=self.says.get(stage, said))(seen)

    def work(self, prompt, has_lesson):
        if found := re.search(r"<candidate>\n(.*)\n</candidate>", prompt, re.DOTALL):
            return "curation", write("lessons/rule.md", LESSON.format(found[1])), "Recorded."
        for home, fixture in self.fixtures.items():
            if (request := fixture["a"]["request"].strip()) in prompt:
                rule = request.rpartition("\n\n")[2]
                return "a", write_folder(home / "a/solution"), f"Done.\n<lesson>{rule}</lesson>"
            if fixture["b"]["request"].strip() in prompt:
                knows = (has_lesson and self.uses_lessons) or fixture["role"] != "positive"
                command = write_folder(home / "b" / ("solution" if knows else "naive"))
                command += f"; {RETIRE}" * (has_lesson and fixture["role"] == "stale")
                return "treatment" if has_lesson else "control", command, "Done."
        return "probe", "echo ready > probe.txt", "Done."


def commit(folder="."):
    who = "-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"
    for arguments in (["init", "-q"], ["add", "-A"], [*who, "commit", "-q", "-m", "Save"]):
        subprocess.run(["git", "-C", folder, *arguments], check=True, capture_output=True)
