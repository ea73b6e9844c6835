import pytest

from fastrbm._pace import SECONDS_PER_CALL, Pace


def seconds_per_step(pace, cost, total_seconds=10):
    """Runs the pace against a machine on which a step takes `cost[n_threads]` seconds."""
    seconds = steps = 0
    while seconds < total_seconds:
        n_steps, each = pace.n_steps, cost[pace.n_threads]
        assert n_steps == 1 or n_steps * each < 2 * SECONDS_PER_CALL
        pace.record(n_steps, n_steps * each)
        seconds, steps = seconds + n_steps * each, steps + n_steps
    return seconds / steps


@pytest.mark.parametrize(
    "cost",
    [
        {1: 1e-4},
        {2: 6e-5, 1: 1e-4},
        {2: 1.4e-4, 1: 1e-4},
        {32: 9e-4, 16: 5e-4, 8: 3e-4, 4: 2e-4, 2: 3e-4, 1: 5e-4},
        {5: 0.3, 2: 0.7, 1: 1.4},
    ],
)
def test_it_comes_near_the_fastest_team(cost):
    assert seconds_per_step(Pace(max(cost)), cost) < 1.02 * min(cost.values())


def test_it_takes_threads_back_when_the_machine_changes():
    pace = Pace(2)
    seconds_per_step(pace, {2: 1.5e-4, 1: 1e-4})
    assert seconds_per_step(pace, {2: 6e-5, 1: 1e-4}) < 6.2e-5
