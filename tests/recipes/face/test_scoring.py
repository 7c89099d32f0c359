import json
import shutil

import numpy as np
import pytest
import scipy.linalg
import timm
import torch
from safetensors.torch import save_file
from torchmetrics.image.kid import poly_mmd

from calotype.engine.runtime.device import Runtime
from calotype.engine.step.evaluation import score, score_test_split
from calotype.errors import CalotypeError
from calotype.media.images import write_image
from calotype.nn.backbones import load_backbone
from calotype.nn.distances import frechet_distance, kernel_distance
from calotype.recipes.face.features import Extractor, Probe
from calotype.recipes.face.scoring import FaceScorer
from calotype.recipes.face.training import Face


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    path = tmp_path_factory.mktemp("backbone") / "test_resnet.safetensors"
    torch.manual_seed(0)
    save_file(timm.create_model("test_resnet", zero_init_last=False).state_dict(), path)
    return str(path)


def swatch(values):
    """The mean image of the swatches that have these attributes, in -1..1."""
    colour = torch.stack([200 * values[:, 0], 200 * (1 - values[:, 1]), torch.full((len(values),), 100)], 1)
    return ((colour + 14.5) / 127.5 - 1)[:, :, None, None].expand(-1, -1, 16, 16)


def test_distances_agree_with_other_libraries():
    random = torch.Generator().manual_seed(0)
    first, second = (torch.randn(50, 6, generator=random, dtype=torch.float64) * n + n for n in (1, 2))
    root = scipy.linalg.sqrtm((first.T.cov() @ second.T.cov()).numpy()).real
    expected = (first.mean(0) - second.mean(0)).square().sum() + (first.T.cov() + second.T.cov()).trace()
    assert frechet_distance(first, second) == pytest.approx(expected.item() - 2 * np.trace(root))
    assert kernel_distance(first, second) == pytest.approx(poly_mmd(first, second).item())
    assert frechet_distance(first[:3], first[:3] + 1) == pytest.approx(6)


def test_a_model_that_obeys_one_attribute_and_ignores_the_other(make_model, swatches):
    model = make_model()
    model.generate = lambda noise, values: swatch(values * torch.tensor([1, 0]))

    def adjust(images, targets, output):
        edited = images.clone()
        if not targets[:, 0].isnan().any():
            edited[:, 0] = swatch(targets)[:, 0]
        return edited

    model.adjust = adjust
    result = score_test_split(Face, model, swatches)
    expected = {"accuracy_red": 1, "accuracy_dark_hair": 0.5, "accuracy": 0.75, "flip_rate_red": 1}
    expected |= {"flip_rate_dark_hair": 0, "flip_distance_red": 200 / 127.5 / 3, "flip_distance_dark_hair": 0}
    expected |= {"keep_distance": 7.5 / 127.5 / 3}
    assert {name: result.scores[name] for name in expected} == pytest.approx(expected, abs=2e-3)
    assert (result.count, result.baselines["real"]["accuracy"], result.details["probe"]) == (8, 1, "pixels")


def test_real_features_are_cached_until_an_image_changes(make_model, swatches, backbone, tmp_path, monkeypatch):
    root, extractor = shutil.copytree(swatches, tmp_path / "data"), Extractor(backbone, 32, Runtime())
    first, _ = extractor.of_split(Face.test_data(root, make_model()))
    assert len(list((tmp_path / "cache" / "features").glob("*.safetensors"))) == 1
    with monkeypatch.context() as patch:
        patch.setattr(extractor.network, "forward", None)
        torch.testing.assert_close(extractor.of_split(Face.test_data(root, make_model()))[0], first)
    write_image(root / "images" / "39.png", np.zeros((16, 16, 3), np.uint8))
    second, _ = extractor.of_split(Face.test_data(root, make_model()))
    assert (second.pooled != first.pooled).any(1).tolist() == [False] * 7 + [True]


def test_a_missing_backbone_stops_eval_but_not_training(make_model, swatches):
    model = make_model({"evaluation.backbone": "resnet18.safetensors"})
    samples = Face.test_data(swatches, model)
    scores = score(FaceScorer(model, samples, in_training=True)).scores
    assert "fid" not in scores and "keep_distance" in scores
    with pytest.raises(CalotypeError, match=r"no backbone file.*evaluation\.backbone="):
        FaceScorer(model, samples, in_training=False)


def test_eval_names_its_backbone(cli, swatches, backbone, tmp_path):
    common = ("--data", swatches, "--device", "cpu")
    assert cli("train", "face", *common, "--preset", "tiny", "--workers", 0, "--out", tmp_path / "run").code == 0
    chosen = ("--set", f"evaluation.backbone={backbone}", "--set", "evaluation.backbone_size=32")
    result = json.loads(cli("eval", "face", *common, "--model", tmp_path / "run", "--json", *chosen).out)
    assert (result["backbone"], result["count"]) == (backbone, 8)
    assert result["scores"]["fid"] > result["baselines"]["real"]["fid"]


def test_a_backbone_is_loaded_whole_or_refused(backbone, tmp_path):
    whole, stages = load_backbone(backbone), load_backbone(backbone, features_only=True)
    images = torch.rand(1, 3, 32, 32)
    torch.testing.assert_close(stages(images)[-1], whole.forward_features(images))
    assert not (whole.training or any(parameter.requires_grad for parameter in whole.parameters()))
    with pytest.raises(CalotypeError, match="do not fit"):
        load_backbone(str(shutil.copy(backbone, tmp_path / "resnet10t.safetensors")))
    with pytest.raises(CalotypeError, match="architectures"):
        load_backbone(str(shutil.copy(backbone, tmp_path / "weights.safetensors")))


def test_the_probe_is_a_ridge_regression_cut_between_the_class_means():
    random = np.random.default_rng(0)
    features = random.normal(size=(400, 5)) * [1, 2, 30, 4, 5] + 7
    features[:, 1] += 3 * features[:, 0]
    labels = features[:, 0] + random.normal(size=400) > 8
    standard = (features - features.mean(0)) / features.std(0)
    stacked, targets = np.vstack([standard, 1000**0.5 * np.eye(5)]), np.r_[2.0 * labels - 1, np.zeros(5)]
    outputs = standard @ np.linalg.lstsq(stacked, targets)[0]
    probe = Probe.fit(torch.from_numpy(features), torch.from_numpy(labels)[:, None], 1e-6)
    margins = (torch.from_numpy(features) @ probe.weights - probe.cut)[:, 0]
    np.testing.assert_allclose(margins, outputs - (outputs[labels].mean() + outputs[~labels].mean()) / 2, atol=1e-9)


def test_accuracy_is_balanced_and_flips_count_only_faces_read_rightly(make_model, swatches):
    model = make_model()
    scorer = FaceScorer(model, Face.test_data(swatches, model), in_training=False)
    # The probe sees red in the last three of these images, so by these labels it misreads the last.
    labels, drawn, edited = (
        torch.tensor(values).bool()[:, None].expand(-1, 2) for values in ([0, 1, 1, 0], [0, 1, 1, 1], [1, 1, 1, 1])
    )
    rows = {"position": torch.tensor([0, 1, 3, 5]), "labels": labels, "drawn": drawn, "edited": edited}
    rows["features"], rows["reading"] = torch.zeros(4, 768), drawn
    assert scorer.summarise(rows).scores["flip_rate_red"] == pytest.approx(1 / 3)
    three = {name: values[1:] for name, values in rows.items()}
    assert scorer.summarise(three).scores["accuracy_red"] == 0.5


def test_a_vision_transformer_scores_at_any_multiple_of_its_patch(tmp_path):
    torch.manual_seed(0)
    whole, path = (
        timm.create_model("vit_tiny_patch16_224", dynamic_img_size=True),
        tmp_path / "vit_tiny_patch16_224.pth",
    )
    torch.save(whole.state_dict(), path)
    extractor = Extractor(str(path), 32, Runtime())
    assert extractor(torch.rand(2, 3, 16, 16)).pooled.shape == (2, 192)
    assert extractor.network.model.pos_embed.equal(whole.pos_embed)
