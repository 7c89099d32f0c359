"""The original release's outputs, losses and gradients, with its own weights."""

import json
import shutil

import numpy as np
import pytest
import torch

import calotype
from calotype.engine.runtime.device import Runtime
from calotype.engine.step.update import Updater
from calotype.errors import CalotypeError
from calotype.media.depth import read_depth, read_rgbd_h5
from calotype.media.images import read_rgb
from calotype.recipes.depth.data import Item, benchmark_view
from calotype.recipes.depth.networks.costdcnet import gate
from calotype.recipes.depth.networks.sparse import find_sites
from calotype.recipes.depth.scoring import metrics
from calotype.recipes.depth.training import Depth
from tests.shared import DATA, REFERENCE

pytestmark = [pytest.mark.shared, pytest.mark.usefixtures("fast_cpu_kernels")]

WEIGHTS = REFERENCE / "depth" / "weights"


@pytest.fixture(scope="module")
def cases():
    return dict(np.load(REFERENCE / "depth" / "cases.npz"))


@pytest.fixture(scope="module")
def model():
    return released(Runtime())


def released(runtime):
    model = Depth.convert(WEIGHTS, {}).model
    model.for_prediction(runtime)
    return model


def metres(millimetres):
    return torch.from_numpy(millimetres.astype(np.float32) / np.float32(1000))


def assert_near(found, expected):
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-4 * np.abs(expected).max())


def run(model, colour, depth):
    """Return the prediction, and every module's inputs and output by its name."""
    calls = {}
    hooks = [
        module.register_forward_hook(lambda _, inputs, output, name=name: calls.update({name: (inputs, output)}))
        for name, module in model.network.named_modules()
    ]
    dense = model.network(torch.from_numpy(colour), depth)
    for hook in hooks:
        hook.remove()
    return dense.numpy(), calls


def test_a_full_frame_and_its_metrics(model, cases):
    dense, calls = run(model, cases["full_rgb"], torch.from_numpy(cases["full_sparse"]))
    np.testing.assert_allclose(dense, cases["full_pred"], rtol=0, atol=1e-4)
    assert np.array_equal(gate(calls["point_encoder"][1])[:, 0], cases["full_gate"])
    assert list(metrics(dense, cases["full_truth"]).values()) == pytest.approx(cases["full_metrics"], rel=1e-4)


def test_the_benchmarks_preprocessing(cases):
    colour, truth = benchmark_view(*read_rgbd_h5(DATA / "depth/nyudepthv2/val/official/00001.h5"))
    assert np.array_equal(colour, cases["full_rgb"][0])
    assert np.array_equal(truth, cases["full_truth"][0])


@pytest.mark.parametrize("optimized", [False, True])
def test_mixed_density_and_ties(cases, optimized):
    dense, calls = run(released(Runtime(optimized=optimized)), cases["mixed_rgb"], metres(cases["mixed_mm"]))
    np.testing.assert_allclose(dense, cases["mixed_pred"], rtol=0, atol=1e-4)
    assert np.array_equal(gate(calls["point_encoder"][1])[:, 0], cases["mixed_gate"])
    assert_near(calls["image_encoder"][1], cases["mixed_feat2d"])
    assert_near(calls["unet"][1], cases["mixed_cost"])


def test_every_sparse_layer(model, cases):
    depth = metres(cases["mixed_mm"])
    sites, features = find_sites(depth, 16, 10 / 15)
    assert_near(features, cases["mixed_enc3d.input"])
    for stride, level in [(1, sites), (2, sites.halved()), (4, sites.halved().halved())]:
        assert np.array_equal(level.cells.numpy() * [1, 1, stride, stride], cases[f"mixed_sites_s{stride}"])

    _, calls = run(model, cases["mixed_rgb"], depth)
    encoder = model.network.point_encoder
    for theirs, ours in [
        ("conv1", "stem"),
        ("block2.0.conv1", "blocks.1.first"),
        ("block2.0.downsample.0", "blocks.1.shortcut"),
    ]:
        rows = encoder.get_submodule(ours).convolve(*calls[f"point_encoder.{ours}"][0])
        assert_near(rows[:, :16], cases[f"mixed_enc3d.{theirs}"])
    for block in range(3):
        assert_near(calls[f"point_encoder.blocks.{block}"][1][:, :16], cases[f"mixed_enc3d.block{block + 1}"])
    assert_near(calls["point_encoder"][1].movedim(1, 4)[level.cells.unbind(1)], cases["mixed_enc3d.conv2"])


def test_odd_sizes_and_a_sample_without_depth(model, cases):
    dense, _ = run(model, cases["odd_rgb"], metres(cases["odd_mm"]))
    np.testing.assert_allclose(dense, cases["odd_pred"][:, :50, :70], rtol=0, atol=1e-4)
    alone, _ = run(model, cases["odd_rgb"][1:], metres(cases["odd_mm"][1:]))
    np.testing.assert_allclose(alone, dense[1:], rtol=0, atol=1e-4)


def test_a_training_step_through_the_engine(cases):
    model = Depth.convert(WEIGHTS, {"batch_size": 2}).model
    network, updater, seen = model.network, Updater(Depth(model), Runtime()), {}
    parts = {"enc2d": network.image_encoder, "enc3d": network.point_encoder, "unet3d": network.unet}

    def note_gradients(*_):
        seen["kernel"] = network.point_encoder.stem.kernel.grad.clone()
        for name, part in parts.items():
            seen[name] = torch.cat([parameter.grad.flatten() for parameter in part.parameters()]).norm().item()

    updater.groups["generator"].optimizer.register_step_pre_hook(note_gradients)
    network.register_forward_hook(lambda _, inputs, output: seen.update(dense=output.detach()))
    batch = Item(torch.from_numpy(cases["train_rgb"]), metres(cases["train_mm"]), metres(cases["train_truth_mm"]))
    report = updater.update([batch], step=1)

    assert report.losses["generator"] == pytest.approx(cases["train_loss"], rel=1e-4)
    np.testing.assert_allclose(seen["dense"], cases["train_pred"], rtol=0, atol=1e-4)
    for name in parts:
        assert seen[name] == pytest.approx(cases[f"train_gradnorm_{name}"], rel=5e-3)
    assert_near(seen["kernel"], cases["train_grad_enc3d.conv1.kernel"])
    for name in ("running_mean", "running_var"):
        found = getattr(network.point_encoder.blocks[1].shortcut.norm, name)
        assert_near(found, cases[f"train_after_enc3d.block2.0.downsample.1.bn.{name}"])


def test_bfloat16_stays_within_millimetres(cases):
    colour, sparse = cases["full_rgb"][0, :32, :48], cases["full_sparse"][0, :32, :48]
    half, full = (released(Runtime(precision=name)).predict(colour, sparse, raw=True) for name in ("bf16", "fp32"))
    assert half.dtype == np.float32
    assert 0 < np.abs(half - full).mean() < 0.01


def test_range_fitting_rescues_a_close_scene(model):
    scene = DATA / "depth/extra/near_shelf"
    colour, sparse, truth = (min((scene / name).iterdir()) for name in ("rgb", "sparse", "depth"))
    dense = model.predict(read_rgb(colour), read_depth(sparse, 1000))
    assert metrics(dense, read_depth(truth, 1000))["rel"] < 0.03


def test_the_licence_follows_the_weights_into_fine_tuning(cli, tmp_path):
    converted = tmp_path / "released.safetensors"
    assert "AGPL" in cli("convert", "depth", WEIGHTS, "--out", converted).out
    arguments = ["--steps", 1, "--size", 32, "--batch-size", 2, "--workers", 0, "--no-validate"]
    arguments += ["--preset", "small", "--set", "preview_every=null", "--init", converted]
    result = cli("train", "depth", "--data", DATA / "depth/extra/near_shelf", "--out", tmp_path / "run", *arguments)
    assert result.code == 0, result.err
    assert "AGPL" in json.dumps(json.loads(cli("info", tmp_path / "run", "--json").out)["licence"])
    before, after = (calotype.load(path).network.unet.head.weight for path in (converted, tmp_path / "run"))
    assert 0 < (before - after).abs().max() < 1e-5  # A twentieth of the fine-tuning rate, in warm-up.


def test_missing_and_swapped_files_are_refused(tmp_path):
    shutil.copy(WEIGHTS / "enc2d.pth", tmp_path)
    with pytest.raises(CalotypeError, match=r"enc3d\.pth, unet3d\.pth"):
        Depth.convert(tmp_path, {})
    for name in ("enc3d.pth", "unet3d.pth"):
        shutil.copy(WEIGHTS / "unet3d.pth", tmp_path / name)
    with pytest.raises(CalotypeError, match=r"enc3d\.pth do not fit"):
        Depth.convert(tmp_path, {})
