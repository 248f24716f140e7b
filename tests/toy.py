"""A scripted world: the agent solves a topic only if the skill has that topic's rule."""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import skillratchet as sr
from skillratchet.workspace.journal import reading

START = "Answer the case."
TOPICS = ("easy", "alpha", "easy", "beta", "gamma")


def make_tasks(count=100, topics=TOPICS, start=0):
    return [
        {
            "id": f"t{n}",
            "input": f"{topics[n % len(topics)]} question number {n}",
            "answer": "right",
        }
        for n in range(start, start + count)
    ]


def topic(text):
    return text.split()[0]


def rule(name):
    return f"Know {name}."


def solve(question, skill_text):
    return "right" if topic(question) == "easy" or rule(topic(question)) in skill_text else "wrong"


async def agent(task, skill):
    return solve(task.input, skill.text)


class Teacher:
    def diagnose(self, cases):
        return [sr.Diagnosis(cause=topic(case.task.input)) for case in cases]

    def propose(self, skill, cases):
        return [sr.Edit.add(rule(topic(case.task.input))) for case in cases]


def learn(tasks=None, agent=agent, **settings):
    defaults = {"skill": START, "teacher": Teacher(), "budget": sr.Budget(calls=1500)}
    return sr.learn(make_tasks() if tasks is None else tasks, agent, **(defaults | settings))


def write_project(tasks=None, extra=""):
    """This world as a project in the current folder."""
    write_tasks(make_tasks() if tasks is None else tasks)
    Path("SKILL.md").write_text(START + "\n")
    Path("skillratchet.toml").write_text(
        f'tasks = "tasks.jsonl"\nskill = "SKILL.md"\nagent = "python:{__file__}:agent"\n'
        f'teacher = "python:{__file__}:Teacher"\n{extra}'
    )


def write_tasks(tasks, name="tasks.jsonl"):
    Path(name).write_text("".join(json.dumps(task) + "\n" for task in tasks))
    return name


def command(*arguments):
    return [sys.executable, "-m", "skillratchet", *map(str, arguments)]


def cli(*arguments, code=0):
    done = subprocess.run(command(*arguments), capture_output=True, text=True, check=False)
    assert done.returncode == code, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done


def cli_json(*arguments, code=0):
    return json.loads(cli(*arguments, "--json", code=code).stdout)


def cli_here(*words):
    """The command's result, from this process, which saves the imports."""
    from skillratchet.cli import app  # this file is also loaded as a user's agent

    job, given, _ = app.parse_args(words, exit_on_error=False)
    outcome = job(*given.args, **given.kwargs)
    assert (outcome.code, bool(lines := list(outcome.lines()))) == (0, True), lines
    return outcome.result


def records(kind, workspace=".skillratchet"):
    with closing(sqlite3.connect(Path(workspace, "journal.sqlite"))) as db:
        rows = db.execute("SELECT body FROM records WHERE kind = ? ORDER BY seq", (kind,))
        return [json.loads(body) for (body,) in rows]


def has_begun_journal(workspace=".skillratchet"):
    """For a test that watches another process: the file exists before its table does."""
    with reading(Path(workspace)) as journal:
        return journal.length() > 0


def pool_ids(pool, workspace=".skillratchet"):
    return set(json.loads(Path(workspace, "pools.json").read_text())[pool])


def files_on_disk():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}
