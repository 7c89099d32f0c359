"""Called from Python, calotype leaves its host's state alone."""

import logging
import platform
import random
import sys

import pytest
import torch

import calotype
from tests.runs import ROOT, assert_same_run, finish, started, toy

ON_CPU = {"device": "cpu", "precision": "fp32"}


def test_a_fresh_process_finds_its_state_unchanged_until_it_asks(tmp_path):
    with started(sys.executable, "-m", "tests.engine.host_program", tmp_path, cwd=ROOT) as process:
        lines = finish(process).splitlines()
    said = [line for line in lines if f"Model: {tmp_path / 'run'}" in line]
    assert len(said) == 1 and said[0].startswith("host: Finished")
    assert lines[-1] == ("kernels malloc" if platform.libc_ver()[0] == "glibc" else "kernels")


def test_a_search_draws_new_numbers_and_trains_as_the_command_does(train, tmp_path):
    drawn = []
    for name in ("first", "second"):
        calotype.train(toy("Dropping"), tmp_path, tmp_path / name, **ON_CPU)
        drawn.append(random.uniform(0, 1))
    assert drawn[0] != drawn[1]
    assert_same_run(tmp_path / "second", train("command").folder)


@pytest.mark.shared
def test_a_launcher_that_converts_a_named_model_leaves_the_generator_alone(tmp_path, monkeypatch):
    monkeypatch.setattr("calotype.engine.training.api.launch", lambda request, count: 0)
    before = torch.get_rng_state()
    calotype.train("depth", tmp_path, tmp_path / "run", init="costdcnet", processes=2, **ON_CPU)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize(("level", "heard"), [(logging.WARNING, 0), (logging.INFO, 1)])
def test_the_hosts_level_decides_what_it_hears_but_not_the_runs_log(level, heard, caplog, capfd, tmp_path):
    caplog.set_level(level)
    caplog.handler.setLevel(logging.NOTSET)
    run = calotype.train(toy("Staged"), tmp_path, tmp_path / "run", settings={"batch_size": 32}, **ON_CPU)
    assert caplog.text.count("Finished at step") == heard
    assert caplog.text.count("will repeat") == 1
    assert "Finished at step" in (run / "log.txt").read_text()
    assert not capfd.readouterr().err
