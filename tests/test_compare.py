import csv
import json
from pathlib import Path

import numpy as np
import pytest
import toy
from markdown_it import MarkdownIt
from scipy import stats

import skillratchet as sr
from benchmarks import comparing


def write(name, scores, start=0, **columns):
    rows = [
        {"id": f"t{n + start}", "score": score, **{k: v[n] for k, v in columns.items()}}
        for n, score in enumerate(scores)
    ]
    return toy.write_tasks(rows, f"{name}.jsonl")


def pair(wins, losses, ties):
    a = write("a", [0] * wins + [1] * losses + [1] * ties)
    return a, write("b", [1] * wins + [0] * losses + [1] * ties)


@pytest.mark.parametrize(
    ("wins", "losses", "verdict"),
    [
        (20, 5, "better"),
        (5, 20, "worse"),
        (12, 8, "unclear"),
        (0, 0, "unclear"),
        (2600, 2400, "better"),
    ],
)
def test_single_tasks_give_scipy_s_exact_mcnemar(wins, losses, verdict):
    result, tasks = sr.compare(*pair(wins, losses, 75)), wins + losses + 75
    assert (result.verdict, result.wins, result.losses) == (verdict, wins, losses)
    assert (result.tasks, result.groups, len(result.flipped)) == (tasks, tasks, wins + losses)
    assert result.delta == pytest.approx((wins - losses) / tasks)
    assert result.p == pytest.approx(stats.binomtest(wins, wins + losses).pvalue if wins else 1)
    assert not Path(".skillratchet").exists()


def test_groups_and_trials_give_scipy_s_permutation_test():
    rng = np.random.default_rng(0)
    scores = rng.random((2, 12, 2, 3)) < [[[[0.4]]], [[[0.6]]]]  # side, group, task, trial
    for name, side in zip("ab", scores, strict=True):
        rows = [
            {"id": f"{g}-{t}", "group": g, "trial": k, "score": bool(side[g, t, k])}
            for g, t, k in np.ndindex(side.shape)
        ]
        toy.write_tasks(rows, f"{name}.jsonl")
    sums = scores[1].sum(axis=(1, 2)) - scores[0].sum(axis=(1, 2))
    expected = stats.permutation_test((sums,), np.sum, permutation_type="samples")
    result = sr.compare("a.jsonl", "b.jsonl")
    assert (result.tasks, result.groups) == (24, 12)
    assert (result.p, result.delta) == pytest.approx((expected.pvalue, sums.sum() / 72))


def test_thousands_of_graded_tasks_agree_with_the_t_test():
    a, b = np.random.default_rng(1).random((2, 6000)) * 0.9 + [[0], [0.01]]
    result, expected = sr.compare(write("a", a), write("b", b)), stats.ttest_rel(b, a)
    assert result.p == pytest.approx(expected.pvalue, rel=0.03)
    assert (result.low, result.high) == pytest.approx(expected.confidence_interval(), abs=3e-4)


def test_groups_named_on_one_side_hold_for_both_and_limit_the_power():
    a = write("a", [0] * 100, group=[f"g{n % 4}" for n in range(100)])
    result = sr.compare(a, write("b", [1] * 100))
    assert (result.verdict, result.groups, result.limited_by_groups) == ("unclear", 4, True)
    assert result.tasks_to_settle >= 50
    assert "6 groups or more" in toy.cli("compare", "a.jsonl", "b.jsonl").stdout


def test_the_advised_tasks_settle_a_difference_of_that_size():
    more = sr.compare(*pair(6, 12, 42)).tasks_to_settle
    times = 1 + -(-more // 60)
    assert sr.compare(*pair(6 * times, 12 * times, 42 * times)).verdict == "worse"


@pytest.mark.parametrize(("extra", "verdict"), [(2, "better"), (30, "incomplete")])
def test_tasks_on_one_side_make_it_incomplete_only_if_they_could_change_it(extra, verdict):
    result = sr.compare(write("a", [0] * 30 + [1] * (50 + extra)), write("b", [1] * 80))
    assert (result.verdict, result.tasks, len(result.only_a)) == (verdict, 80, extra)
    assert sr.compare("a.jsonl", "b.jsonl", require="no-worse").passed == (verdict == "better")


def test_files_with_no_task_in_common_are_refused():
    with pytest.raises(sr.UserError, match=r"no scored task in common.*'t0'.*'t50'"):
        sr.compare(write("a", [1] * 9), write("b", [1] * 9, start=50))


@pytest.mark.parametrize(
    ("counts", "flags", "code"),
    [
        ((20, 2, 78), "--require better", 0),
        ((6, 4, 90), "--require better", 1),
        ((4, 6, 90), "--require no-worse", 0),
        ((4, 6, 90), "--require no-worse --margin 0.05", 1),
        ((4, 6, 990), "--margin 0.05", 0),
        ((2, 20, 78), "--require no-worse", 1),
        ((2, 20, 78), "", 0),
    ],
)
def test_a_requirement_sets_the_exit_code(counts, flags, code):
    result = toy.cli_json("compare", *pair(*counts), *flags.split(), code=code)
    assert (result["wins"], result["losses"]) == counts[:2]


def test_categories_are_corrected_for_their_number():
    category = [f"c{n // 20}" for n in range(200)]
    a = write("a", [1] * 200, category=category)
    result = sr.compare(a, write("b", [0] * 7 + [1] * 13 + [0] * 15 + [1] * 165))
    worst, second = result.categories[:2]
    assert (worst.category, worst.verdict, second.verdict) == ("c1", "worse", "unclear")
    assert second.p == pytest.approx(10 * stats.binomtest(0, 7).pvalue)


def test_users_text_stays_text_in_markdown():
    names = ["<img src=x>", "a|b", "`[x](http://e.test)`", "@all\n# title\\"]
    for side, score in (("a", 0), ("b", 1)):
        rows = [{"id": name, "category": name, "score": score} for name in names]
        toy.write_tasks(rows, f"{side}.jsonl")
    text = toy.cli("compare", "a.jsonl", "b.jsonl", "--markdown").stdout
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert html.count("<table>") == 2
    assert html.count("<code>a|b</code>") == 3
    assert not any(tag in html for tag in ("<img", "<a ", "<h1"))


def test_runs_compare_as_objects_by_number_and_as_saved_json():
    tasks = [
        t | {"group": f"g{n // 2}", "category": toy.topic(t["input"])}
        for n, t in enumerate(toy.make_tasks())
    ]
    toy.write_project(tasks)
    Path("a.json").write_text(toy.cli("run", "--json").stdout)
    b = sr.run(tasks, toy.agent, skill=toy.rule("alpha"))
    results = [sr.compare("a.json", b), sr.compare(1, "2"), sr.compare("run:1", "last")]
    assert {(r.verdict, r.wins, r.groups, r.categories[-1].category) for r in results} == {
        ("better", 20, 50, "alpha")
    }


def test_the_same_ids_on_other_tasks_are_not_paired_unasked():
    a = sr.run(toy.make_tasks(), toy.agent)
    b = sr.run([t | {"input": "easy " + t["input"]} for t in toy.make_tasks()], toy.agent)
    with pytest.raises(sr.UserError, match="100 ids to unlike tasks"):
        sr.compare(a, b)
    assert sr.compare(a, b, same_ids=True).wins == 60


def test_versions_are_compared_only_on_tasks_that_were_not_learned_on():
    tasks = toy.make_tasks()
    before, learned = sr.run(tasks, toy.agent, skill=toy.START), toy.learn(test_ratio=0.2)
    by_look = sr.compare("v1", "v2")
    assert (by_look.verdict, by_look.delta) == ("better", pytest.approx(learned.delta))
    assert sr.compare("v2", "v1").verdict == "worse"
    by_runs = sr.compare(before, sr.run(tasks, toy.agent, version="v2"))
    assert by_runs.verdict == "better"
    assert {flip.id for flip in by_runs.flipped} <= toy.pool_ids("validation")
    sr.run(tasks, toy.agent, version="v1")
    assert sr.compare("v1", "v2").b.name == "v2 (run 3)"
    with pytest.raises(sr.UserError, match="Run 2 is of `learn`"):
        sr.compare(1, 2)


def test_predictions_are_scored_against_the_tasks_with_no_workspace():
    toy.write_tasks(toy.make_tasks(20))
    for name, wrong in (("a", 10), ("b", 0)):
        with Path(f"{name}.csv").open("w", newline="") as file:
            said = [(f"t{n}", "no" if n < wrong else "Answer: Right.") for n in range(20)]
            csv.writer(file).writerows([("id", "prediction"), *said])
    assert toy.cli_json("compare", "a.csv", "b.csv", "--tasks", "tasks.jsonl")["wins"] == 10
    assert "pass --tasks" in json.dumps(toy.cli_json("compare", "a.csv", "b.csv", code=2))


def test_word_sorting_drops_inside_bbh_s_overall_gain(shared):
    file = f"{shared}/data/bbh/outcomes.csv#category=group,group=,condition="
    result = sr.compare(file + "direct", file + "cot")
    worst = result.categories[0]
    assert (result.verdict, worst.category, worst.verdict) == ("better", "word_sorting", "worse")


def test_swe_bench_s_twelve_repositories_limit_the_power(shared):
    file = f"{shared}/data/swebench_verified/matrix.csv#score=20240402_sweagent_"
    result = sr.compare(file + "gpt4", file + "claude3opus")
    assert (result.tasks, result.groups, result.limited_by_groups) == (500, 12, True)
    assert "the largest has 231" in result.notes[0]


@pytest.mark.usefixtures("shared")
@pytest.mark.parametrize("reruns", [comparing.tau_bench, comparing.terminal_bench])
def test_reruns_of_one_agent_are_seldom_called_different(reruns):
    verdicts = [comparing.verdict(*each).verdict for each in reruns(200)]
    assert len(verdicts) == 200
    assert verdicts.count("unclear") >= 190


@pytest.mark.parametrize("shape", comparing.SHAPES)
def test_the_interval_covers_with_few_or_unequal_groups(shape):
    assert comparing.coverage(shape, 300) >= 0.93


def test_one_agent_with_unequal_trials_is_not_called_different():
    rng = np.random.default_rng(0)
    draws = [(rng.random((30, 10)) < 0.95, rng.random((30, 1)) < 0.95) for _ in range(100)]
    assert sum(comparing.verdict(*each).verdict != "unclear" for each in draws) <= 5


def test_a_loss_in_too_few_groups_does_not_pass_as_no_worse():
    a = write("a", [1] * 40, group="xy" * 20)
    assert sr.compare(a, a, require="no-worse").passed
    assert not sr.compare(a, write("b", [0] * 40), require="no-worse").passed


def test_an_import_is_read_from_its_own_workspace():
    bad, good = pair(30, 0, 10)
    assert [sr.import_run(each).id for each in (bad, good)] == [1, 2]
    a, b = (sr.import_run(each, workspace="other") for each in (good, bad))
    assert sr.compare(a, b).verdict == "worse"


def test_a_project_s_tasks_do_not_hide_that_two_files_had_others():
    for name, topics in {"a": toy.TOPICS, "b": ["easy"]}.items():
        toy.write_project(toy.make_tasks(40, topics))
        Path(f"{name}.json").write_text(toy.cli("run", "--json").stdout)
    assert "unlike tasks" in toy.cli("compare", "a.json", "b.json", code=2).stderr


def test_a_learned_text_is_known_under_another_name_and_in_an_import():
    tasks = toy.make_tasks()
    before, text = sr.run(tasks, toy.agent, skill=toy.START), toy.learn().candidate.text
    Path("new.md").write_text(text)
    file, skill = write("b", [1] * 100), Path("new.md")
    for after in sr.run(tasks, toy.agent, skill=skill), sr.import_run(file, tasks, skill=skill):
        assert sr.compare(before, after).tasks == len(toy.pool_ids("validation"))
    assert "has learned from 60 tasks" in sr.compare(before, file).notes[0]


def test_versions_are_not_compared_across_agents():
    toy.learn(tasks := toy.make_tasks())
    sr.run(tasks, toy.agent, version="v1")
    sr.run(tasks, lambda task, skill: "wrong", version="v2")
    assert sr.compare("v1", "v2").verdict == "better"
    assert "differ in their agent" in " ".join(sr.compare(2, 3).notes)
