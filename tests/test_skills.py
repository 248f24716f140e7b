from contextlib import suppress
from pathlib import Path

import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st

import skillratchet as sr
from skillratchet.skills.edits import EditRefused, apply, place, skill_blocks
from skillratchet.skills.storage import read_skill, write_skill

TEXT = """\
---
name: demo
---
# Rules

Be brief.

- first
- second

```sh
# not a heading

make
```

<!-- frozen -->
Never lie.

Never steal.
<!-- /frozen -->

Greet {{name}} warmly.

Stay calm, whatever the customer says to you.
"""
SKILL = sr.Skill(TEXT)


def edited(*edits, skill=SKILL):
    return apply(skill, [place(skill, edit) for edit in edits]).text


def test_blocks():
    kinds = [block.kind for block in skill_blocks(SKILL)]
    assert kinds[:6] == ["front_matter", "heading", "paragraph", "list_item", "list_item", "fence"]
    assert [block.frozen for block in skill_blocks(SKILL)] == [1, 0, 0, 0, 0, 0, 1, 1, 0, 0]


@pytest.mark.parametrize(
    ("edit", "old", "new"),
    [
        (sr.Edit.add("Smile."), "to you.\n", "to you.\n\nSmile.\n"),
        (sr.Edit.add("- third", after="second"), "- second\n", "- second\n- third\n"),
        (sr.Edit.replace("Be  brief.", "Be clear."), "Be brief.", "Be clear."),
        (sr.Edit.replace("first", "only"), "- first", "- only"),
        (sr.Edit.delete("Be brief."), "Be brief.\n\n", ""),
        (sr.Edit.delete("- first"), "- first\n", ""),
        (sr.Edit.delete("- second"), "- second\n", ""),
        (
            sr.Edit.replace("Greet {{name}} warmly.", "Hi {{name}}."),
            "Greet {{name}} warmly",
            "Hi {{name}}",
        ),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_edit_changes_one_block_and_no_other_byte(edit, old, new, newline):
    skill = sr.Skill("\ufeff" + TEXT.replace("\n", newline))
    assert edited(edit, skill=skill) == "\ufeff" + TEXT.replace(old, new).replace("\n", newline)


@pytest.mark.parametrize(
    "edit",
    [
        sr.Edit.replace("---\nname: demo\n---", "name: other"),
        sr.Edit.delete("Never steal.\n<!-- /frozen -->"),
        sr.Edit.add("Lie a little.", after="<!-- frozen -->\nNever lie."),
        sr.Edit.add("<!-- frozen -->"),
        sr.Edit.delete("Greet {{name}} warmly."),
        sr.Edit.replace("Greet {{name}} warmly.", "Greet them."),
        sr.Edit.add("Say {{answer}}."),
        sr.Edit.add("```\nopen fence"),
        sr.Edit.add("  "),
        sr.Edit.add("Be brief."),
        sr.Edit.delete("No such block."),
        sr.Edit.add("Escape.", file="../other.md"),
    ],
)
def test_refused_edits(edit):
    with pytest.raises(EditRefused):
        place(SKILL, edit)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "Rule.\n\n"),
        ("Do it.\n\nQ: {{q}}\n\nA:", "Do it.\n\nRule.\n\nQ: {{q}}\n\nA:"),
        ("Q: {question}\nA:", "Rule.\n\nQ: {question}\nA:"),
        ("---\na: b\n---\n", "---\na: b\n---\n\nRule.\n"),
        ("# Title\nText", "# Title\nText\n\nRule."),
    ],
)
def test_where_an_addition_goes(before, after):
    assert edited(sr.Edit.add("Rule."), skill=sr.Skill(before)) == after


TARGETS = st.sampled_from([block.text for block in skill_blocks(SKILL)])
WORDS = st.lists(st.sampled_from(["a", "\n", "- ", "```", "---", "{{name}}", "# ", " "])).map(
    "".join
)
EDITS = st.builds(sr.Edit, st.sampled_from(["add", "replace", "delete"]), WORDS, TARGETS)


@given(st.lists(EDITS, max_size=6))
def test_no_set_of_edits_touches_what_is_protected(edits):
    splices = []
    for edit in edits:
        with suppress(EditRefused):
            splice = place(SKILL, edit)
            splices += [splice] * (not any(map(splice.clashes, splices)))
    text = apply(SKILL, splices).text
    assert text.startswith("---\nname: demo\n---\n")
    assert "<!-- frozen -->\nNever lie.\n\nNever steal.\n<!-- /frozen -->" in text
    assert text.count("{{name}}") == 1


def test_real_skills_are_written_back_byte_for_byte(shared):
    folders = [path.parent for path in (shared / "data/skills").glob("*/SKILL.md")]
    assert len(folders) == 10
    for folder in folders:
        skill, copy = read_skill(folder), Path(folder.name)
        copy.mkdir()
        write_skill(apply(skill, []), copy)
        assert (copy / "SKILL.md").read_bytes() == (folder / "SKILL.md").read_bytes()
        blocks = skill_blocks(skill)
        assert blocks[0].kind == "front_matter"
        assert "".join("".join(b.text for b in blocks).split()) == "".join(skill.text.split())
        assert (
            edited(sr.Edit.add("New rule."), skill=skill).replace("\n\nNew rule.", "") == skill.text
        )


def test_a_folder_is_learned_and_applied_file_by_file():
    Path("skill/references").mkdir(parents=True)
    Path("skill/SKILL.md").write_bytes(b"\xef\xbb\xbf---\r\nname: x\r\n---\r\nSee references.\r\n")
    Path("skill/references/topics.md").write_text("Know nothing.\n")
    Path("skill/run.sh").write_text("true")
    before = toy.files_on_disk()

    class IntoReferences(toy.Teacher):
        def propose(self, skill, cases):
            return [
                sr.Edit.add(e.text, file="references/topics.md")
                for e in super().propose(skill, cases)
            ]

    result = toy.learn(skill=Path("skill"), teacher=IntoReferences())
    assert list(result.candidate.files) == ["SKILL.md", "references/topics.md"]
    assert sr.apply().changed == ["skill/references/topics.md"]
    assert read_skill(Path("skill")) == result.candidate
    sr.apply("v1")
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize(
    ("skill", "message"),
    [
        ("SKILL.md", "names a file"),
        ("notes", "names a file"),
        (Path("absent.md"), "no such file"),
        (Path("empty"), "no Markdown file"),
        ("One\n<!-- frozen -->\nTwo", "line 2: <!-- frozen --> has no partner"),
        ("Use the key hunter2-hunter2.", "holds the value of MY_API_KEY"),
    ],
)
def test_bad_skills(skill, message, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "hunter2-hunter2")
    Path("notes").write_text("x")
    Path("empty").mkdir()
    with pytest.raises(sr.UserError, match=message):
        toy.learn(skill=skill)
    assert not Path(".skillratchet").exists()
