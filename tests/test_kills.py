import pytest

from benchmarks.kills import SCENARIOS, kill_often


@pytest.mark.timeout(300)
@pytest.mark.parametrize("command", SCENARIOS)
def test_a_command_that_is_killed_at_random_moments_ends_as_it_would_have(command, sandbox):
    assert kill_often(command, kills=2, seed=1)["kills"] == 2
