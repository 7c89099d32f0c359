import pytest

from calotype import GroupSettings
from calotype.engine.step.schedule import Timeline


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ({}, [8, 8, 8, 8, 8, 8]),
        ({"warmup": 4}, [2, 4, 6, 8, 8, 8]),
        ({"kind": "step", "every": "1 epoch"}, [8, 8, 4, 4, 2, 2]),
        ({"kind": "step", "every": 1, "floor": 1.5}, [8, 4, 2, 1.5, 1.5, 1.5]),
        ({"kind": "milestones", "milestones": [1, "2 epochs"], "gamma": 0.25}, [8, 2, 2, 2, 0.5, 0.5]),
        ({"kind": "cosine", "warmup": 2}, [4, 8, 8, 4 + 8**0.5, 4, 4 - 8**0.5]),
    ],
)
def test_rates(schedule, expected):
    timeline, group = Timeline(steps_per_epoch=2, total_steps=6), GroupSettings(lr=8, schedule=schedule)
    assert [timeline.rate(group, step) for step in range(1, 7)] == pytest.approx(expected)


def test_a_plateau_drops_the_rate_once_patience_runs_out():
    group, merits = GroupSettings(lr=8, schedule={"kind": "plateau", "patience": 1}), [1, 0, 2, 2, 1, 1, 0, 3]
    rates = [Timeline(1, 100, merits[:count]).rate(group, 50) for count in range(1, 9)]
    assert rates == [8, 8, 8, 8, 4, 4, 2, 2]
