"""Damage, full disks, NaN and lack of memory: nothing is lost, and the cause is named."""

import resource

import pytest

from tests.engine import toys
from tests.runs import CALOTYPE, ON_CPU, assert_same_run, finish, metrics, saved_steps, started, tensors, toy


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-5] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "flipped": flip_a_bit,
    "cut": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "missing": lambda path: path.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(
    "file", ["manifest.json", "weights.safetensors", "optimizers.safetensors", "model.safetensors"]
)
def test_a_damaged_checkpoint_falls_back_to_the_one_before(train, file, damage):
    DAMAGE[damage](train("run", "--steps", 6, "--save-every", 3).folder / "checkpoints/step-6" / file)
    result = train("run", "--steps", 8)
    assert "step-6 is damaged" in result.err and "Resuming from step 3" in result.err
    assert_same_run(result.folder, train("whole").folder)
    assert list(result.folder.glob("set-aside/*/checkpoints/step-6"))


def test_new_weights_are_never_paired_with_an_old_optimiser(train):
    checkpoints = train("run", "--save-every", 4).folder / "checkpoints"
    (checkpoints / "step-8/optimizers.safetensors").write_bytes(
        (checkpoints / "step-4/optimizers.safetensors").read_bytes()
    )
    assert "Resuming from step 4" in train("run").err


def test_a_run_with_no_sound_checkpoint_does_not_start_over(train):
    flip_a_bit(train("run").folder / "checkpoints/step-8/weights.safetensors")
    result = train("run", code=1)
    assert "no sound checkpoint" in result.err and len(metrics(result.folder)) == 8


def test_a_full_disk_leaves_the_last_good_checkpoint(train, tmp_path):
    run = train("run", "--steps", 4, network__width=512, keep_last=1).folder
    before = tensors(run)
    command = *CALOTYPE, "train", toy("Dropping"), "--out", run, "--steps", 8, *ON_CPU
    with started(*command, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000,) * 2)) as process:
        said = finish(process, 1)
    assert "Cannot write" in said and "disk has room" in said and "Traceback" not in said
    assert [path.name for path in (run / "checkpoints").iterdir()] == ["step-4"]
    assert all(tensor.equal(before[name]) for name, tensor in tensors(run).items())
    assert_same_run(train("run").folder, train("whole", network__width=512).folder)


def test_scattered_nan_steps_are_skipped_and_reported(train):
    result = train("run", faults__nan_steps=[2, 3, 5, 6], max_skipped_steps=3)
    assert result.err.count("not finite, and was skipped") == 4
    assert [line["step"] for line in metrics(result.folder) if "skipped" in line] == [2, 3, 5, 6]
    assert all(tensor.isfinite().all() for tensor in tensors(result.folder).values())


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
def test_nan_steps_in_a_row_stop_the_run(train, precision):
    result = train("run", "--save-every", 2, "--precision", precision, faults__nan_steps=[3, 4, 5, 6, 7], code=1)
    assert "5 steps in a row were not finite" in result.err
    assert all(tensor.isfinite().all() for tensor in tensors(result.folder).values())


def test_weights_that_overflow_are_never_saved(train):
    result = train(
        "run", "--steps", 1, "--no-validate", generator__optimizer="adamw", generator__weight_decay=1e45, code=1
    )
    assert "not finite" in result.err and not saved_steps(result.folder)


def test_running_out_of_memory_names_the_settings(train):
    said = train("run", faults__huge_step=2, code=1).err
    assert "Out of memory" in said and "--batch-size" in said and "accumulate" in said


def test_a_failing_validation_does_not_cost_the_steps_before_it(tmp_path, monkeypatch):
    monkeypatch.setattr(toys.ToyScorer, "measure", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        toys.calotype.train(toys.Staged, tmp_path, tmp_path / "run")
    assert saved_steps(tmp_path / "run") == [4]
    monkeypatch.undo()
    run = toys.calotype.train(toys.Staged, tmp_path, tmp_path / "run")
    assert [line["step"] for line in metrics(run) if "validation" in line] == [4, 8]


def test_a_group_that_often_rests_cannot_hide_its_nans(train):
    assert "for generator" in train("run", "--steps", 20, recipe="Resting", code=1).err


def test_metrics_that_were_cut_in_mid_line_do_not_stop_a_resume(train):
    file = train("run", "--steps", 4).folder / "metrics.jsonl"
    file.write_bytes(file.read_bytes()[:-40])
    assert [line["step"] for line in metrics(train("run", "--steps", 6).folder)] == [1, 2, 3, 5, 6]


def test_a_users_files_are_never_replaced_by_a_run(train, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/config.yaml").write_text("my own")
    assert "would replace its config.yaml" in train("mine", code=1).err
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ["my own"]
    assert "is a file" in train("mine/config.yaml", code=2).err
