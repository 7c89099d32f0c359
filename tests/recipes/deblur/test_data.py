import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import center_of_mass, convolve

from calotype.engine.config.resolve import resolve
from calotype.errors import CalotypeError
from calotype.recipes.deblur import augmentation, data
from calotype.recipes.deblur.demo import make_demo
from calotype.recipes.deblur.settings import PRESETS, DataSettings, DeblurSettings
from tests.shared import DATA


def settings(**changes):
    return resolve(DeblurSettings, {"size": 16, "data": changes})


@pytest.fixture
def write(tmp_path, noise):
    def write(*names, shape=(20, 24, 3)):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(noise(*shape)).save(tmp_path / name)

    return write


def names(samples, root):
    return [
        tuple(path.relative_to(root).as_posix() for path in (source.input, source.target) if path)
        for source in samples.sources
    ]


@pytest.mark.parametrize(
    ("blurred", "sharp", "ignored", "changes"),
    [
        ("{0}/scene/blur_gamma", "{0}/scene/sharp", "{0}/scene/blur", {}),
        ("{0}/scene/blur", "{0}/scene/sharp", "{0}/scene/blur_gamma", {"blurred_folder": "blur"}),
        ("{0}/{0}_blur/000", "{0}/{0}_sharp/000", "{0}/{0}_blur_comp/000", {}),
        ("{0}_blur/000", "{0}_sharp/000", "{0}_sharp_bicubic/X4/000", {}),
        ("{0}/Input", "{0}/GT", ".hidden/{0}/blur", {}),
        ("blur/{0}", "sharp/{0}", "__MACOSX/blur/{0}", {}),
        ("{0}/flou", "{0}/net", "{0}/blur", {"blurred_folder": "flou", "sharp_folder": "Net"}),
    ],
)
def test_layouts(tmp_path, write, blurred, sharp, ignored, changes):
    expected = {}
    for split in ("train", "val", "test"):
        expected[split] = [(f"{blurred.format(split)}/1.JPG", f"{sharp.format(split)}/1.png")]
        write(*expected[split][0], f"{ignored.format(split)}/1.png")
    found = data.training_data(tmp_path, settings(**changes))
    assert names(found.train, tmp_path) == expected["train"]
    assert names(found.validation, tmp_path) == expected["val"]
    assert names(data.test_data(tmp_path, settings(**changes)), tmp_path) == expected["test"]
    assert found.skipped == []


def test_reds_is_scored_on_validation_since_its_test_split_has_no_targets(tmp_path, write, caplog):
    write("val/val_blur/000/0.png", "val/val_sharp/000/0.png", "test/test_blur/000/0.png")
    assert names(data.test_data(tmp_path, settings()), tmp_path)[0][0] == "val/val_blur/000/0.png"
    assert "validation split is scored" in caplog.text


def test_training_and_test_splits_never_stand_in_for_each_other(tmp_path, write):
    write("a/train/blur/0.png", "a/train/sharp/0.png", "b/test/blur/0.png", "b/test/sharp/0.png")
    with pytest.raises(CalotypeError, match="nothing to score"):
        data.test_data(tmp_path / "a", settings())
    with pytest.raises(CalotypeError, match="nothing to train on"):
        data.training_data(tmp_path / "b", settings())


def test_every_bad_file_is_listed(tmp_path, write):
    write(*(f"train/{side}/{name}.png" for side in ("blur", "sharp") for name in ("good", "cut", "size")))
    write("train/blur/lonely.png", "train/loose.png", "outside.png", "train/other/blur/0.png")
    write("train/sharp/size.png", shape=(10, 12, 3))
    (tmp_path / "train/sharp/cut.png").write_bytes((tmp_path / "train/sharp/cut.png").read_bytes()[:200])
    found = data.training_data(tmp_path, settings())
    assert names(found.train, tmp_path) == [("train/blur/good.png", "train/sharp/good.png")]
    reasons = {path.stem: reason for path, reason in found.skipped}
    assert reasons.keys() == {"cut", "size", "lonely", "loose", "outside", "blur"}
    assert "24x20" in reasons["size"] and "12x10" in reasons["size"]


def test_an_empty_folder_is_named(tmp_path):
    with pytest.raises(CalotypeError, match=f"no images in {tmp_path}"):
        data.training_data(tmp_path, settings())


def test_a_named_folder_that_is_missing_is_not_replaced_by_simulation(tmp_path, write):
    write("blur/0.png", "sharp/0.png")
    with pytest.raises(CalotypeError, match="no folder blurr"):
        data.training_data(tmp_path, settings(blurred_folder="blurr"))


@pytest.mark.shared
def test_gopro_holds_out_a_whole_scene():
    root = DATA / "deblur/GOPRO_Large"
    found = data.training_data(root, settings())
    assert (len(found.train), len(found.validation), len(data.test_data(root, settings()))) == (24, 6, 12)
    assert not {item.scene for item in found.train.sources} & {item.scene for item in found.validation.sources}


def test_lone_photos_of_any_size_are_shaken(tmp_path, write):
    write("holiday/a.png", "b.png", shape=(60, 70, 3))
    write("c.png", shape=(1, 3))
    photos = data.test_data(tmp_path, settings())
    assert names(photos, tmp_path) == [("b.png",), ("c.png",), ("holiday/a.png",)]
    for index in range(3):
        assert [side.shape for side in photos.sample(index, np.random.default_rng(0))] == [(16, 16, 3)] * 2
    example = photos.example(0)
    assert np.array_equal(example.sharp, Image.open(tmp_path / "b.png"))
    assert np.array_equal(example.blurred, photos.example(0).blurred)
    assert example.blurred.std() < example.sharp.std() / 1.5


def test_augmentation_changes_both_images_alike_in_all_48_ways():
    patch = np.arange(12, dtype=np.float32).reshape(2, 2, 3) * 10 + 50
    arrangements = set()
    for seed in range(400):
        pair = augmentation.augment(np.stack([patch] * 2), DataSettings(noise=0), np.random.default_rng(seed))
        assert np.array_equal(*pair)
        arrangements.add(tuple(pair[0].argsort(None)))
    assert len(arrangements) == 48


def test_noise_goes_on_the_blurred_image_alone():
    grey = np.full((2, 16, 16, 3), 100, np.float32)
    pairs = np.stack([augmentation.augment(grey, DataSettings(), np.random.default_rng(n)) for n in range(500)])
    assert (pairs[:, 1] == 100).all()
    assert pairs[:, 0].std() == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize("longest", [2, 8, 31])
def test_shake_keeps_brightness_and_position(longest):
    for seed in range(20):
        kernel = augmentation.shake_kernel(longest, np.random.default_rng(seed))
        assert kernel.min() >= 0 and kernel.sum() == pytest.approx(1)
        assert center_of_mass(kernel) == pytest.approx([longest // 2] * 2, abs=0.1)


def test_convolution(noise):
    image, kernel = (
        noise(23, 31, 3).astype(np.float32),
        augmentation.shake_kernel(7, np.random.default_rng(0)),
    )
    expected = convolve(image, kernel[..., None])[3:-3, 3:-3]
    np.testing.assert_allclose(augmentation.convolve(image, kernel), expected, atol=1e-3)


def test_the_demo_tests_on_photos_that_it_never_trains_on(tmp_path):
    demo, preset = make_demo(tmp_path), resolve(DeblurSettings, PRESETS["demo"])
    found = data.training_data(demo.data, preset)
    seen = {source.target.name for source in found.train.sources + found.validation.sources}
    unseen = {source.target.name for source in data.test_data(demo.data, preset).sources}
    assert unseen == {"chelsea.png", "coffee.png"} and len(seen) == 9 and not seen & unseen
    assert "known blur" in demo.about
