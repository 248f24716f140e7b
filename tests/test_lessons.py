from collections import Counter
from pathlib import Path

import toy
import yaml

import skillratchet as sr


def statuses():
    return {lesson.edit.text: lesson.status for lesson in sr.log().lessons}


def lesson_file(cause):
    (path,) = Path(".skillratchet/lessons").glob(f"*-{cause}.md")
    _, front, body = path.read_text().split("---\n", 2)
    return yaml.safe_load(front), body


class Listening(toy.Teacher):
    def __init__(self):
        self.told, self.diagnosed = set(), []

    def diagnose(self, cases):
        self.diagnosed += [case.task.id for case in cases]
        return super().diagnose(cases)

    def propose(self, skill, cases):
        self.told |= {(each.edit.text, each.reason) for each in cases[0].rejected}
        return super().propose(skill, cases)


def test_each_kept_edit_has_a_file_and_a_proof_validates_it():
    toy.learn(toy.make_tasks(200))
    assert statuses() == {toy.rule(name): "validated" for name in ("alpha", "beta", "gamma")}
    front, body = lesson_file("alpha")
    assert (front["status"], front["scope"]["cause"]) == ("validated", "alpha")
    assert set(front["sources"]) <= toy.pool_ids("diagnosis")
    assert "Know alpha." in body
    assert "on 80 validation tasks" in body
    Path(".skillratchet/lessons").rename("gone")
    assert toy.learn(toy.make_tasks(200)).reused
    assert lesson_file("alpha") == (front, body)


def test_a_lesson_is_only_observed_until_other_tasks_support_it():
    topics = ["alpha"] + ["easy"] * 7
    first = toy.learn(toy.make_tasks(64, topics))
    assert (first.verdict, statuses()) == ("unproven", {"Know alpha.": "observed"})
    toy.learn(toy.make_tasks(64 + first.evidence.tasks_to_settle, topics))
    assert statuses() == {"Know alpha.": "validated"}


def test_a_cause_stays_text_in_the_file_and_its_name():
    class Odd(toy.Teacher):
        def diagnose(self, cases):
            return [sr.Diagnosis('../x: "y" \U0001f600\n---\nstatus: z') for _ in cases]

    toy.learn(toy.make_tasks(100, ["alpha", "easy"]), teacher=Odd())
    (path,) = Path(".skillratchet/lessons").iterdir()
    front = yaml.safe_load(path.read_text().split("\n---\n")[0])
    assert (path.name, front["status"]) == ("001-x-y-status-z.md", "validated")
    assert front["scope"]["cause"] == '../x: "y" \U0001f600 --- status: z'


def test_an_audit_retires_a_lesson_that_now_harms_and_that_is_final():
    tasks = toy.make_tasks(400)
    toy.learn(tasks)

    async def updated(task, skill):
        if toy.topic(task.input) == "beta":
            return "wrong" if toy.rule("beta") in skill.text else "right"
        return toy.solve(task.input, skill.text)

    result = sr.audit(tasks, updated, skill=toy.START, prune=True)
    front, _ = lesson_file("beta")
    assert (result.selected, result.retired, front["status"]) == (True, [front["id"]], "retired")
    assert "an audit found that it harms" in front["reason"]
    assert toy.rule("beta") not in result.pruned.candidate.text

    teacher = Listening()
    again = toy.learn(tasks, teacher=teacher, again=True)
    assert ("Know beta.", front["reason"]) in teacher.told
    assert "it is a lesson that was retired" in again.refused_edits
    assert toy.rule("beta") not in again.candidate.text
    assert lesson_file("beta")[0] == front


def test_a_lesson_that_a_later_version_replaces_is_retired():
    class Merging(toy.Teacher):
        def propose(self, skill, cases):
            return [sr.Edit.replace("Know alpha.", "Know alpha. Know beta.")]

    class AlphaOnly(toy.Teacher):
        def propose(self, skill, cases):
            return [sr.Edit.add("Know alpha.")]

    toy.learn(toy.make_tasks(200), teacher=AlphaOnly())
    toy.learn(toy.make_tasks(200), teacher=Merging())
    assert statuses() == {"Know alpha.": "retired", "Know alpha. Know beta.": "validated"}
    assert "superseded by v3" in lesson_file("alpha")[0]["reason"]


def test_the_teacher_is_told_what_was_rejected():
    class Slow(Listening):
        def propose(self, skill, cases):
            edits = super().propose(skill, cases)
            return edits if self.told else [sr.Edit.add("Try harder.")]

    teacher = Slow()
    assert toy.learn(teacher=teacher).verdict == "proven"
    assert ("Try harder.", "it did not mend its own case") in teacher.told


def test_again_pays_for_no_known_rollout_or_diagnosis():
    topics, ran = ["alpha"] + ["easy"] * 7, Counter()

    async def agent(task, skill):
        ran[task.id, skill.text] += 1
        return toy.solve(task.input, skill.text)

    class Counting(toy.Teacher):
        def diagnose(self, cases):
            with Path("diagnosed").open("a") as file:
                print(*(case.task.id for case in cases), file=file)
            return super().diagnose(cases)

    first = toy.learn(toy.make_tasks(64, topics), agent, teacher=Counting())
    known = {job for job in ran if job[0] in toy.pool_ids("diagnosis")}
    ran.clear()
    second = toy.learn(toy.make_tasks(64, topics), agent, teacher=Counting(), again=True)
    assert (first.verdict, second.candidate) == ("unproven", first.candidate)
    assert not known & ran.keys()
    assert max(Counter(Path("diagnosed").read_text().split()).values()) == 1


def test_a_worn_split_asks_for_new_tasks_before_spending():
    def notes():
        return " ".join(toy.learn(again=True, dry_run=True).notes)

    for look in range(3):
        assert "little power" not in notes()
        toy.learn(candidate=f"Know nothing {look}.")
    assert "little power left" in notes()
    assert "add new tasks" in notes()


def test_a_retired_lesson_does_not_come_back_with_an_earlier_search():
    tasks = toy.make_tasks(400)
    toy.learn(tasks)

    async def updated(task, skill):
        return "wrong" if toy.rule("beta") in skill.text else "right"

    assert sr.audit(tasks, updated, skill=toy.START).retired
    sr.apply("v1", to="SKILL.md")
    again = toy.learn(tasks, again=True)
    assert (again.verdict, toy.rule("beta") in again.candidate.text) == ("proven", False)


def test_a_lesson_that_is_pruned_as_idle_can_be_learned_again():
    tasks = toy.make_tasks(400)
    toy.learn(tasks)

    async def knows_beta(task, skill):
        return toy.solve(task.input, skill.text + toy.rule("beta"))

    assert (
        "beta" not in sr.audit(tasks, knows_beta, skill=toy.START, prune=True).pruned.candidate.text
    )
    assert toy.rule("beta") in toy.learn(tasks, again=True).candidate.text
