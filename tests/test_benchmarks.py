"""The benchmark still runs, and reckons rightly. How fast anything is, it alone says."""

import numpy as np
import pytest
import torch

from benchmarks import peers, rows, runs, tables, timing
from benchmarks.work import RECIPES
from calotype.engine.runtime.device import Runtime


@pytest.fixture(autouse=True)
def host_left_alone(monkeypatch):
    monkeypatch.setattr(rows, "_begin", lambda recipe, index: rows.work_of(recipe)[index])


@pytest.mark.parametrize("recipe", RECIPES)
def test_each_recipe_has_its_published_network_its_default_model_and_its_small_step(recipe):
    work = rows.work_of(recipe)
    assert [each.is_exported for each in work if each.original] == [False, True]
    assert any(each.name.startswith("default model") for each in work)
    assert work[-1].name == "`small` step"


def test_a_row_is_compared_with_its_rivals(monkeypatch, capsys, tmp_path):
    monkeypatch.setattr(rows, "race", lambda runs, _: {name: 0.5 if name == "ours" else 1.5 for name in runs})
    monkeypatch.setattr(rows, "yardstick", lambda: (None, 0.75))
    threads = torch.get_num_threads()
    row = rows.measure("depth", 1, Runtime(), [1], ["plain"], tmp_path)
    torch.set_num_threads(threads)
    row.seconds[1] |= {"onnxruntime": 1.0, "openvino": 0.4}
    tables.print_rows([row], 1)
    printed = capsys.readouterr().out
    assert "0.5 4.48 3.00 2.00 0.80" in " ".join(printed.split())
    assert "0.80 at least" in printed


def test_the_peers_compute_what_we_do(tmp_path):
    rows.export("face", 2, tmp_path)
    [file] = tmp_path.iterdir()
    graph = rows.work_of("face")[2].build(Runtime()).graph()
    expected = graph.module(*graph.inputs.values()).numpy()
    inputs = {name: tensor.numpy() for name, tensor in graph.inputs.items()}
    for peer in peers.PEERS.values():
        np.testing.assert_allclose(peer(file, inputs, Runtime())()[0], expected, atol=1e-3)


def test_rivals_take_turns_and_the_first_is_only_a_warm_up(monkeypatch):
    order, seconds = [], iter([9.0, 9.0, *[1.0, 2.0] * 20])
    monkeypatch.setattr(timing, "_turn", lambda run, _: order.append(run) or next(seconds))
    monkeypatch.setattr(timing, "_LONGEST", 0)
    assert timing.race({"ours": "a", "theirs": "b"}, Runtime()) == {"ours": 1.0, "theirs": 2.0}
    assert order == list("abab")


def test_a_runs_pace_leaves_out_its_warm_up_and_its_pauses():
    steps = [{"seconds": seconds, "data_seconds": 0.02} for seconds in (5.0, 0.9, 20.0, 0.1, 0.3, 7.0, 0.2)]
    pace = runs._pace(steps)
    assert (pace.seconds, pace.waiting_share) == pytest.approx((0.2, 0.1))
