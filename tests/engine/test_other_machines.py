"""GPUs and Windows, as far as they can be played on a Linux CPU."""

import math
from pathlib import Path

import pytest
import torch
from torch import nn

import calotype
from calotype import atomic
from calotype.engine.runtime.device import Runtime
from calotype.engine.runtime.memory import TensorCounter
from calotype.engine.training import api, fitting_memory
from calotype.engine.training.request import Request
from calotype.errors import CalotypeError
from tests.engine import toys
from tests.runs import assert_same_run


class Wide(toys.Staged):
    """Each sample keeps a megabyte or so for the backward pass."""

    def step(self, batch, context):
        enlarged = nn.functional.interpolate(batch.source, 128)
        return {"generator": {"l2": self.model(enlarged).square().mean()}}


def train(recipe, out, **settings):
    return calotype.train(recipe, out.parent, out, settings=settings, device="cpu", precision="fp32")


def settings_of(run):
    return calotype.load(run, recipe=Wide).settings


def test_the_counter_follows_tensors_and_not_their_views():
    with TensorCounter() as counter:
        first = torch.zeros(1000)
        second = first[10:].add_(1).double()
        del first
    assert (counter.usage.peak, counter.usage.left) == (4000 + second.nbytes, second.nbytes)


def test_a_batch_is_split_to_fit_and_the_split_is_stored(tmp_path, monkeypatch, caplog):
    whole = train(Wide, tmp_path / "whole", steps=4)
    room = 6 * 2**20
    monkeypatch.setattr(fitting_memory, "room_on", lambda device: room)
    with caplog.at_level("INFO"):
        split = train(Wide, tmp_path / "split", steps=2, validate_every=None, preview_every=None)
    parts = settings_of(split).accumulate
    assert 1 < parts < 8 and f"accumulate={parts}" in caplog.text

    monkeypatch.setattr(fitting_memory, "room_on", lambda device: 100 * room)
    with TensorCounter() as counter:
        train(Wide, split, steps=4)
    assert counter.usage.peak < room and settings_of(split).accumulate == parts
    by_hand = train(Wide, tmp_path / "by-hand", steps=4, accumulate=parts)
    assert_same_run(split, by_hand)
    assert_same_run(split, whole, 1e-4)


def test_a_dry_run_splits_one_processs_share(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting_memory, "room_on", lambda device: 6 * 2**20)
    monkeypatch.setattr(api, "find_recipe", lambda name: Wide)
    alone, shared = (
        api.dry_run(Request(recipe="wide", data=str(tmp_path), device="cpu", precision="fp32", processes=count))
        for count in (1, 2)
    )
    assert shared["accumulate"] == math.ceil(alone["accumulate"] / 2) < alone["accumulate"]
    assert shared["batch_size"] == alone["batch_size"]


def test_a_chosen_accumulate_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(fitting_memory, "room_on", lambda device: 1)
    assert settings_of(train(Wide, tmp_path / "run", steps=1, accumulate=1)).accumulate == 1


@pytest.mark.parametrize("swaps", [False, True])
def test_a_sample_that_cannot_fit_is_refused_before_anything_is_written(tmp_path, monkeypatch, swaps):
    def overflow(*_):
        raise torch.OutOfMemoryError("CUDA out of memory.")

    monkeypatch.setattr(fitting_memory, "room_on", lambda device: 2**16 if swaps else 2**30)
    if not swaps:
        monkeypatch.setattr(Wide, "step", overflow)
    with pytest.raises(CalotypeError, match=r"one sample does not fit.*--size"):
        train(Wide, tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_recipe_that_needs_a_larger_batch_trains_unsplit(tmp_path, monkeypatch, caplog):
    class InFours(toys.Staged):
        def step(self, batch, context):
            batch.source.unflatten(0, (-1, 4))
            return super().step(batch, context)

    monkeypatch.setattr(fitting_memory, "room_on", lambda device: 2**30)
    assert (train(InFours, tmp_path / "run", steps=1, validate_every=None) / "model.safetensors").exists()
    assert "The batch is not split" in caplog.text


def test_compiling_changes_no_name_and_no_result(tmp_path, monkeypatch):
    graphs, real_compile = [], torch.compile

    def backend(graph, _):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch, "compile", lambda function: real_compile(function, backend=backend))
    limit = torch._dynamo.config.recompile_limit
    compiled = train(toys.Staged, tmp_path / "compiled", steps=2, compile=True)
    assert graphs and torch._dynamo.config.recompile_limit == limit
    assert_same_run(compiled, train(toys.Staged, tmp_path / "plain", steps=2), 1e-5)


@pytest.fixture
def two_gpus(monkeypatch):
    def of(capability):
        answers = {"is_available": True, "device_count": 2, "get_device_capability": capability}
        answers |= {"get_device_name": "GTX", "get_arch_list": ["sm_75", "sm_80", "sm_86", "sm_90a", "compute_120"]}
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)

    return of


@pytest.mark.parametrize(("capability", "precision"), [((7, 5), "fp16"), ((8, 9), "bf16"), ((13, 0), "bf16")])
def test_a_gpu_with_kernels_is_chosen(two_gpus, capability, precision):
    two_gpus(capability)
    assert Runtime.choose() == Runtime(torch.device("cuda"), precision)


@pytest.mark.parametrize("capability", [(6, 1), (7, 0)])
def test_a_gpu_without_kernels_is_passed_over(two_gpus, capability, caplog):
    two_gpus(capability)
    assert Runtime.choose().device.type == "cpu" and "no kernels for the GTX" in caplog.text
    with pytest.raises(CalotypeError, match="Install a build"):
        Runtime.choose("cuda")


def test_windows_uses_one_of_several_gpus(two_gpus, monkeypatch):
    two_gpus((8, 6))
    assert api._process_count(Request("deblur")) == 2
    monkeypatch.setattr(api, "CAN_LAUNCH", False)
    assert api._process_count(Request("deblur")) == 1
    with pytest.raises(CalotypeError, match="several processes on Windows"):
        api._process_count(Request("deblur", processes=2))


def test_float32_is_not_tf32_and_deterministic_attention_is_unfused():
    def flags():
        return torch.backends.cudnn.allow_tf32, torch.backends.cuda.mem_efficient_sdp_enabled()

    with Runtime(torch.device("cuda")).gpu_kernels(deterministic=True):
        assert flags() == (False, False)
    assert flags() == (True, True)


def test_a_hosts_own_choice_of_precision_comes_back(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", True)
    torch.backends.cudnn.conv.fp32_precision = "ieee"
    with Runtime(torch.device("cuda")).true_float32():
        assert not torch.backends.cudnn.allow_tf32
    assert (torch.backends.cudnn.conv.fp32_precision, torch.backends.cudnn.rnn.fp32_precision) == ("ieee", "tf32")


def test_training_outlives_a_reader_on_windows(tmp_path, monkeypatch, caplog):
    real_replace, held = Path.replace, {"model.safetensors", "best.safetensors", "report.html"}

    def replace(path, target):
        if target.parent.name == "read" and target.name in held:
            raise PermissionError(13, "Access is denied")
        return real_replace(path, target)

    monkeypatch.setattr(atomic, "_READERS_BLOCK", True)
    monkeypatch.setattr(atomic, "_PAUSES", (0,))
    monkeypatch.setattr(Path, "replace", replace)
    run = tmp_path / "read"
    with pytest.raises(CalotypeError, match="latest model is also in"):
        train(toys.Staged, run, steps=4, save_every=2)
    assert "training goes on" in caplog.text and (run / "checkpoints/step-4").is_dir()
    held.clear()
    unread = train(toys.Staged, tmp_path / "unread", steps=6, save_every=2)
    assert_same_run(train(toys.Staged, run, steps=6), unread)
