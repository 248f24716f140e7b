"""Sharing a budget between the search and its validation, whatever the budget is counted in."""

import math

from skillratchet.core.errors import Stopped
from skillratchet.core.text import dollars
from skillratchet.runner.runner import Runner

MOST_PASSES = 3
_SHARE_FOR_ONE_PASS, _SHARE_FOR_MORE = 0.4, 0.2
_NOTABLE = 0.1  # of the cap; a search that lost more to a crash has not had its budget
_MARGIN = 1.2  # skills grow, so later rollouts cost more than those measured


def validation_calls(total: int, tasks: int, steady: bool) -> int:
    """One pass if at all possible; more only for an agent whose reruns differ."""
    one_pass = 2 * tasks
    passes = min(1 if steady else MOST_PASSES, int(_SHARE_FOR_MORE * total / one_pass))
    return passes * one_pass or min(one_pass, int(_SHARE_FOR_ONE_PASS * total))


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


class Allowance:
    def __init__(self, runner: Runner, validation_tasks: int) -> None:
        self._runner, self._validation_tasks = runner, validation_tasks
        self.used = 0.0  # the share of the search's calls that is gone

    def for_search(self, steady: bool, has_candidate: bool) -> int:
        """Calls that the search may still make. The rest is put out of its reach."""
        runner, account = self._runner, self._runner.account

        def measure() -> list[int]:
            left, made = calls_left(runner), account.spend.calls - account.lost_calls
            kept, cap = (
                validation_calls(left + made, self._validation_tasks, steady),
                account.budget.usd,
            )
            if left - kept <= 1 and not has_candidate and cap and account.lost_usd > _NOTABLE * cap:
                raise Stopped(
                    f"Calls that were cut off keep their reserve, {dollars(account.lost_usd)} of "
                    f"the cap of {dollars(cap)}. Raise the cap to go on."
                )
            return [left, made, kept]

        left, made, kept = runner.decide("allowance", measure)
        account.kept_calls = kept
        account.kept_usd = kept * _MARGIN * runner.rollout_usd
        self.used = made / max(made + left - kept, 1)
        return left - kept

    def release(self) -> None:
        self._runner.account.kept_calls, self._runner.account.kept_usd = 0, 0.0
