"""An experiment's folder, loaded."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from skillratchet.agents.coding.kit import Kit, read_kit
from skillratchet.agents.coding.today import Today
from skillratchet.agents.coding.trees import EMPTY
from skillratchet.agents.coding.workshop import Job, Workshop
from skillratchet.core.errors import UserError
from skillratchet.core.values import Skill
from skillratchet.experiments.config import (
    CONFIG,
    FIXTURE,
    HYPOTHESES,
    MOST_PAIRS,
    Config,
    FixtureFile,
    Hypotheses,
    Role,
    Stage,
    read_table,
)
from skillratchet.skills.imports import is_instruction_file
from skillratchet.skills.storage import places, read_skill
from skillratchet.tasks.coding import CodingTask, read_coding_task

RESULTS, LESSONS = "results", "lessons"
CURATING, READING = "curate-lesson", "use-lessons"
_ABOUT = {"transfer": "positive", "no_harm": "unrelated", "retirement": "stale"}


@dataclass(frozen=True)
class Hook:
    line: str
    files: str  # a tree


@dataclass(frozen=True)
class Fixture:
    """In the design ab, it has only `b`."""

    name: str
    role: Role
    b: Job
    a: Job | None = None
    kits: Sequence[Kit] = ()
    hook: Hook | None = None
    leaks: Sequence[str] = ()


@dataclass(frozen=True)
class Study:
    """`kits` are by arm in the design ab, and else has the curator's.

    `inputs` are the files and folders that it rests on, beyond config and hypotheses.
    """

    folder: Path
    config: Config
    hypotheses: Hypotheses
    fixtures: list[Fixture]
    kits: dict[str, Kit]
    inputs: list[Path]

    def __post_init__(self) -> None:
        config, roles = self.config, [each.role for each in self.fixtures]
        if (pairs := len(roles) * len(config.targets) * config.repeats) > MOST_PAIRS:
            raise UserError(
                f"{self.folder / CONFIG}: {pairs:,} pairs, and the limit is {MOST_PAIRS:,}."
            )
        about = {"helps": "positive"} if config.design == "ab" else _ABOUT
        path, given = self.folder / HYPOTHESES, [name for name, h in self.hypotheses if h]
        if unknown := [name for name in given if name not in about]:
            raise UserError(f"{path}: the design {config.design} has no [{unknown[0]}].")
        for name, role in about.items():
            if role not in roles and (name in given or role == "positive"):
                raise UserError(f"{path}: [{name}] needs a fixture whose role is {role}.")
            if role in roles and name not in given:
                raise UserError(f"{path}: there is no [{name}] for the {role} fixtures.")
        pairs, needed = roles.count("positive") * config.repeats, self.hypotheses.gain.min_pairs
        if pairs < needed:
            raise UserError(f"{path}: min_pairs is {needed}, and a family would have {pairs}.")


def ab_study(folder: Path, config: Config, jobs: dict[str, Job]) -> Study:
    assert config.skill
    treatment = read_kit(folder / config.skill)
    control = read_kit(folder / config.control) if config.control else None
    if control and control.files() == treatment.files():
        raise UserError(f"{folder / CONFIG}: skill and control are the same.")
    # The control's text stands where the treatment's does, whatever its file is called.
    if control and _is_one_file(control.skill) and _is_one_file(treatment.skill):
        names = [next(iter(treatment.skill.files)), *list(control.skill.files)[1:]]
        renamed = dict(zip(names, control.skill.files.values(), strict=True))
        control = replace(control, skill=Skill.of(renamed))
    control = control or replace(treatment, absent=True)
    paths = [folder / each for each in (config.skill, config.control) if each]
    repos = {job.task.repo for job in jobs.values()}
    today = next(filter(None, (Today.beside(path, repos) for path in paths)), None)
    both = [*treatment.skill.files, *control.skill.files]
    arms = {"treatment": treatment, "control": control}
    kits = {arm: replace(kit, without=both, today=today) for arm, kit in arms.items()}
    imported = [
        file
        for path in filter(Path.is_file, paths)
        for file in list(places(read_skill(path), path).values())[1:]
    ]
    named = [folder / (config.tasks or ""), *paths, *imported]
    named += today.paths if today else ()
    answers = [path for job in jobs.values() for path in job.task.answers]
    assets = [path for kit in kits.values() for path in kit.assets.values()]
    fixtures = [Fixture(name, "positive", job) for name, job in sorted(jobs.items())]
    return Study(folder, config, _hypotheses(folder), fixtures, kits, [*named, *answers, *assets])


def transfer_study(folder: Path, config: Config, workshop: Workshop) -> Study:
    """Every folder in fixtures/ counts: there is no way to leave one out."""
    homes = sorted(each for each in folder.glob("fixtures/[!._]*") if each.is_dir())
    homes += [each.parent for each in folder.glob(f"fixtures/[._]*/{FIXTURE}")]
    fixtures = [_fixture(folder, home, workshop) for home in homes]
    kits = {CURATING: _agent_skill(folder, CURATING)}
    workshop.sandbox.hide([folder])
    return Study(
        folder,
        config,
        _hypotheses(folder),
        fixtures,
        kits,
        [folder / "fixtures", folder / "skills"],
    )


def _is_one_file(skill: Skill) -> bool:
    return len(skill.files) == 1 or is_instruction_file(skill)


def _hypotheses(folder: Path) -> Hypotheses:
    return read_table(Hypotheses, folder / HYPOTHESES)


def _fixture(folder: Path, home: Path, workshop: Workshop) -> Fixture:
    given = read_table(FixtureFile, home / FIXTURE)
    tasks = [_task(home, "a", given.a, given.setup), _task(home, "b", given.b, given.setup)]
    a, b = workshop.jobs(tasks, [])
    kits = [_agent_skill(folder, name) for name in (given.skill, READING) if name]
    files = workshop.laid_over(EMPTY, home / "hook") if (home / "hook").is_dir() else EMPTY
    hook = Hook(given.hook, files) if given.hook else None
    return Fixture(home.name, given.role, b, a, kits, hook, given.leaks)


def _task(home: Path, name: str, stage: Stage, setup: str) -> CodingTask:
    row = stage.model_dump() | {"repo": "repo", "setup": setup}
    for column, part in {
        "hidden_files": "hidden",
        "solution": "solution",
        "naive": "naive",
    }.items():
        found = sorted((home / name).glob(f"{part}*"))
        row[column] = str(found[0].relative_to(home)) if found else ""
    return read_coding_task(f"{home.name}, task {name.upper()}", stage.request.strip(), row, home)


def _agent_skill(folder: Path, name: str) -> Kit:
    if (kit := read_kit(path := folder / "skills" / name)).name is None:
        raise UserError(f"{path} must have a SKILL.md with a description in its front matter.")
    return kit
