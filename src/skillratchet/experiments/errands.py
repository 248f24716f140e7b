"""What a pair asks of the machine that runs its agents and tests, which may be a worker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from skillratchet.agents.coding.coder import Coder
from skillratchet.agents.coding.kit import Kit
from skillratchet.agents.coding.workshop import Job, Tested, Workshop
from skillratchet.agents.command import CommandFailed
from skillratchet.core.errors import OperationalError
from skillratchet.core.text import keep_ends

_TRACE_TOKENS = 20_000


@dataclass(frozen=True)
class Done:
    """One call. `read` says whether it read the text that it was watched for."""

    tree: str
    changed: list[str]
    message: str
    failure: str
    prompt_sha256: str
    version: str
    read: bool
    trace: str
    diff: str


class Errands:
    """Each machine has the fixtures' trees. What a pair adds to them travels as a git `pack`."""

    def __init__(self, workshop: Workshop, coders: Mapping[str, Coder], identity: str) -> None:
        self.workshop, self.coders, self.identity = workshop, coders, identity

    async def work(
        self,
        family: str,
        prompt: str,
        job: Job,
        kits: Sequence[Kit],
        watched: Kit | str,
        pack: bytes | None,
    ) -> tuple[Done, float | None, bytes | None]:
        """What was done, its cost, and for a caller that sent a pack, that of the new tree."""
        coder, trees = self.coders[family], self.workshop.trees
        trees.unpack(pack)
        did = await coder.work(prompt, job.tree, kits, job.task.setup)
        found, program = did.transcript, coder.program
        if isinstance(found.ending, CommandFailed) and not (found.message or found.usd):
            never_ran = f"the command printed no reply, and ended with {found.ending}"
            raise OperationalError(never_ran, fatal=True, usd=0.0)  # as when it has no key
        done = Done(
            tree=did.tree,
            changed=did.changed,
            message=found.message,
            failure=str(found.ending or ""),
            prompt_sha256=did.prompt_sha256,
            version=coder.version or "",
            read=found.has_read(watched)
            if isinstance(watched, str)
            else program.has_read(watched, found),
            trace=keep_ends("\n".join(found.lines), _TRACE_TOKENS),
            diff=keep_ends(trees.diff(job.tree, did.tree), _TRACE_TOKENS),
        )
        return done, found.usd, pack and trees.pack([did.tree], [job.tree])

    async def test(self, job: Job, tree: str, pack: bytes | None) -> Tested:
        self.workshop.trees.unpack(pack)
        return await self.workshop.test(job, tree)
