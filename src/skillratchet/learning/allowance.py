"""Sharing a budget between the search and its validation, whatever the budget is counted in."""

import math

from skillratchet.core.errors import Stopped
from skillratchet.core.text import dollars
from skillratchet.learning.pins import USUAL_CALLS_A_PIN
from skillratchet.runner.runner import Runner

MOST_PASSES = 3
SHARE_TO_SCREEN = 1 / 3  # of the calls for judging, where validation is tilted
_USUAL_SHARE, _SHARE_FOR_PASSES, _SHARE_FOR_ONE_PASS, _LARGEST_SHARE = 0.2, 0.25, 1 / 3, 0.4
_FEWEST_CALLS, _DEAREST = 60, 200
_NOTABLE = 0.1  # of the cap; a search that lost more to a crash has not had its budget
_MARGIN = 1.2  # skills grow, so later rollouts cost more than those measured


def validation_calls(total: int, tasks: int, steady: bool) -> int:
    """Whole passes where the budget allows; more than one only for an agent whose reruns differ."""
    if not (one_pass := 2 * tasks):
        return 0
    if one_pass <= _SHARE_FOR_ONE_PASS * total:
        passes = min(1 if steady else MOST_PASSES, int(_SHARE_FOR_PASSES * total / one_pass))
        return max(passes, 1) * one_pass
    least = min(_FEWEST_CALLS, _LARGEST_SHARE * total)
    return min(one_pass, int(max(_USUAL_SHARE * total, least)))


def calls_left(runner: Runner) -> int:
    """By the tightest cap. Some are spared for calls that a crash may lose."""
    account, budget = runner.account, runner.rig.budget
    spend, left = account.spend, [math.inf]
    if budget.calls is not None:
        spare = min(runner.rig.concurrency, budget.calls // 30)
        left.append(budget.calls - spend.calls - max(spare - account.lost_calls, 0))
    if budget.usd is not None and runner.rollout_usd:
        usd = budget.usd - spend.usd - account.largest_reserve
        left.append(usd / (_MARGIN * runner.rollout_usd))
    if budget.minutes is not None and spend.calls:
        seconds = 60 * budget.minutes - spend.seconds
        left.append(seconds / (_MARGIN * max(spend.seconds, 1e-3) / spend.calls))
    return int(max(min(left), 0))


def _teacher_price(runner: Runner) -> int:
    """How many rollouts a call to the teacher costs: in dollars where both have a price."""
    spend, each = runner.account.spend, runner.rollout_usd
    if not (each and spend.teacher_calls):
        return 1
    return min(max(round((spend.usd / each - spend.rollouts) / spend.teacher_calls), 1), _DEAREST)


class Allowance:
    def __init__(self, runner: Runner, validation_tasks: int, pins: int = 0) -> None:
        self._runner, self._validation_tasks, self._pins = runner, validation_tasks, pins
        self.teacher_price = 1

    def for_search(
        self, steady: bool, has_candidate: bool, sparing: float = 0.0, name: str = "allowance"
    ) -> int:
        """Calls that may still be made, less the share that it is `sparing` for a last step.

        Those of validation are put out of reach. Each stage that replays alone has its own `name`.
        """
        runner, account = self._runner, self._runner.account

        def measure() -> list[int]:
            left, made = calls_left(runner), account.spend.calls - account.lost_calls
            kept = validation_calls(left + made, self._validation_tasks, steady)
            kept += USUAL_CALLS_A_PIN * self._pins
            cap = account.budget.usd
            if left - kept <= 1 and not has_candidate and cap and account.lost_usd > _NOTABLE * cap:
                raise Stopped(
                    f"Calls that were cut off keep their reserve, {dollars(account.lost_usd)} of "
                    f"the cap of {dollars(cap)}. Raise the cap to go on."
                )
            return [left, made, kept, _teacher_price(runner)]

        left, made, kept, self.teacher_price = runner.decide(name, measure)
        account.kept_calls = kept
        account.kept_usd = kept * _MARGIN * runner.rollout_usd
        return max(left - kept - int(sparing * (left + made - kept)), 0)

    def affords_two_passes(self) -> bool:
        runner, needed = self._runner, 4 * self._validation_tasks + _FEWEST_CALLS // 3
        return runner.decide("passes", lambda: calls_left(runner) >= needed)

    def release(self) -> None:
        self._runner.account.kept_calls, self._runner.account.kept_usd = 0, 0.0
