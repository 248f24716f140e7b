"""Scoring a patch by its task's tests."""

from collections.abc import Mapping, Sequence

from skillratchet.agents.coding.workshop import Job, Tested, Workshop
from skillratchet.core.git import GitError
from skillratchet.core.identity import digest
from skillratchet.core.protocols import Meter, Model
from skillratchet.core.text import excerpt
from skillratchet.core.values import Score, Task


class Tests:
    name = "tests"
    needs_answer = instant = False
    models: Sequence[Model] = ()

    def __init__(self, workshop: Workshop, jobs: Mapping[str, Job]) -> None:
        self._workshop, self._jobs = workshop, jobs
        self.identity = digest(self.name, workshop.sandbox.container)

    def check(self, task: Task) -> None:
        pass

    async def score(self, task: Task, output: str, meter: Meter) -> Score:
        job, trees = self._jobs[task.id], self._workshop.trees
        try:
            tree = trees.patched(job.tree, output.encode(errors="replace"))
        except GitError as error:
            return Score(0.0, f"The patch does not apply: {error}", readable=False)
        if outside := job.outside(trees.changed(job.tree, tree)):
            return Score(0.0, f"It changed {excerpt(', '.join(outside), 200)}, outside its paths.")
        return score_of(await self._workshop.test(job, tree))


def score_of(tested: Tested) -> Score:
    checks = {"hidden": tested.hidden, "regression": tested.regression}
    failed = [
        f"The {n} tests failed:\n{each.output}" for n, each in checks.items() if not each.passed
    ]
    undone = f"Its changes to test files were undone: {excerpt(', '.join(tested.undone), 200)}"
    return Score(float(not failed), "\n\n".join(failed + [undone] * bool(failed and tested.undone)))
