"""Real processes, really killed."""

import os
import signal

import psutil
import pytest

from tests.runs import CALOTYPE, ON_CPU, assert_same_run, finish, latest_step, started, toy, wait_for

SETTINGS = {"steps": 60, "faults__pause": 0.02, "save_every": 5}


@pytest.fixture
def command(tmp_path):
    flags = (f"--set={key.replace('__', '.')}={value}" for key, value in SETTINGS.items())
    return *CALOTYPE, "train", toy("Dropping"), "--data", tmp_path, "--out", tmp_path / "run", *ON_CPU, *flags


def test_sigterm_then_ctrl_c_stop_cleanly_and_lose_nothing(train, command, tmp_path):
    run = tmp_path / "run"
    for number, workers in ((signal.SIGTERM, 2), (signal.SIGINT, 1)):
        began_at = latest_step(run)
        with started(*command, "--workers", workers) as process:
            wait_for(lambda at=began_at: latest_step(run) > at, process)
            os.killpg(process.pid, number)  # Loader workers get it too, as from a terminal or a scheduler.
            said = finish(process, 128 + number)
        assert f"Stopped and saved at step {latest_step(run)}." in said and "Traceback" not in said
    assert_same_run(train("run", "--workers", 0).folder, train("whole", **SETTINGS).folder)


def test_a_second_writer_is_refused_and_a_kill_in_mid_save_loses_nothing(train, command, tmp_path):
    run = tmp_path / "run"
    with started(*command, "--workers", 1, "--save-every", 1) as process:
        wait_for(lambda: latest_step(run) > 1, process)
        trainer = psutil.Process(process.pid)

        def frozen_in_mid_save():
            trainer.suspend()
            wait_for(lambda: trainer.status() == psutil.STATUS_STOPPED)
            caught = any("step" not in path.name for path in (run / "checkpoints").glob(".partial-*"))
            return caught or trainer.resume()

        wait_for(frozen_in_mid_save, process)
        assert "Another command is using" in train("run", code=1).err
        process.kill()
    assert_same_run(train("run").folder, train("whole", **SETTINGS).folder)
    assert not list(run.rglob(".partial-*"))
