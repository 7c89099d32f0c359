"""Several processes on this machine's loopback."""

import json
import signal
from contextlib import ExitStack

import psutil
import pytest
import torch

from tests.engine import two_process_job
from tests.runs import (
    CALOTYPE,
    ON_CPU,
    ROOT,
    TORCHRUN,
    assert_same_run,
    finish,
    free_port,
    latest_step,
    metrics,
    started,
    toy,
    wait_for,
)

SLOW = {"steps": 60, "faults__pause": 0.03, "save_every": 3}
LOOPBACK = "--local-addr=127.0.0.1", "--rdzv-backend=c10d"


def slow_training(folder):
    flags = (f"--set={key.replace('__', '.')}={value}" for key, value in SLOW.items())
    return "train", toy("Normed"), "--data", folder.parent, "--out", folder, *ON_CPU, *flags


def ranks_of(launcher):
    return sorted(psutil.Process(launcher.pid).children(), key=lambda child: child.environ()["RANK"])


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_two_processes_equal_one_and_drift_is_caught(tmp_path):
    launch = *TORCHRUN, *LOOPBACK, "--rdzv-endpoint=127.0.0.1:0", "--nproc-per-node=2"
    with started(*launch, "-m", "tests.engine.two_process_job", tmp_path, cwd=ROOT) as job:
        assert "drifted apart" in finish(job, 1)
    assert latest_step(tmp_path / "drifting") == 0
    for case in two_process_job.CASES:
        alone, shared = two_process_job.train(case, tmp_path / f"{case}-alone"), tmp_path / case
        assert_same_run(shared, alone, 1e-10)
        validations = [metrics(run)[-1]["validation"] for run in (shared, alone)]
        torch.testing.assert_close(*({key: each[key] for key in ("scores", "count")} for each in validations))
    assert_same_run(two_process_job.train("Normed", tmp_path / "begun-on-two"), tmp_path / "Normed-alone", 1e-10)


def test_our_launcher_survives_a_dead_rank_stops_on_sigterm_and_leaves_no_orphans(train, tmp_path):
    run = tmp_path / "run"
    with started(*CALOTYPE, *slow_training(run), "--processes", 2) as launcher:
        wait_for(lambda: latest_step(run) >= 3, launcher)
        ranks_of(launcher)[1].kill()
        wait_for(lambda: "Resuming from" in launcher.output() and latest_step(run) >= 15, launcher)
        launcher.send_signal(signal.SIGTERM)
        said = finish(launcher, 128 + signal.SIGTERM)
    assert f"Stopped and saved at step {latest_step(run)}." in said and "Traceback" not in said
    assert json.loads((run / "provenance.json").read_text())["processes"] == 2

    stopped_at = latest_step(run)
    with started(*CALOTYPE, *slow_training(run), "--processes", 2) as launcher:
        wait_for(lambda: latest_step(run) > stopped_at, launcher)
        ranks = ranks_of(launcher)
        launcher.kill()
        wait_for(lambda: all(map(has_ended, ranks)))
    assert latest_step(run) < SLOW["steps"]
    assert "processes: 2 -> 1" in train("run", recipe="Normed").err
    assert_same_run(run, train("whole", recipe="Normed", **SLOW).folder, 1e-3)


def test_two_nodes_lose_a_rank_restart_and_match_an_unbroken_slurm_job(tmp_path):
    run, unbroken = tmp_path / "run", tmp_path / "unbroken"
    meeting = f"--rdzv-endpoint=127.0.0.1:{free_port()}", "--rdzv-id=test", "--nnodes=2", "--max-restarts=3"
    with ExitStack() as stack:
        command = *TORCHRUN, *LOOPBACK, *meeting, "--nproc-per-node=1", "-m", "calotype", *slow_training(run)
        nodes = [stack.enter_context(started(*command)) for _ in range(2)]
        wait_for(lambda: latest_step(run) >= 6, nodes[0])
        ranks_of(nodes[1])[0].kill()
        assert "Resuming from step" in "".join(finish(node) for node in nodes)

        job = {"SLURM_STEP_NUM_TASKS": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
        places = [job | {"SLURM_PROCID": rank, "SLURM_LOCALID": "0"} for rank in "01"]
        tasks = [
            stack.enter_context(started(*CALOTYPE, *slow_training(unbroken), environment=place)) for place in places
        ]
        assert ["Finished" in finish(task) for task in tasks] == [True, False]
    assert_same_run(run, unbroken)


@pytest.mark.parametrize(
    ("flags", "message"), [(["--batch-size", 1], "cannot be split"), (["--set", "sede=1"], "seed")]
)
def test_a_wrong_call_is_refused_once_before_any_rank_starts(train, flags, message):
    assert train("run", "--processes", 2, *flags, code=2).err.count(message) == 1
