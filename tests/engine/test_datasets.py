"""Other libraries' data sets as they are, and the ready folders."""

import json
import random

import numpy as np
import pytest
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, IterableDataset

import calotype
from calotype.engine.step.batches import collate
from tests.engine.toys import Item, Staged
from tests.runs import ON_CPU, assert_same_run, metrics

HERE = {"device": "cpu", "precision": "fp32"}
SIZE_8 = calotype.Settings(size=8)


class Jittered(Dataset):
    """Draws from all three global generators, as torchvision's transforms and other people's code do."""

    def __len__(self):
        return 20

    def __getitem__(self, index):
        assert type(index) is int
        source = torch.rand(3, 4, 4) * random.uniform(0.5, 1) + np.random.uniform(0, 0.1)
        return Item(source, source.flip(0), index)


class SelfSufficient(Staged):
    needs_data = False

    @classmethod
    def training_data(cls, root, settings):
        return calotype.Data(Jittered())

    @classmethod
    def test_data(cls, root, model):
        return Jittered()


class Stream(IterableDataset):
    def __len__(self):
        return 3

    def __iter__(self):
        return iter(range(3))


def write_levels(folder, levels, shape=(12, 20)):
    folder.mkdir(parents=True)
    for level in levels:
        calotype.write_image(folder / f"{level}.png", np.full(shape, level, np.uint8))


def test_a_dataset_that_draws_from_the_global_generators_resumes_exactly(tmp_path, caplog):
    def run(name, **settings):
        return calotype.train(Staged, Jittered(), tmp_path / name, settings=settings, **HERE)

    whole = run("whole")
    run("broken", steps=3)
    assert_same_run(run("broken", steps=8, workers=1), whole)
    assert json.loads((whole / "provenance.json").read_text())["data"] is None
    assert "call calotype.train again" in (whole / "log.txt").read_text()


def test_a_recipe_that_finds_its_own_data_needs_no_flag(cli, tmp_path):
    recipe, run = f"{__file__}:SelfSufficient", tmp_path / "run"
    assert "16 training and 4 validation" in cli("train", recipe, "--dry-run").err
    for steps in (2, 3):
        assert cli("train", recipe, "--out", run, "--steps", steps, *ON_CPU).code == 0
    assert len(metrics(run)) == 3
    assert json.loads(cli("eval", recipe, "--model", run, "--json").out)["count"] == 20


@pytest.mark.parametrize(("command", "split"), [("train", "training"), ("eval", "test")])
def test_any_other_recipe_asks_for_its_data(command, split, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = cli(command, "deblur")
    assert result.code == 2 and f"Name the {split} data with --data" in result.err
    assert not list(tmp_path.iterdir())


def test_a_hugging_face_data_set_trains_and_is_scored_as_it_is(tmp_path):
    import datasets

    images = [Image.new(mode, (4, 4), "white") for mode in ("RGB", "L", "RGBA") * 4]
    columns = {"source": images, "target": images, "index": range(12), "box": [[1, 2.5]] * 12, "note": ["a", None] * 6}
    dataset = datasets.Dataset.from_dict(columns)
    samples = calotype.Data(dataset).train
    batch = collate([samples.example(index) for index in range(2)])
    assert torch.equal(batch["source"], torch.ones(2, 3, 4, 4)) and batch.source is batch["source"]
    assert (batch.box.tolist(), batch.note) == ([[1, 2.5]] * 2, ["a", None])

    data = calotype.Data(dataset, dataset.select(range(3)))
    run = calotype.train(Staged, data, tmp_path, settings={"steps": 2, "workers": 1}, **HERE)
    assert metrics(run)[-1]["validation"]["count"] == 3
    assert calotype.evaluate(run, dataset, recipe=Staged, **HERE).baselines == {"copy": {"error": 0}}
    with pytest.raises(calotype.UsageError, match="holds train, test"):
        calotype.Data(datasets.DatasetDict(train=dataset, test=dataset))
    with pytest.raises(calotype.UsageError, match="without streaming"):
        calotype.Data(dataset.to_iterable_dataset())


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (DataLoader(Jittered()), "DataLoader's `dataset`"),
        (Stream(), "cannot be read by index"),
        ([], "training data set is empty"),
        ([np.zeros(n) for n in range(20)], "one has the shape"),
    ],
)
def test_what_makes_no_batches_is_refused(data, said, tmp_path):
    with pytest.raises(calotype.CalotypeError, match=said):
        calotype.train(Staged, data, tmp_path, **HERE)


def test_an_unreadable_item_is_named_and_passed_over(tmp_path):
    class Damaged(Jittered):
        def __getitem__(self, index):
            return Image.open(tmp_path / "gone.png") if index == 7 else super().__getitem__(index)

    run = calotype.train(Staged, Damaged(), tmp_path / "run", **HERE)
    assert "Item 7 of the Damaged cannot be read" in (run / "log.txt").read_text()


@pytest.mark.parametrize(("resize", "darkest_and_lightest"), [(True, (0, 1)), (False, (0, 0))])
def test_unlabelled_images_become_squares(resize, darkest_and_lightest, tmp_path, caplog):
    framed = np.pad(np.zeros((16, 48), np.uint8), ((8, 8), (0, 0)), constant_values=255)
    calotype.write_image(tmp_path / "deep/framed.png", framed)
    calotype.write_image(tmp_path / "small.jpg", np.zeros((3, 5, 3), np.uint8))
    (tmp_path / "broken.png").write_bytes(b"no picture")
    images = calotype.UnlabelledImages(tmp_path, SIZE_8, resize=resize)
    assert len(images) == 2 and "broken.png" in caplog.text
    assert images.identify(0) == {"name": str(tmp_path / "deep/framed.png")}
    assert (images.example(0).min(), images.example(0).max()) == darkest_and_lightest
    assert images.sample(1, np.random.default_rng(0)).shape == (3, 8, 8)


@pytest.mark.parametrize(("flip", "corners"), [(True, {0, 1}), (False, {0})])
def test_mirroring_can_be_turned_off(flip, corners, tmp_path):
    calotype.write_image(tmp_path / "halves.png", np.repeat([[0, 255]] * 8, 4, 1).astype(np.uint8))
    images = calotype.UnlabelledImages(tmp_path, SIZE_8, flip=flip)
    assert {images.sample(0, np.random.default_rng(n))[0, 0, 0] for n in range(10)} == corners


def test_unpaired_partners_vary_and_neither_side_leaks_into_validation(tmp_path):
    write_levels(tmp_path / "a", range(4))
    write_levels(tmp_path / "b", range(100, 108))
    drawn = []
    for part in calotype.UnpairedImages(tmp_path / "a", tmp_path / "b", SIZE_8).split_off(0.25):
        items = [part.sample(n % len(part), np.random.default_rng(n)) for n in range(100)]
        drawn.append({(round(255 * item.a.mean()), round(255 * item.b.mean())) for item in items})
    assert [len(pairs) for pairs in drawn] == [3 * 6, 1 * 2]
    assert not set(np.ravel(list(drawn[0]))) & set(np.ravel(list(drawn[1])))


def test_paired_images_match_by_name_and_an_empty_folder_is_named(tmp_path, caplog):
    write_levels(tmp_path / "in", (1, 2, 3))
    write_levels(tmp_path / "out", (2, 3))
    pairs = calotype.PairedImages(tmp_path / "in", tmp_path / "out", SIZE_8)
    assert len(pairs) == 2 and "1.png" in caplog.text
    np.testing.assert_allclose(pairs.sample(1, np.random.default_rng(0)), np.full((2, 3, 8, 8), 3 / 255))
    (empty := tmp_path / "empty").mkdir()
    for kind in (calotype.PairedImages, calotype.UnpairedImages):
        with pytest.raises(calotype.CalotypeError, match="empty"):
            kind(tmp_path / "in", empty, SIZE_8)
