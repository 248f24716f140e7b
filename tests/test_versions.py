import shutil
from pathlib import Path

import pytest
import toy

import skillratchet as sr

FILE = Path("AGENTS.md")
ORIGINAL = b"\xef\xbb\xbf# Rules\r\n\r\nAnswer the case.\r\n"


@pytest.fixture
def learned():
    FILE.write_bytes(ORIGINAL)
    return toy.learn(skill=FILE)


def test_only_apply_writes_and_it_writes_what_was_evaluated():
    evaluated = set()

    async def agent(task, skill):
        evaluated.add(skill.text.encode())
        return toy.solve(task.input, skill.text)

    FILE.write_bytes(ORIGINAL)
    FILE.chmod(0o640)
    result = toy.learn(agent=agent, skill=FILE)
    assert FILE.read_bytes() == ORIGINAL
    assert sr.apply().proven
    assert FILE.read_bytes() == result.candidate.text.encode()
    assert FILE.read_bytes() in evaluated
    assert FILE.stat().st_mode & 0o777 == 0o640


def test_apply_rolls_back(learned):
    sr.apply()
    sr.apply("v1")
    assert (FILE.read_bytes(), sr.log().current) == (ORIGINAL, "v1")
    assert [each.version for each in sr.log().applies] == ["v2", "v1"]
    assert sr.run(toy.make_tasks(), toy.agent, version="v2").score == 1


def test_a_score_that_was_selected_on_says_so(learned):
    same, other = toy.make_tasks(), [{"input": "easy other", "answer": "right"}]
    runs = [(same, "v1"), (same, "v2"), (other, "v2")]
    assert [sr.run(tasks, toy.agent, version=v).selected for tasks, v in runs] == [
        False,
        True,
        False,
    ]


def test_apply_refuses_a_file_that_has_changed(learned):
    FILE.write_text("My own new words.")
    with pytest.raises(sr.UserError, match=r"AGENTS\.md has changed"):
        sr.apply()
    assert FILE.read_text() == "My own new words."
    sr.apply(to="other.md")
    assert Path("other.md").read_bytes() == learned.candidate.text.encode()


def test_learning_after_apply_pays_nothing_unless_asked(learned):
    sr.apply()
    assert toy.learn(skill=FILE).reused


def test_an_edited_skill_starts_a_line_of_its_own(learned):
    FILE.write_text("Know alpha.\n")
    result = toy.learn(skill=FILE)
    assert (result.base, result.version) == ("v3", "v4")
    assert [each.parent for each in sr.log().versions] == [None, "v1", None, "v3"]


def test_an_unproven_candidate_is_written_only_on_request_and_logged_as_that():
    FILE.write_bytes(ORIGINAL)
    result = toy.learn(toy.make_tasks(64, ["alpha"] + ["easy"] * 7), skill=FILE)
    assert (result.verdict, sr.apply().changed) == ("unproven", [])
    assert not sr.apply(candidate=True).proven
    assert FILE.read_bytes() == result.candidate.text.encode()
    assert sr.log().current == "v1"
    assert "wrote the unproven candidate of run 1" in toy.cli("log").stdout
    sr.apply("v1")
    assert FILE.read_bytes() == ORIGINAL


def test_a_link_stays_a_link():
    FILE.write_bytes(ORIGINAL)
    Path("CLAUDE.md").symlink_to(FILE)
    toy.learn(skill=Path("CLAUDE.md"))
    sr.apply()
    assert Path("CLAUDE.md").is_symlink()
    assert b"Know alpha." in FILE.read_bytes()


def test_a_copied_project_writes_its_own_file(learned, tmp_path_factory):
    copy = shutil.copytree(Path.cwd(), tmp_path_factory.mktemp("copy") / "project")
    sr.apply(workspace=copy / ".skillratchet")
    assert FILE.read_bytes() == ORIGINAL != (copy / FILE).read_bytes()


def test_apply_writes_the_file_that_was_last_learned_also_from_a_finished_run(learned):
    Path("B.md").write_text("Another skill.")
    toy.learn(skill=Path("B.md"))
    Path("copy").mkdir()
    assert toy.learn(skill=Path(shutil.copy(FILE, "copy"))).reused
    assert (sr.apply().version, sr.apply().path) == ("v2", "copy/AGENTS.md")
    with pytest.raises(sr.UserError, match="cannot be written"):
        sr.apply(to="B.md/x")


def test_mistakes():
    with pytest.raises(sr.UserError, match="no version yet"):
        sr.apply()
    assert not list(Path().iterdir())
    toy.learn()
    with pytest.raises(sr.UserError, match="--to PATH"):
        sr.apply()
    with pytest.raises(sr.UserError, match="It has v1, v2"):
        sr.apply("v9")
