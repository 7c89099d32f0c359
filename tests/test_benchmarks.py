"""The benchmark still runs. How fast anything is, it alone says."""

import pytest

from benchmarks import __main__ as command
from benchmarks import rows
from calotype.engine.runtime.device import Runtime


def test_there_are_ten_rows_and_each_prediction_has_a_peer():
    peers = [[work.build_onnx is not None for work in rows.work_of(recipe)] for recipe in command.RECIPES]
    assert peers == [[False, True]] * 5


def test_a_row_counts_its_work_and_is_priced_in_yards(monkeypatch, capsys):
    def half_a_second(run, runtime):
        return 0.5

    monkeypatch.setattr(rows, "seconds", half_a_second)
    monkeypatch.setattr(rows, "yard", lambda: 2.0)
    monkeypatch.setattr(command, "limit", lambda runtime: 192e9)
    monkeypatch.setenv("COLUMNS", "200")
    row = rows.measure("depth", 1, Runtime(), [1])
    assert row.operations == pytest.approx(48e9, rel=0.02)  # The published network's count.
    command.print_rows([row], Runtime(), 1)
    printed = capsys.readouterr().out
    assert all(cell in printed for cell in (" 0.25 ", " 4.48x ", "(50%)"))
