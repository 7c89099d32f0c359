import json

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import calotype
from calotype.engine.runtime.device import Runtime
from calotype.errors import CalotypeError
from calotype.media.faces.boxes import crop
from calotype.media.faces.detection import find_face
from calotype.media.images import Picture, read_picture, read_rgb, write_image, write_picture
from calotype.media.synthetic_mark import SYNTHETIC_SOURCE_TYPE
from calotype.recipes.face.framing import CELEBA_FRAMING, measure_framing

PHOTO = np.random.default_rng(0).integers(40, 200, (16, 16, 3), np.uint8)


@pytest.fixture(scope="module")
def run(swatches, tmp_path_factory):
    out = tmp_path_factory.mktemp("face") / "run"
    settings = {"network.adjuster": "residual", "workers": 0}
    calotype.train("face", data=swatches, out=out, preset="tiny", settings=settings, device="cpu", precision="fp32")
    return out


@pytest.fixture
def predict(cli, run):
    return lambda *arguments: cli("predict", "face", *arguments, "--model", run, "--precision", "fp32")


def test_drawn_faces_follow_the_seed_and_are_labelled_synthetic(predict, tmp_path):
    assert predict("--seed", 3, "--count", 3, "--attribute", "red=1", "--out", tmp_path / "many").code == 0
    assert predict("--seed", 3, "--attribute", "Red=1", "--out", tmp_path / "one.png").code == 0
    faces = [read_rgb(path).astype(int) for path in sorted((tmp_path / "many").iterdir())]
    assert len(faces) == 3 and abs(faces[0] - faces[1]).max() > 1
    assert abs(faces[0] - read_rgb(tmp_path / "one.png")).max() <= 1
    assert SYNTHETIC_SOURCE_TYPE.encode() in (tmp_path / "one.png").read_bytes()
    assert "--overwrite" in predict("--out", tmp_path / "one.png").err


def test_a_table_gives_the_labels_of_a_sample(predict, tmp_path):
    (tmp_path / "labels.csv").write_text("file,Dark Hair,Red\na.png,1,0\nb.png,0,1\n")
    assert predict("--seed", 0, "--labels", tmp_path / "labels.csv", "--out", tmp_path / "table").code == 0
    named = ["--attribute", "Red=1", "--attribute", "dark_hair=0"]
    assert predict("--seed", 0, "--count", 2, *named, "--out", tmp_path / "named").code == 0
    same = [
        np.array_equal(read_rgb(path), read_rgb(tmp_path / "named" / path.name))
        for path in sorted((tmp_path / "table").iterdir())
    ]
    assert same == [False, True]


def test_a_sweep_runs_from_no_to_yes_on_one_face(make_model):
    model = make_model()
    (strip,) = model.draw({"Dark Hair": 1}, seed=2, sweep="Red")
    assert strip.shape == (16, 8 * 16, 3)
    for end, red in ((strip[:, :16], 0), (strip[:, -16:], 1)):
        assert abs(end.astype(int) - model.predict(None, {"Dark Hair": 1, "Red": red}, seed=2)).max() <= 1
    assert abs(model.sweep(PHOTO, "Red")[:, -16:].astype(int) - model.predict(PHOTO, {"Red": 1})).max() <= 1


def test_attributes_that_are_not_named_come_from_the_reading(make_model):
    model = make_model({"network.adjuster": "published"})
    reading = (model.scores(PHOTO)["attributes"]["Dark Hair"] - 0.02) / 0.96
    edited = model.predict(PHOTO, {"Red": 1}).astype(int)
    assert abs(edited - model.predict(PHOTO, {"Red": 1, "Dark Hair": reading})).max() <= 1
    assert abs(edited - model.predict(PHOTO, {"Red": 1, "Dark Hair": 1 - round(reading)})).max() > 1


def test_the_residual_adjuster_changes_nothing_unasked(make_model):
    model = make_model()
    np.testing.assert_array_equal(model.predict(PHOTO), PHOTO)
    edited = model.predict(Image.fromarray(PHOTO), {"Red": 1})
    assert isinstance(edited, Image.Image) and not np.array_equal(edited, PHOTO)


@pytest.mark.parametrize("adjuster", ["published", "residual"])
def test_only_the_face_of_a_larger_photo_changes(make_model, adjuster):
    photo = data.astronaut()
    left, top, side = find_face(photo).grown(1.2)
    changed = (make_model({"network.adjuster": adjuster, "edit_strength": 5}).predict(photo, {"Red": 1}) != photo).any(
        2
    )
    assert changed[top : top + side, left : left + side].sum() == changed.sum() > side**2 / 4


def test_a_photo_without_a_face_needs_no_crop(predict, tmp_path):
    write_image(tmp_path / "wall.png", np.full((50, 70, 3), 128, np.uint8))
    arguments = (tmp_path / "wall.png", "--attribute", "Red=1", "--out", tmp_path / "out.png")
    refused = predict(*arguments)
    assert refused.code == 1 and "--no-crop" in refused.err
    assert predict(*arguments, "--no-crop").code == 0
    assert read_rgb(tmp_path / "out.png").shape == (50, 70, 3)


def test_an_edit_keeps_alpha_and_16_bits(predict, run, tmp_path):
    alpha = np.full((16, 16), 65535, np.uint16)
    alpha[:4] = 1000
    write_picture(tmp_path / "in.png", Picture(PHOTO.astype(np.uint16) * 257 + 5, alpha))
    assert predict(tmp_path / "in.png", "--attribute", "Red=1", "--out", tmp_path / "out.png").code == 0
    result = read_picture(tmp_path / "out.png")
    edited = calotype.load(run, precision="fp32").predict(tmp_path / "in.png", {"Red": 1})
    np.testing.assert_array_equal(result.alpha, alpha)
    np.testing.assert_array_equal(result.pixels[4:], edited[4:].astype(np.uint16) * 257 + 5)


def test_scores_of_a_photo(predict, run, tmp_path):
    write_image(tmp_path / "in.png", PHOTO)
    assert predict(tmp_path / "in.png", "--scores", "--out", tmp_path / "in.json").code == 0
    assert json.loads((tmp_path / "in.json").read_text()) == calotype.load(run, precision="fp32").scores(PHOTO)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--attribute Rde=1", "Did you mean Red?"),
        ("--attribute Red=2", "from 0 to 1"),
        ("--attribute Red=nan", "from 0 to 1"),
        ("--attribute Red", "NAME=0..1"),
        ("--attribute Red=1 --attribute red=0", "twice"),
        ("--attribute Red=1 --attribute Red=0", "twice"),
        ("--attribute Red=1 --sweep Red", "both swept and set"),
        ("--count 0", "--count should be"),
        ("--count 2", "Give --out a folder"),
        ("--seed -1", "seed should be"),
        ("--scores", "needs a PHOTO"),
        ("a.png --count 2", "does not go with a PHOTO"),
        ("a.png --scores", "writes JSON"),
    ],
)
def test_wrong_calls(predict, tmp_path, arguments, message):
    result = predict(*arguments.split(), "--out", tmp_path / "out.png")
    assert result.code == 2 and message in result.err and not (tmp_path / "out.png").exists()


def test_a_model_without_an_adjuster_refuses_to_edit(make_model):
    with pytest.raises(CalotypeError, match="no adjuster"):
        make_model({"network.adjuster": "none"}).predict(PHOTO, {"Red": 1})


@pytest.mark.parametrize("network", [{"adjuster": "published"}, {"kind": "compact"}])
def test_bfloat16_keeps_images_and_logits_in_float32(make_model, network):
    results = []
    for precision in ("fp32", "bf16"):
        model = make_model({"network": network}, Runtime(precision=precision))
        with model.inference():
            drawn = model.generate(torch.ones(2, 5), torch.eye(2))
            output = model.discriminator(drawn)
            results.append([drawn, output.attributes, model.adjust(drawn, 1 - torch.eye(2), output)])
    torch.testing.assert_close(*results, atol=0.1, rtol=0.05)


def test_framing_is_measured_on_the_training_images():
    photo = data.astronaut()
    framing = measure_framing([crop(photo, find_face(photo).grown(2, lift=0.2), 64)] * 3)
    assert framing == pytest.approx([2, 0.2], rel=0.15)
    assert measure_framing([np.zeros((16, 16, 3), np.uint8)] * 3) == list(CELEBA_FRAMING)


def test_strength_scales_the_change(make_model):
    model, images, changes = make_model(), torch.zeros(1, 3, 16, 16), []
    for strength in (1, 2):
        model.set_strength(strength)
        changes.append(model.adjust(images, torch.ones(1, 2), model.discriminator(images)))
    torch.testing.assert_close(2 * changes[0], changes[1])


def test_a_square_photo_without_a_face_is_taken_whole(make_model):
    model, wall = make_model(), np.full((40, 40, 3), 128, np.uint8)
    np.testing.assert_array_equal(model.predict(wall, {"Red": 1}), model.predict(wall, {"Red": 1}, crop=False))


def test_compact_networks_export_and_bring_their_settings_to_init(cli, swatches, tmp_path):
    common = ("train", "face", "--data", swatches, "--steps", 1, "--workers", 0, "--no-validate", "--device", "cpu")
    first = cli(*common, "--preset", "demo", "--out", tmp_path / "a")
    assert first.code == 0 and "turns.adjuster_delay" in first.err
    assert cli("export", tmp_path / "a", "--out", tmp_path / "a.onnx").code == 0
    assert cli(*common, "--preset", "tiny", "--init", tmp_path / "a", "--out", tmp_path / "b").code == 0
    before, after = (calotype.load(tmp_path / name).settings for name in "ab")
    assert (after.loss, after.generator, after.data) == (before.loss, before.generator, before.data)
