"""A version as an Agent Skills folder."""

import os
from dataclasses import dataclass
from pathlib import Path

from skillratchet.agents.coding.kit import assets_of
from skillratchet.api.config import FILE
from skillratchet.api.new_files import Content, write_folder
from skillratchet.api.settings import Settings
from skillratchet.core.errors import UserError
from skillratchet.core.text import excerpt
from skillratchet.core.values import Skill
from skillratchet.skills.agent_skills import MAIN_FILE, check_skill, with_front_matter
from skillratchet.skills.blocks import front_matter, read_blocks
from skillratchet.workspace.journal import reading
from skillratchet.workspace.versions import Versions

_ASSET_FOLDERS = "scripts/", "references/", "assets/"
_BOM = "\ufeff"


@dataclass(frozen=True)
class ExportedSkill:
    """`version` is None for an unproven candidate."""

    path: str
    version: str | None
    proven: bool
    files: list[str]
    notes: list[str]

    @property
    def summary(self) -> str:
        kind = "proven" if self.proven else "your own text"
        what = f"{self.version} ({kind})" if self.version else "the unproven candidate"
        return f"Wrote {what} to {self.path}."


def export_skill(
    version: str | None, candidate: bool, to: Path, description: str | None, settings: Settings
) -> ExportedSkill:
    with reading(settings.workspace) as journal:
        versions = Versions(journal)
        chosen = versions.choose(version, candidate)
        skill = versions.skill(chosen.skill)
        home = versions.path(chosen.line) if versions.is_whole_folder(chosen.line) else None
    if len(skill.files) > 1 and MAIN_FILE not in skill.files:
        raise UserError(f"This skill has several files and no {MAIN_FILE}. `apply --to` writes it.")
    main = MAIN_FILE if MAIN_FILE in skill.files else next(iter(skill.files))
    text, notes = _main_text(skill, main, Path(os.path.abspath(to)).name, description)  # noqa: PTH100
    files: dict[str, Content] = {MAIN_FILE: text.encode()}
    files |= {name: each.encode() for name, each in skill.files.items() if name != main}
    assets = {k: v for k, v in _assets(skill, home, to, settings).items() if k not in files}
    if assets:
        listed = excerpt(", ".join(assets), 400)
        notes.append(f"Versions hold only the skill's text. Copied as they are now: {listed}.")
    write_folder(to, files | assets)
    return ExportedSkill(str(to), chosen.version, chosen.proven, [*files, *assets], notes)


def _main_text(
    skill: Skill, main: str, name: str, description: str | None
) -> tuple[str, list[str]]:
    """With notes on every byte by which it differs from what was evaluated."""
    text, notes = skill.files[main], []
    if not front_matter(text):
        text = with_front_matter(text, name, description or _first_sentences(main, text))
        notes.append("Front matter was put above the text, which is unchanged.")
        if not description:
            notes.append(
                "Its description is the text's opening. Agents choose a skill by its description, "
                "so consider giving one with --description."
            )
    elif description:
        raise UserError("The skill has front matter, which was evaluated. Leave out --description.")
    elif text.startswith(_BOM):
        text = text.removeprefix(_BOM)
        notes.append("The byte-order mark was left out, since it hides the front matter.")
    check_skill(text, name)
    return text, notes


def _first_sentences(file: str, text: str) -> str:
    blocks = sorted(read_blocks(file, text), key=lambda block: block.kind != "paragraph")
    return excerpt(blocks[0].text, 300) if blocks else ""


def _assets(skill: Skill, home: Path | None, to: Path, settings: Settings) -> dict[str, Path]:
    """Scripts and the like. A project may lie in its skill's folder, and its answers stay there."""
    private = [to, settings.folder / FILE, settings.workspace, settings.tasks]
    kept_back = {Path(each).resolve() for each in private if isinstance(each, str | os.PathLike)}
    found = assets_of(home if home and home.exists() else None)
    top = home and (home if home.is_dir() else home.parent).resolve()
    is_project = top and ((top / FILE).exists() or top in settings.workspace.resolve().parents)
    return {
        name: path
        for name, path in found.items()
        if not is_project or name.startswith(_ASSET_FOLDERS) or name in skill.text
        if kept_back.isdisjoint([path.resolve(), *path.resolve().parents])
    }
