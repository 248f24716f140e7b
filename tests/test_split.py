import hashlib
import json
import math
import random
from pathlib import Path

import pytest
import toy
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import skillratchet as sr

POOLS, MANIFEST = Path(".skillratchet/pools.json"), Path(".skillratchet/split_manifest.json")


def split_of(groups, rng=None, **options):
    """Each group is a text with a letter a task: . passed, d a defect, l a lapse."""
    tiers, tasks, rows = {"d": "defect", "l": "lapse"}, [], []
    for group, letters in groups.items():
        for n, letter in enumerate(letters):
            name = f"{group}-{n}"
            category = options.get("category", lambda group, n: group[0])(group, n)
            tasks.append(
                {"id": name, "input": name, "answer": "x", "group": group, "category": category}
            )
            rows.append({"id": name, "score": letter == ".", "tier": tiers.get(letter)})
    options.pop("category", None)
    for each in (tasks, rows) if rng else ():
        rng.shuffle(each)
    return sr.split(
        tasks, baseline=toy.write_tasks(rows, "base.jsonl"), **{"test_ratio": 0} | options
    )


def groups_in(result, pool):
    return {task.rpartition("-")[0] for task in result.pools[pool]}


def many(prefix, count, letters):
    return {f"{prefix}{n:03}": letters for n in range(count)}


def baseline(tasks=None, **options):
    tasks = tasks or toy.make_tasks(200)
    return sr.split(tasks, baseline=sr.run(tasks, toy.agent, skill=toy.START), **options)


@settings(max_examples=40)
@given(
    st.integers(0, 30),
    st.integers(2, 30),
    st.sampled_from([0.1, 0.4, 0.5]),
    st.integers(0, 25),
    st.randoms(),
)
def test_validation_takes_right_and_wrong_groups_in_their_shares(right, wrong, ratio, least, rng):
    groups, options = many("r", right, "..") | many("w", wrong, ".d"), {"dry_run": True}
    options |= {"val_ratio": ratio, "val_wrong_min": least}
    total = right + wrong
    sizes = range(max(math.floor(ratio * total + 0.5), 1), total + 1)
    size = next((n for n in sizes if n - right * n // total >= least), total)
    assume(size - right * size // total < wrong)
    result = split_of(groups, **options)
    chosen = groups_in(result, "validation")
    assert (len(chosen), sum(name < "w" for name in chosen)) == (size, right * size // total)
    assert result.validation_failures == size - right * size // total
    assert split_of(groups, rng, **options).pools_sha256 == result.pools_sha256


def test_the_same_input_gives_these_pools_on_any_machine():
    result = split_of(many("r", 6, ".") | many("w", 4, "d"), val_wrong_min=0)
    assert result.pools["validation"] == ["r003-0", "r004-0", "w001-0", "w003-0"]


@pytest.mark.parametrize(
    ("groups", "options", "message"),
    [
        (many("r", 50, ".") | many("w", 12, "d"), {}, r"failed 12 of 62 .*--val-wrong-min to 11"),
        (many("r", 50, ".") | many("w", 20, "d"), {}, "leave diagnosis any"),
        (
            many("r", 9, ".") | many("w", 1, "ddd"),
            {"val_wrong_min": 0},
            "Diagnosis would have none",
        ),
        (many("r", 50, "."), {"val_wrong_min": 0}, "nothing to learn from"),
    ],
)
def test_too_few_failures_stop_with_the_numbers_and_nothing_is_written(groups, options, message):
    with pytest.raises(sr.UserError, match=message):
        split_of(groups, **options)
    assert not Path(".skillratchet").exists()


def test_the_test_pool_is_blind_or_the_user_s_own():
    def test_pool(letters, **options):
        groups = {f"g{n:03}": letters[n % len(letters)] for n in range(100)}
        return groups_in(split_of(groups, dry_run=True, val_wrong_min=5, **options), "test")

    assert test_pool("d.", test_ratio=0.3) == test_pool("..d", test_ratio=0.3) != set()
    files = {
        "t.txt": "g001\r\n\r\ng002\r\n",
        "t.json": '{"trainval": ["g003"], "test": ["g001", "g002"]}',
        "s.csv": "group,set\ng001,test\ng002,test\ng003,train\n",
        "t.csv": "id;Split\ng001-0;Test\ng002-0;test\ng003-0;train\n",
    }
    for name, text in files.items():
        Path(name).write_text(text)
        assert test_pool("d.", test_groups=name) == {"g001", "g002"}
    with pytest.raises(sr.UserError, match="no group or task, such as 'g999'"):
        test_pool("d.", test_groups=["g999"])


def test_instructive_failures_stay_in_diagnosis():
    groups = {"a": "dd", "b": "dl", "c": "ll", "d": "l."}
    result = split_of(groups, keep_instructive=True, val_ratio=0.5, val_wrong_min=0)
    assert (groups_in(result, "diagnosis"), result.tilted, result.can_prove) == (
        {"a", "b"},
        True,
        False,
    )


def test_a_shortfall_is_repaired_with_the_least_instructive_wrong_groups():
    groups = many("r", 2, ".") | many("w", 5, "d") | many("x", 3, "l")
    result = split_of(groups, keep_instructive=True, val_ratio=0.1, val_wrong_min=4)
    assert groups_in(result, "validation") == {"x000", "x001", "x002", "w000"}


def test_each_category_gets_its_minimum_and_small_ones_are_pooled():
    groups = many("a", 30, "d") | many("br", 80, ".") | many("bw", 12, "d") | many("c", 4, "d")
    result = split_of(groups | many("e", 6, "."), mode="per_category", val_wrong_min=8)
    failures = {name: found["validation_failures"] for name, found in result.categories.items()}
    assert (failures["a"], failures["b"], result.pooled_categories) == (12, 8, ["c", "e"])
    assert len(json.loads(POOLS.read_text())["categories"]["a"]["validation"]) == 12


def test_groups_that_span_categories_stay_whole():
    rng = random.Random(0)
    groups = {f"v{n}": "".join(rng.choices(".d", [3, 1], k=3)) for n in range(120)}
    result = split_of(
        groups,
        mode="per_category",
        val_wrong_min=12,
        category=lambda g, n: "wxyz"[(int(g[1:]) + n) % 4],
    )
    assert not groups_in(result, "validation") & groups_in(result, "diagnosis")
    assert not result.pooled_categories
    assert all(found["validation_failures"] >= 12 for found in result.categories.values())


def test_a_baseline_must_cover_the_tasks_as_they_are():
    tasks = toy.make_tasks(200)
    run = sr.run(tasks[:150], toy.agent)
    with pytest.raises(sr.UserError, match="no score for 50 tasks"):
        sr.split(tasks, baseline=run)
    with pytest.raises(sr.UserError, match="1 task changed since the baseline"):
        sr.split([tasks[0] | {"answer": "other"}, *tasks[1:150]], baseline=run.id)


def test_the_command_prints_failures_and_power_and_writes_the_manifest():
    toy.write_project(toy.make_tasks(200))
    assert "This is run 1" in toy.cli("run").stdout
    assert "Validation has 48 failures. McNemar's power" in toy.cli("split", "--baseline", 1).stdout
    manifest = json.loads(MANIFEST.read_text())
    assert manifest["pools_sha256"] == hashlib.sha256(POOLS.read_bytes()).hexdigest()
    assert (manifest["baseline_run_id"], manifest["settings"]["val_wrong_min"]) == (1, 20)
    assert manifest["counts"]["validation"] == {"tasks": 80, "groups": 80, "failures": 48}


def test_force_keeps_every_earlier_pair_of_files():
    old, frozen = baseline().pools_sha256[:8], POOLS.read_bytes()
    with pytest.raises(sr.UserError, match=r"pools\.json exists"):
        baseline()
    backups = [baseline(force=True, seed=seed).backups for seed in (0, 1)]
    assert backups == [[f"{path}.bak.{old}{n}" for path in (POOLS, MANIFEST)] for n in ("", ".2")]
    assert Path(backups[0][0]).read_bytes() == frozen != POOLS.read_bytes()
    MANIFEST.write_text("{")
    assert sr.split(toy.make_tasks(200), baseline=1, force=True).backups[0] == f"{POOLS}.bak.prev"


@pytest.mark.parametrize("mode", ["global", "per_category"])
@pytest.mark.parametrize(
    ("path", "old", "new", "message"),
    [
        (POOLS, '"t0"', '"t00"', r"pools\.json was changed"),
        (MANIFEST, '"baseline_run_id": 1', '"baseline_run_id": 2', "its baseline_run_id is not"),
        (MANIFEST, '"tasks_fingerprint": "', '"tasks_fingerprint": "0', "its tasks_fingerprint"),
        (MANIFEST, None, None, r"split_manifest\.json is missing"),
        (POOLS, None, None, r"pools\.json is missing"),
    ],
)
def test_every_load_refuses_a_changed_or_missing_file(mode, path, old, new, message):
    tasks = [task | {"category": task["id"][-1]} for task in toy.make_tasks(200)]
    baseline(tasks, mode=mode)
    frozen = path.read_text()
    path.write_text(frozen.replace(old, new)) if old else path.unlink()
    for call in (sr.run, sr.learn, sr.audit):
        with pytest.raises(sr.UserError, match=message):
            call(tasks, toy.agent, skill=toy.START)
    sr.split(tasks, refreeze=True)
    assert path.read_text() == frozen


def test_added_tasks_move_no_other_and_changed_ones_must_be_accepted():
    tasks = [task | {"group": f"g{n // 2}"} for n, task in enumerate(toy.make_tasks(200))]
    before = baseline(tasks).pools
    more = [
        *tasks,
        *toy.make_tasks(20, start=200),
        {"id": "x", "input": "easy", "answer": "right", "group": "g7"},
    ]
    toy.learn(more)
    assert all(set(ids) <= toy.pool_ids(pool) for pool, ids in before.items())
    assert any({"x", "t14"} <= toy.pool_ids(pool) for pool in before)
    after, mended = POOLS.read_bytes(), [more[0] | {"answer": "other"}, *more[1:]]
    for given_tasks, message in (
        (mended, r"1 task changed \('t0'"),
        (more[1:], r"1 task gone \('t0'"),
    ):
        with pytest.raises(sr.UserError, match=message):
            toy.learn(given_tasks)
    sr.split(mended, refreeze=True)
    assert toy.learn(mended).verdict == "unproven"
    assert POOLS.read_bytes() == after


@pytest.mark.parametrize("lost", [0, 1])
def test_a_crash_between_the_two_files_is_completed_by_the_same_command(monkeypatch, lost):
    from skillratchet.workspace import freezing

    def write_or_die(path, text, write=freezing.write_whole):
        if path.name == freezing.FILES[lost]:
            raise KeyboardInterrupt
        write(path, text)

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(freezing, "write_whole", write_or_die)
        baseline()
    assert baseline().pools_sha256 == json.loads(MANIFEST.read_text())["pools_sha256"]


def test_what_was_learned_from_never_becomes_validation_or_test():
    tasks = [{"input": task["input"], "answer": "right"} for task in toy.make_tasks(200)]
    toy.learn(tasks, test_ratio=0.2)
    words = {sr.Task("", task["input"]).content[:12]: task["input"] for task in tasks}
    learned, judged = ({words[i] for i in toy.pool_ids(p)} for p in ("diagnosis", "validation"))
    reworded = [task | {"id": task["input"], "input": task["input"] + ", please"} for task in tasks]
    for seed, given_tasks in enumerate([reworded[:100], reworded], 1):
        new = sr.split(given_tasks, force=True, seed=seed, test_ratio=0.3, val_ratio=0.8).pools
        assert learned & {task["id"] for task in given_tasks} <= set(new["diagnosis"])
        assert new["validation"] and new["test"] and not judged & set(new["test"])
    with pytest.raises(sr.UserError, match="cannot be in the test pool"):
        sr.split(reworded, force=True, test_groups=[min(learned)])
    assert toy.learn(reworded, candidate="Other.").evidence.look == 2


def first_calls(tasks, **options):
    """The rollouts that are made before the teacher is first asked."""
    calls, asked = [], []

    class Teacher(toy.Teacher):
        def diagnose(self, cases):
            asked.append((len(calls), cases))
            return super().diagnose(cases)

    async def agent(task, skill):
        calls.append(task.id)
        return toy.solve(task.input, skill.text)

    source = options.pop("baseline", None) or sr.run(tasks, agent, skill=toy.START)
    sr.split(tasks, baseline=source)
    calls.clear()
    result = toy.learn(tasks, agent, teacher=Teacher(), **options)
    assert result.verdict == "proven"
    assert {case.task.id for _, cases in asked for case in cases} <= toy.pool_ids("diagnosis")
    return calls[: asked[0][0]], asked[0][1][0]


def test_learn_takes_its_failures_from_the_baseline():
    calls, case = first_calls(toy.make_tasks(200))
    assert (calls, case.output) == ([], "wrong")


def test_a_baseline_of_another_skill_is_not_used():
    calls, _ = first_calls(toy.make_tasks(200), skill="Something else.")
    assert any(int(task[1:]) % 5 in (0, 2) for task in calls)


@pytest.mark.parametrize("trace", ["", "It guessed."])
def test_imported_failures_are_run_again_unless_they_have_traces(trace):
    tasks = toy.make_tasks(200)
    rows = [{"id": t["id"], "prediction": toy.solve(t["input"], ""), "trace": trace} for t in tasks]
    run = sr.import_run(toy.write_tasks(rows, "said.jsonl"), tasks)
    calls, case = first_calls(tasks, baseline=run)
    failures = {row["id"] for row in rows if row["prediction"] == "wrong"} & toy.pool_ids(
        "diagnosis"
    )
    assert (set(calls), case.trace) == (set() if trace else failures, trace)


def test_tiers_resume_and_nothing_else_of_a_diagnosis_is_kept(provider):
    def reply(request):
        lines = [{"case": n, "cause": "TELLTALE", "tier": "lapse"} for n in range(1, 9)]
        return "\n".join(map(json.dumps, lines))

    provider.script = reply
    options = {"keep_instructive": True, "teacher": "anthropic:claude-haiku-5-5"}
    with pytest.raises(sr.UserError, match="--val-wrong-min"):
        baseline(val_wrong_min=120, **options)
    assert baseline(dry_run=True, **options).calls == 15
    assert not provider.seen
    assert baseline(budget=sr.Budget(calls=6), **options).status == "incomplete"
    assert not POOLS.exists()
    assert baseline(**options).spend.teacher_calls == 15
    assert baseline(force=True, seed=1, **options).spend.calls == 0
    assert len(provider.seen) == 15
    assert set(toy.records("pools")[-1]["tiers"].values()) == {"lapse"}
    assert not any(b"TELLTALE" in data for data in toy.files_on_disk().values())


def tilted(tasks, **options):
    return baseline(tasks, keep_instructive=True, teacher=toy.Teacher(), **options)


def test_a_tilted_pool_screens_and_the_test_pool_proves():
    tilted(tasks := toy.make_tasks(200), test_ratio=0.25)
    result = toy.learn(tasks)
    assert (result.verdict, result.evidence.pool, result.evidence.look) == ("proven", "test", 1)
    assert (result.screen.tilted, result.screen.verdict, result.version) == (True, "unproven", "v2")
    assert sr.test(tasks, toy.agent).evidence.look == 2
    assert sr.split(tasks, force=True, test_ratio=0.25).tilted


def test_a_candidate_that_fails_the_screen_leaves_the_test_pool_sealed():
    tilted(tasks := toy.make_tasks(200), test_ratio=0.25)
    result = toy.learn(tasks, candidate="Of no use.")
    assert (result.verdict, result.evidence.pool) == ("unproven", "validation")
    assert [look["pool"] for look in toy.records("look")] == ["validation"]


def test_with_no_test_pool_nothing_is_proven_until_tasks_are_added():
    toy.write_project(tasks := toy.make_tasks(200))
    toy.cli("run")
    said = toy.cli("split", "--baseline", "last", "--keep-instructive").stdout
    assert "no test pool, so nothing can be proven" in said
    result = toy.learn(tasks)
    assert (result.verdict, result.low > 0, result.version) == ("unproven", True, None)
    settled = toy.learn(toy.make_tasks(240))
    assert (settled.verdict, settled.evidence.pool, settled.spend.teacher_calls) == (
        "proven",
        "test",
        0,
    )
    assert settled.evidence.tasks == 40


def test_groups_that_only_the_baseline_has_are_not_cut():
    rows = [{"id": f"t{n}", "score": n % 2, "group": f"c{n // 10}"} for n in range(200)]
    with pytest.raises(sr.UserError, match="has the group 'c0', and the tasks have not"):
        sr.split(toy.make_tasks(200), baseline=toy.write_tasks(rows))
    assert sr.split(toy.make_tasks(200), baseline="tasks.jsonl#group=").status == "done"


def test_the_test_pool_does_not_depend_on_validation_s_share():
    pools = [baseline(test_ratio=0.2, val_ratio=v, dry_run=True).pools for v in (0.3, 0.5)]
    assert pools[0]["test"] == pools[1]["test"]


def test_run_refuses_a_changed_task_and_takes_a_part():
    baseline(tasks := toy.make_tasks(200))
    assert sr.run(tasks[:10], toy.agent).tasks == 10
    with pytest.raises(sr.UserError, match="1 task changed"):
        sr.run([tasks[0] | {"answer": "other"}, *tasks[1:]], toy.agent)


def test_tasks_that_are_added_before_any_search_become_a_tilted_split_s_test_pool():
    tilted(toy.make_tasks(200))
    assert toy.learn(toy.make_tasks(260)).evidence.tasks == 60
