"""Where nearly every edit works, as examples do, rivals may add up instead of one being best.

The trial never runs two rivals together, so it cannot see that. A play-off between the two whole
skills can.
"""

from collections import Counter

from skillratchet.learning.lab import Lab, On
from skillratchet.learning.standings import Standings

PLAY_OFF_SHARE = 0.12  # of the search's calls
_FEWEST_CALLS, _FEWEST_EDITS, _MOST_TASKS = 1200, 50, 300
_NEARLY_ALL, _MOST_MEND_SIBLINGS = 0.92, 0.5
_RUNNERS_UP = 2  # for each name of a cause: as many for each keeps a classifier in balance


def may_widen(lab: Lab, calls: int) -> bool:
    """Pins are checked edit by edit, on the leaders alone."""
    judged = [each.rung for each in lab.proposals if each.rung > 1 or (each.rung and each.rejected)]
    if calls < _FEWEST_CALLS or len(judged) < _FEWEST_EDITS or lab.pins:
        return False
    own_case, siblings = (sum(rung > passed for rung in judged) / len(judged) for passed in (1, 2))
    return own_case >= _NEARLY_ALL and siblings >= _MOST_MEND_SIBLINGS


async def play_off(lab: Lab, table: Standings, calls: int) -> On:
    """The leaders with their runners-up, if those score more than the leaders alone."""
    leaders = list(table.leaders.values())
    lean, wide = lab.fitting(leaders), lab.fitting([*leaders, *_runners_up(lab, table)])
    fair = [
        task for task in lab.rng.permutation(len(lab.tasks)).tolist() if lab.is_fair(task, wide)
    ]
    jobs = [(task, on) for task in fair[: min(calls // 2, _MOST_TASKS)] for on in (lean, wide)]
    scores = await lab.run(jobs) if wide != lean else []
    return wide if sum(scores[1::2]) > sum(scores[::2]) else lean


def _runners_up(lab: Lab, table: Standings) -> list[int]:
    room = Counter(dict.fromkeys((cause[:2] for cause in table.leaders), _RUNNERS_UP))
    taken, chosen = {lab.proposals[edit].edits for edit in table.leaders.values()}, []
    for edit in (-table.gain).argsort().tolist():
        proposal = lab.proposals[edit]
        if proposal.is_on_trial and room[proposal.cause[:2]] and proposal.edits not in taken:
            room[proposal.cause[:2]] -= 1
            taken.add(proposal.edits)
            chosen.append(edit)
    return chosen
