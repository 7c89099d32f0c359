"""Resuming, going back, and starting from other weights."""

import json
import re

import pytest
import torch
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

import calotype
from calotype.engine.contract.registry import find_recipe
from calotype.engine.storage.load_model import open_model
from calotype.engine.storage.run_folder import RunFolder
from calotype.engine.training.demo import demo_data
from tests.runs import assert_same_run, latest_step, metrics, saved_steps, tensors, toy

ONE_STEP = ("--minutes", 1e-9)


def plotted_steps(run):
    events = (
        event for file in sorted((run / "tensorboard").iterdir()) for event in LegacyEventFileLoader(str(file)).Load()
    )
    return [event.step for event in events if any(value.tag == "train/critic" for value in event.summary.value)]


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"accumulate": 2, "generator__optimizer": "sgd", "critic__optimizer": "rmsprop"},
        {"validate_every": 1, "generator__lr": 1, "critic__schedule": "{kind: plateau, patience: 0}"},
        {"faults__nan_steps": [2, 3]},
    ],
)
def test_stopping_after_every_step_changes_nothing(train, settings):
    whole = train("whole", **settings).folder
    for step in range(1, 9):
        broken = train("broken", *ONE_STEP, "--workers", step % 3, **settings).folder
        assert latest_step(broken) == step
    assert_same_run(broken, whole)
    assert plotted_steps(broken) == list(range(1, 9))


def test_a_float16_run_resumes_with_its_loss_scale(train):
    train("run", *ONE_STEP, "--precision", "fp16")
    run = train("run", "--precision", "fp16").folder
    manifest = json.loads((run / "checkpoints/step-8/manifest.json").read_text())
    assert manifest["groups"]["critic"]["scale"] == {"value": 1024, "good_steps": 8}


def test_a_finished_run_is_left_as_it_is(train):
    before = (train("run").folder / "model.safetensors").read_bytes()
    assert (train("run").folder / "model.safetensors").read_bytes() == before


def test_more_steps_are_applied_and_said(train):
    train("longer", "--steps", 5, seed=3)
    result = train("longer", "--steps", 9)
    assert "steps: 5 -> 9" in result.err
    assert_same_run(result.folder, train("whole", "--steps", 9, seed=3).folder)
    assert [start["from_step"] for start in json.loads((result.folder / "provenance.json").read_text())["earlier"]] == [
        0
    ]


def test_a_rate_edited_in_the_runs_own_file_is_applied_and_said(train):
    config = train("run", *ONE_STEP).folder / "config.yaml"
    config.write_text(config.read_text().replace("lr: 0.01", "lr: 0.02"))
    result = train("run")
    assert "critic.lr: 0.01 -> 0.02" in result.err
    assert [line["rates"]["critic"] for line in metrics(result.folder)[:2]] == [0.01, 0.02]


@pytest.mark.parametrize(
    ("change", "shown"),
    [
        ("batch_size=4", "batch_size: 8 -> 4"),
        ("network.width=7", "network.width: 6 -> 7"),
        ("critic.optimizer=sgd", "critic.optimizer: adamw -> sgd"),
        ("steps=3", "already at step 8"),
    ],
)
def test_other_changes_are_refused_with_the_difference(train, change, shown):
    config = (train("run").folder / "config.yaml").read_text()
    result = train("run", "--set", change, code=2)
    assert shown in result.err and (result.folder / "config.yaml").read_text() == config


def test_another_recipe_cannot_take_over_a_run(train):
    train("run")
    assert "is a dropping run" in train("run", recipe="Staged", code=2).err


def test_going_back_sets_later_work_aside(train):
    whole = train("whole", "--save-every", 2).folder
    train("run", "--save-every", 2)
    assert "It has steps 4, 6, 8" in train("run", "--from-step", 3, code=2).err
    run = train("run", "--from-step", 4, *ONE_STEP).folder
    (aside,) = (run / "set-aside").iterdir()
    assert (saved_steps(run), saved_steps(aside), len(metrics(aside))) == ([4, 5], [6, 8], 8)
    assert open_model(run / "best.safetensors", toy("Dropping")).header.step == 4
    assert plotted_steps(aside) == list(range(1, 9))
    assert (aside / "best.safetensors").exists() and not list((run / "samples").iterdir())
    assert_same_run(train("run").folder, whole)
    assert plotted_steps(run) == list(range(1, 9))
    logged = re.findall(r" step (\d+)/", (run / "log.txt").read_text())
    assert len(logged) == len(set(logged))


def test_a_run_that_failed_before_any_checkpoint_keeps_its_settings_and_init(train):
    asked = "--init", train("first").folder, "--seed", 7
    train("run", *asked, faults__huge_step=3, code=1)
    assert_same_run(train("run", faults__huge_step=0).folder, train("whole", *asked).folder)


def test_another_data_folder_is_said(train, tmp_path):
    train("run", *ONE_STEP)
    assert f"data: {tmp_path} -> {tmp_path / 'run'}" in train("run", "--data", tmp_path / "run").err


def test_init_takes_the_weights_their_shape_and_their_origin(train):
    first = train("first", network__width=4).folder
    second = train("second", "--init", first, "--steps", 1, generator__lr=1e-12, critic__lr=1e-12).folder
    before, after = tensors(first), tensors(second)
    torch.testing.assert_close(after["weights:model.layers.2.weight"], before["model:layers.2.weight"])
    torch.testing.assert_close(after["weights:critic.3.weight"], before["weights:critic.3.weight"])
    assert after["optimizers:critic/optimizer/critic.3.weight/step"] == 1
    assert open_model(second, toy("Dropping")).header.origin == "fine-tuned from first (trained from scratch)"


def test_init_takes_optimisers_only_from_a_checkpoint(train):
    first = train("first").folder
    assert (
        "needs --init with a checkpoint"
        in train("x", "--init", first / "model.safetensors", init_optimizers=True, code=2).err
    )
    second = train("second", "--init", first / "checkpoints/step-8", "--steps", 1, init_optimizers=True).folder
    assert tensors(second)["optimizers:critic/optimizer/critic.3.weight/step"] == 9


def test_init_refuses_weights_of_another_shape(train):
    assert "do not fit" in train("second", "--init", train("first").folder, network__width=5, code=1).err


def test_the_parent_of_several_processes_checks_settings_without_reading_tensors(train, monkeypatch):
    train("run", *ONE_STEP)
    monkeypatch.setattr("calotype.engine.training.api.launch", lambda request, count: 0)
    monkeypatch.delattr("safetensors.torch.load")
    train("run", "--processes", 2)
    assert "cannot resume" in train("run", "--processes", 2, code=2, seed=1).err


def test_a_demos_data_is_made_once_and_moves_with_its_run(tmp_path):
    made = []

    class Demonstrated(find_recipe(toy("Staged"))):
        @classmethod
        def demo(cls, folder):
            made.append(folder)
            (folder / "a.png").touch()
            return calotype.Demo(folder, "Squares.", [str(folder / "a.png")], "out.png")

    demo_data(Demonstrated, RunFolder(tmp_path / "run"))
    moved = (tmp_path / "run").rename(tmp_path / "moved")
    expected = calotype.Demo(moved / "demo-data", "Squares.", [str(moved / "demo-data/a.png")], "out.png")
    assert demo_data(Demonstrated, RunFolder(moved)) == expected
    assert len(made) == 1


@pytest.mark.parametrize("content", ['{"recipe": "pancakes"}', "[1]"])
def test_a_demo_spares_another_file_called_demo_json(content, cli, tmp_path):
    (tmp_path / "demo.json").write_text(content)
    result = cli("demo", toy("Staged"), "--out", tmp_path)
    assert result.code == 1 and "demo.json is not calotype's" in result.err
    assert (tmp_path / "demo.json").read_text() == content
