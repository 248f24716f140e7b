import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mock_provider import MODELS, Fail

import skillratchet as sr
from skillratchet.tasks.choices import read_choice
from skillratchet.tasks.numbers import read_number

COLOURS = ["red", "green", "blue", "light blue"]


def rollout(output, answer=None, scorer=None, options=(), **settings):
    task = {"input": "q", "answer": answer, "options": options}
    return sr.run(
        [task], lambda task, skill: output, scorer=scorer, again=True, **settings
    ).rollouts[0]


@pytest.mark.parametrize(
    ("output", "letter"),
    [
        ("ANSWER: $B$", "B"),
        ("**B**", "B"),
        ("(B)", "B"),
        ("b.", "B"),
        ("Best answer: C", "C"),
        ("Based on the video, C", "C"),
        ("B. green", "B"),
        ("B) green, because A is warmer", "B"),
        ("The answer is (b).", "B"),
        ("**Answer:** D", "D"),
        ("A car passes, so I think C.", "C"),
        ("A is correct", "A"),
        ("Not A. It is C.", "C"),
        ("A looks close, and so does B.\n\nC", "C"),
        ("Answer: A\nWait, no.\nFinal answer: C", "C"),
        ("<think>The answer is A</think>B", "B"),
        (r"\boxed{\text{C}}", "C"),
        ("It is light blue.", "D"),
        ("The answer is a green one", "B"),
        ("B. green\nThis choice is better than blue.", "B"),
        ('{"answer": "B", "reason": "A is warm"}', "B"),
        ("Answer: green (red is warm)", "B"),
        ("\u7b54\u6848\u662fB", "B"),
        ("Green. The customer gave a C rating.", "B"),
        ("Green. It starts red, but fades.", "B"),
        ("A is incorrect.", None),
        ("It can't be A.", None),
        ("red, green or blue", None),
        ("A or B", None),
        ("(A) or (B)", None),
        ("A. red\nB. green\nC. blue", None),
        ("red or green", None),
        ("I cannot tell.", None),
        ("<think>The answer is A", None),
        ("E", None),
        ("", None),
    ],
)
def test_reading_a_choice(output, letter):
    assert read_choice(output, COLOURS) == (letter and "ABCD".index(letter))


@pytest.mark.parametrize(
    ("output", "index"),
    [
        ("Yes, hepatitis B is a virus.", 0),
        ("Yes. Plan B is covered.", 0),
        ("Yes, there is no doubt.", 0),
        ("No it is not", 1),
        ("I would say no.", 1),
        ("I have no idea.", None),
        ("No idea.", None),
        ("There is no way to tell.", None),
    ],
)
def test_reading_yes_or_no(output, index):
    assert read_choice(output, ["yes", "no"]) == index


@given(st.text())
def test_any_output_can_be_read(output):
    assert read_choice(output, COLOURS) in (None, 0, 1, 2, 3)
    assert read_number(output) is None or any(map(str.isnumeric, output))


@given(
    st.integers(-(10**9), 10**9), st.sampled_from(["{}", "{:,}", "It is {}.", "Answer: {:,} kg"])
)
def test_a_number_is_read_back(number, form):
    assert read_number(form.format(number)) == number


@pytest.mark.parametrize(
    ("scorer", "answer", "output", "score"),
    [
        (None, "Paris", ' "paris". ', 1),
        (None, "Paris", "Let me think.\nAnswer: **Paris**", 1),
        (None, "Paris", "Paris or Rome", 0),
        (None, "Paris", "**Answer: Paris**", 1),
        (None, "Paris", "```\nParis\n```", 1),
        (None, "London", "Answer: London\nThe other option is Paris", 1),
        (None, "102", "10\u00b2", 0),
        ("numeric", "12", "To find the answer: add 5 and 7.\n5+7=12", 1),
        ("numeric", "1000000", "Answer: 10^6", 1),
        ("numeric", "2500", r"$2.5 \times 10^{3}$", 1),
        ("numeric", "12", "The area is 12 m\u00b2", 1),
        ("numeric", "3", r"Answer: 3\sqrt{2}", 0),
        ("numeric", "3", "Answer: 3 or 4", 0),
        ("numeric", "1.5", "1 1/2", 1),
        ("numeric", "-0.5", r"-\frac{1}{2}", 1),
        ("contains", "caf", "caf\u00e9", 0),
        ("contains", "C", "C++", 0),
        ("contains", "\u5317\u4eac", "\u662f\u5317\u4eac\u5e02", 1),
        (None, "5", "-5", 0),
        (None, "C", "C++", 0),
        (None, 4, 4.0, 1),
        (None, ["NYC", "New York"], "new york", 1),
        ("choice", "(B)", "So the answer is B.", 1),
        ("numeric", "1200", "3 boxes make $1,200.00", 1),
        ("numeric", "0.5", r"\boxed{\frac{1}{2}}", 1),
        ("numeric", "18", "The answer is 9 * 2 = 18 dollars a day, over 7 days", 1),
        ("numeric", "3", "between 2-3", 1),
        ("numeric", "100", "101", 0),
        ("numeric:0.02", "100", "101", 1),
        ("contains", "Paris", "It is PARIS, of course", 1),
        ("contains", "4", "It is 42 or 4.5", 0),
        ("regex", r"^colou?r$", "color", 1),
        (r"regex:=(\d+)", "7", "x=5 then x=7", 1),
        (r"regex:^def ", None, "def f(): pass", 1),
        (r"regex:^def ", None, "f = 1", 0),
        ("json", {"a": 1, "b": {"c": "X"}}, '```json\n{"a": 1.0, "b": {"c": "x"}}\n```', 1),
        ("json", '{"a": 1, "b": 2}', '{"a": 1, "b": 3}', 0.5),
        ("json:a", {"a": 1, "b": 2}, '{"a": 1}', 1),
        ('command:cmp -s "$SKILLRATCHET_OUTPUT" "$SKILLRATCHET_ANSWER"', "x y", "x y", 1),
        ("command:grep -q yes", None, "no", 0),
    ],
)
def test_scorers(scorer, answer, output, score):
    assert rollout(output, answer, scorer).score == score


def test_options_that_are_letters_are_not_read_as_positions():
    assert rollout("O", "O", options=["A", "B", "O"]).score == 1
    assert rollout("B", "B", options=["B", "C"]).score == 1
    assert rollout("C", "B", options=["B", "C"]).score == 0


def test_an_unreadable_answer_scores_zero_and_is_counted_apart():
    assert rollout("hmm", "red", options=COLOURS).failure == "unreadable"
    assert rollout("green", "red", options=COLOURS).failure is None


def test_a_function_gives_a_grade_and_feedback():
    async def scorer(task, output):
        return len(output) / 4, f"wanted {task.answer}"

    result = rollout("abc", "abcd", scorer)
    assert (result.score, result.feedback) == (0.75, "wanted abcd")


@pytest.mark.parametrize("scorer", [lambda t, o: 7, lambda t, o: float("nan"), lambda t, o: 1 / 0])
def test_a_broken_scorer_is_never_the_agent_s_zero(scorer):
    with pytest.raises(sr.UserError, match=r"tasks\[0\]: the scorer"):
        rollout("x", scorer=scorer)


@pytest.mark.parametrize(
    ("scorer", "answer", "options", "message"),
    [
        ("numeric", "many", (), "not a number"),
        ("numeric", "1,5", (), "ambiguous"),
        ("regex", "(", (), "not a valid pattern"),
        ("json", "plain", (), "not a JSON object"),
        (None, "purple", COLOURS, "not one of its options"),
        ("fuzzy", "x", (), "no scorer 'fuzzy'"),
        ("command:no-such-program", "x", (), "missing"),
        ("command:python chek.py", "x", (), "script 'chek.py' is missing"),
        (None, [], (), "is empty"),
        (None, "C", ["red", "", "blue", "pink"], "an option is empty"),
        (None, "C", "{[1]:2}", "only one option"),
        ("judge", "x", (), "needs a model and a rubric"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_any_call(scorer, answer, options, message):
    with pytest.raises(sr.UserError, match=message):
        rollout("x", answer, scorer, options)
    assert not list(Path().iterdir())


def test_a_command_that_fails_alike_on_every_task_stops_early_and_keeps_the_rollouts():
    tasks, calls = [{"input": f"q{n}"} for n in range(60)], []

    def run():
        return sr.run(tasks, lambda task, skill: calls.append(task.id), scorer="command:cat rubric")

    with pytest.raises(sr.UserError, match=r"Stopped early: the scorer.*No such file"):
        run()
    Path("rubric").write_text("fine")
    assert (run().score, len(calls)) == (1, 60)


def test_an_output_is_never_shell_text():
    assert rollout("$(touch a); `touch a`", scorer="command:cat").score == 1
    assert not Path("a").exists()


def test_a_judge_grades_against_the_rubric_with_no_answer_column(provider):
    provider.script = lambda seen: json.dumps({"reason": "A bit curt.", "grade": 7})
    judged = {"scorer": f"judge:{MODELS['openai']}", "rubric": "Be polite."}
    run = sr.run([{"input": "Greet me"}], lambda task, skill: "Hi", **judged)
    assert (run.score, run.rollouts[0].feedback) == (0.7, "A bit curt.")
    assert "Be polite." in provider.seen[0].system
    assert "Hi" in provider.seen[0].user
    assert run.spend.usd > 0


@pytest.mark.parametrize("reply", ["Looks fine to me!", Fail(401)])
def test_a_judge_s_fault_is_no_zero_and_does_not_cost_the_rollout(provider, reply):
    calls = []

    def run():
        judged = {"scorer": f"judge:{MODELS['openai']}", "rubric": "Be polite."}
        return sr.run(
            [{"input": "Greet me"}], lambda task, skill: calls.append(1) or "Hi", **judged
        )

    provider.script = lambda seen: reply
    assert run().status == "incomplete"
    provider.script = lambda seen: '{"grade": 10}'
    assert (run().score, len(calls)) == (1.0, 1)
