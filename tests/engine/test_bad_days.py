"""What happens around a run: terminals that close, folders that move, data that changes, and slips in a command."""

import json
import os
import pty
import shlex
import signal
import subprocess

import numpy as np
import pytest
import torch

import calotype
from calotype.engine.config.resolve import resolve
from calotype.engine.step.batches import _packed
from calotype.engine.storage.load_model import open_model
from calotype.errors import CalotypeError
from calotype.recipes.deblur.settings import DeblurSettings
from tests.runs import CALOTYPE, ON_CPU, PATIENCE, latest_step, metrics, toy, wait_for


def start_training(tmp_path, **streams):
    words = *CALOTYPE, "train", toy("Dropping"), "--data", tmp_path, "--out", tmp_path / "run", *ON_CPU
    process = subprocess.Popen([*words, "--steps=100000", "--save-every=1000", "--set=faults.pause=0.01"], **streams)
    wait_for(lambda: (tmp_path / "run/best.safetensors").exists() or process.poll() is not None)
    return process


@pytest.mark.parametrize(("reader", "number"), [(pty.openpty, signal.SIGHUP), (os.pipe, signal.SIGINT)])
def test_a_lost_terminal_or_pipe_costs_no_step(reader, number, tmp_path):
    ours, theirs = reader()
    log = tmp_path / "run/log.txt"
    with start_training(tmp_path, stdout=theirs, stderr=theirs) as process:
        try:
            os.close(ours), os.close(theirs)
            said = log.read_text().count("validation")
            wait_for(lambda: log.read_text().count("validation") > said + 12 or process.poll() is not None)
            process.send_signal(number)
            assert process.wait(PATIENCE) == 128 + number
        finally:
            process.kill()
    assert latest_step(tmp_path / "run") == len(metrics(tmp_path / "run")) > 48


def test_sigterm_leaves_no_partial_files(cli, tmp_path, monkeypatch):
    monkeypatch.setattr("calotype.recipes.depth.preparation._textures", lambda _: signal.raise_signal(signal.SIGTERM))
    assert cli("prepare", "depth", "--out", tmp_path / "scenes").code == 143
    assert not list(tmp_path.iterdir()) and signal.getsignal(signal.SIGTERM) == signal.SIG_DFL


def test_a_run_whose_folder_is_renamed_stops_and_strands_nothing(tmp_path):
    class Renaming(calotype.Callback):
        def on_step(self, step, metrics):
            if step == 4:
                (tmp_path / "run").rename(tmp_path / "renamed")

    with pytest.raises(CalotypeError, match="moved or deleted"):
        calotype.train(toy("Dropping"), tmp_path, tmp_path / "run", settings={"save_every": 2}, callbacks=[Renaming()])
    assert not (tmp_path / "run").exists() and latest_step(tmp_path / "renamed") == 2
    assert len(metrics(calotype.train(toy("Dropping"), out=tmp_path / "renamed"))) == 8


def test_changed_data_is_said_though_its_count_is_the_same(train, tmp_path):
    (tmp_path / "a.png").write_bytes(b"a")
    train("run", steps=1)
    train("another", steps=1)
    assert "have changed" not in train("run", steps=2).err
    (tmp_path / "a.png").rename(tmp_path / "b.png")
    assert "have changed" in train("run", steps=3).err
    (tmp_path / "b.png").write_bytes(b"longer")
    assert "1 files of 6 bytes" in train("run", steps=4).err


def test_a_finished_run_keeps_saying_how_it_was_made(train):
    run = train("run", steps=2).folder
    config = (run / "config.yaml").read_text()
    assert "not applied: generator.lr" in train("run", generator__lr=0.125).err
    assert (run / "config.yaml").read_text() == config and "0.125" not in (run / "report.html").read_text()
    (elsewhere := run.parent / "elsewhere").mkdir()
    assert "not applied: data" in train("run", "--data", elsewhere).err
    assert json.loads((run / "provenance.json").read_text())["data"] == str(run.parent)
    train("run", generator__lr=0.125, steps=3)
    assert open_model(run, toy("Dropping")).header.settings["generator"]["lr"] == 0.125


def test_the_printed_command_resumes_with_a_folder_that_looks_like_a_flag(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "-d").mkdir()
    said = cli("train", toy("Dropping"), "--data=-d", "--out=-o", "--steps", 1).err
    command = said.partition("To resume at any time: ")[2].splitlines()[0]
    assert "Resuming from step 1" in cli(*shlex.split(command)[1:]).err


@pytest.mark.parametrize(
    ("flags", "limit"),
    [
        (["--batch-size", 10**9], "most 1,000,000"),
        (["--steps", 10**30], f"{10**15:,}"),
        (["--save-every", 10**30], "1,000,"),
    ],
)
def test_a_number_past_its_limit_is_refused(flags, limit, train):
    assert limit in train("run", *flags, code=2).err


def test_choices_are_taken_in_any_case():
    given = {
        "generator": {"schedule.kind": "COSINE", "optimizer": "AdamW"},
        "network.kind": "UNet",
        "tracker": "MLflow",
    }
    found = resolve(DeblurSettings, given)
    assert (found.generator.schedule.kind, found.generator.optimizer) == ("cosine", "adamw")
    assert (found.network.kind, found.tracker) == ("unet", "mlflow")


def test_a_face_run_names_the_table_whose_columns_moved(cli, tmp_path):
    for number in range(6):
        calotype.write_image(tmp_path / f"data/{number}.png", np.zeros((16, 16, 3), np.uint8))
    rows = "".join(f"{number}.png,{number % 2},{number // 3}\n" for number in range(6))
    command = (
        "train",
        "face",
        "--data",
        tmp_path / "data",
        "--out",
        tmp_path / "run",
        "--preset",
        "tiny",
        "--workers",
        0,
    )
    (tmp_path / "data/attributes.csv").write_text(f"file,a,b\n{rows}")
    said = cli(*command, "--steps", 1, "--set", f"evaluation.backbone={tmp_path / 'resnet18.safetensors'}").err
    assert (tmp_path / "run/best.safetensors").exists() or "There is no best.safetensors" in said
    (tmp_path / "data/attributes.csv").write_text(f"file,b,a\n{rows}")
    result = cli(*command, "--steps", 2)
    assert result.code == 1 and "table gives b, a" in result.err and "--init" not in result.err


def test_batches_go_through_the_pipe_when_shared_memory_is_full(monkeypatch):
    def full(_):
        raise RuntimeError("unable to allocate shared memory(shm) for file: No space left on device (28)")

    assert _packed([torch.ones(9)], 8)[0].is_shared()
    monkeypatch.setattr(torch.Tensor, "share_memory_", full)
    assert _packed([torch.ones(9)], 8)[0].tolist() == [1] * 9
    assert "--shm-size" in str(_packed([torch.ones(9, dtype=torch.bfloat16)], 8))
