"""What the engine promises of any recipe. A newly registered one gets these tests for free."""

import pickle
import random
import signal
import time

import pytest
import torch

from calotype.engine.contract.registry import find_recipe, recipe_names
from tests.runs import CALOTYPE, ON_CPU, assert_same_run, finish, latest_step, started, wait_for

pytestmark = pytest.mark.parametrize("recipe", recipe_names())

STEPS = 14


def training(recipe, tiny_runs, out):
    return "train", recipe, "--data", tiny_runs.demo(recipe).data, "--out", out, "--preset", "tiny", *ON_CPU


def test_kills_at_random_moments_change_no_bit(recipe, tiny_runs, cli, tmp_path):
    chance, run = random.Random(recipe), tmp_path / "killed"
    length = "--steps", STEPS, "--save-every", 1
    for workers, step in enumerate([chance.randint(1, 3), chance.randint(5, 7)]):
        with started(*CALOTYPE, *training(recipe, tiny_runs, run), *length, "--workers", workers) as process:
            wait_for(lambda at=step: latest_step(run) >= at, process)
            time.sleep(chance.uniform(0, 0.05))
            process.kill()
            finish(process, -signal.SIGKILL)
    assert latest_step(run) < STEPS
    for out in (run, tmp_path / "whole"):
        assert cli(*training(recipe, tiny_runs, out), *length, "--workers", 0).code == 0
    assert_same_run(run, tmp_path / "whole")


@pytest.mark.parametrize("precision", ["bf16", "fp16"] if torch.cuda.is_available() else ["bf16"])
def test_half_precision_and_accumulation_train_score_and_predict(recipe, precision, tiny_runs, cli, tmp_path):
    demo, run, half = tiny_runs.demo(recipe), tmp_path / "run", ("--device", "auto", "--precision", precision)
    for command in (
        (*training(recipe, tiny_runs, run), "--steps", 4, "--set", "accumulate=2", "--no-validate"),
        ("eval", recipe, "--model", run, "--data", demo.data, "--json"),
        ("predict", recipe, *demo.predict, "--model", run, "--out", tmp_path / demo.out),
    ):
        result = cli(*command, *half)
        assert result.code == 0 and f"in {precision}" in result.err and "not finite" not in result.err, result.err
        assert "null" not in result.out


def test_export_writes_a_checked_file(recipe, tiny_runs, cli, tmp_path):
    result = cli("export", tiny_runs.run(recipe), "--out", tmp_path / "model.onnx")
    assert result.code == 0, result.err
    assert "input" in result.out and "output" in result.out and (tmp_path / "model.onnx").stat().st_size


def test_every_preset_is_valid(recipe, cli):
    assert {"paper", "small", "demo", "tiny"} <= find_recipe(recipe).presets.keys()
    for preset in find_recipe(recipe).presets:
        assert "batch_size:" in cli("train", recipe, "--preset", preset, "--dry-run").out


def test_an_empty_data_folder_is_named(recipe, tiny_runs, cli, tmp_path):
    (tmp_path / "empty").mkdir()
    for command in (("train", recipe, "--out", tmp_path / "run"), ("eval", recipe, "--model", tiny_runs.run(recipe))):
        result = cli(*command, "--data", tmp_path / "empty")
        assert result.code == 1 and str(tmp_path / "empty") in result.err
    assert not (tmp_path / "run").exists()


class Crafted:
    def __init__(self, trace):
        self.trace = trace

    def __reduce__(self):
        return open, (str(self.trace), "w")


@pytest.mark.parametrize("write", [torch.save, lambda value, path: path.write_bytes(pickle.dumps(value))])
def test_a_crafted_pickle_runs_no_code_and_is_refused(recipe, write, tiny_runs, cli, tmp_path):
    folder, trace, demo = tmp_path / "download", tmp_path / "code-ran", tiny_runs.demo(recipe)
    (folder / "models").mkdir(parents=True)
    names = ["models/model-1.pt", "enc2d.pth", "enc3d.pth", "unet3d.pth", "last.pdparams", "model.safetensors"]
    for name in names:
        write({"G": Crafted(trace)}, folder / name)
    out = "--out", tmp_path / "out.onnx"
    for path in (folder, folder / names[0], folder / names[-2], folder / names[-1]):
        for command in (
            ("convert", recipe, path, "--out", tmp_path / "out.safetensors"),
            ("predict", recipe, *demo.predict, "--model", path, *out),
            ("eval", recipe, "--data", demo.data, "--model", path),
            ("train", recipe, "--data", demo.data, "--init", path, *out),
            ("train", recipe, "--data", demo.data, "--config", path, *out),
            ("export", path, *out),
            ("info", path),
            ("serve", path),
        ):
            result = cli(*command)
            assert result.code in (1, 2) and str(folder) in result.err, (command, result.err)
    assert [path.name for path in tmp_path.iterdir()] == ["download"]
