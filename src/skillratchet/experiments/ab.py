"""The design ab: one task, with the skill and without."""

from skillratchet.agents.coding.coder import task_prompt
from skillratchet.experiments.pair import Steps


async def ab_pair(steps: Steps) -> None:
    job, arms = steps.fixture.b, {}
    prompt = task_prompt(job.task.request, job.task.paths)
    for arm in steps.arms():
        kit = steps.study.kits[arm].for_repo(job.task.repo)
        done = await steps.call(arm, prompt, job, [kit], "" if kit.absent else kit)
        arms[arm] = await steps.judge(arm, job, done, strict=False)
    steps.finish(arms)
