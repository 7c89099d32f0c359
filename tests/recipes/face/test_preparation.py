import json

import numpy as np
import pytest
from PIL import Image, ImageFilter
from skimage.data import astronaut, coffee

from calotype.engine.config.resolve import resolve
from calotype.engine.storage.prepared_data import MANIFEST
from calotype.media.faces import landmarks
from calotype.media.faces.mesh import face_mesh
from calotype.media.images import read_rgb, write_image
from calotype.recipes.face.collection import TEST, TRAIN, Collection
from calotype.recipes.face.settings import PRESETS, SMALL_ON_FACES, FaceSettings
from calotype.recipes.face.training import Face
from tests.shared import DATA

pytestmark = pytest.mark.shared


def neutral(number=0):
    return read_rgb(sorted((DATA / "portraits/neutral").iterdir())[number])


def labels_of(collection):
    items = collection.split(TRAIN) + collection.split(TEST)
    return {path.name: dict(zip(collection.attributes, labels.tolist(), strict=True)) for path, labels in items}


def test_faces_are_aligned_labelled_and_counted(cli, tmp_path):
    photos, out = tmp_path / "photos", tmp_path / "out"
    write_image(photos / "=tilted.png", np.array(Image.fromarray(astronaut()).rotate(20, Image.Resampling.BICUBIC)))
    write_image(photos / "two.png", np.hstack([neutral(0), neutral(1)]))
    write_image(photos / "soft.png", np.array(Image.fromarray(neutral()).filter(ImageFilter.GaussianBlur(5))))
    write_image(photos / "cup.png", coffee())
    (photos / "torn.png").write_bytes((photos / "cup.png").read_bytes()[:500])
    result = cli("prepare", "face", photos, "--attribute", "smiling", "--size", 96, "--out", out)
    assert result.code == 1 and "torn.png" in result.err and "Smiling is model-labelled" in result.err
    manifest = json.loads((out / MANIFEST).read_text())
    assert manifest["left_out"] == {"photos without a face": 1, "blurred faces": 1}
    assert labels_of(Collection(out)) == {
        "=tilted#1.png": {"Smiling": True},
        "two#1.png": {"Smiling": False},
        "two#2.png": {"Smiling": False},
    }
    for path in (out / "images").iterdir():
        eyes = face_mesh().find(read_rgb(path))[landmarks.EYE_CORNERS, :2]
        assert eyes.ravel() == pytest.approx([24.5, 30, 71.5, 30], abs=2.5)


def test_labels_go_to_the_largest_face_and_keep_their_split(cli, tmp_path):
    small = np.array(Image.fromarray(neutral(1)).resize((160, 160)))
    write_image(tmp_path / "in/train/calm/a.png", np.hstack([np.vstack([small, 0 * small]), neutral()]))
    write_image(tmp_path / "in/test/glad/b.png", astronaut())
    result = cli("prepare", "face", tmp_path / "in", "--size", 64, "--keep-labels", "--out", tmp_path / "out")
    assert result.code == 0 and "smaller faces in labelled photos: 1" in result.err
    collection = Collection(tmp_path / "out")
    assert labels_of(collection) == {"a#1.png": {"calm": True, "glad": False}, "b#1.png": {"calm": False, "glad": True}}
    assert [item.path.name for item in collection.split(TEST)] == ["b#1.png"]


def test_an_album_is_not_taken_for_classes_nor_old_crops_for_photos(cli, tmp_path):
    write_image(tmp_path / "2019/a.png", neutral())
    write_image(tmp_path / "2020/b.png", neutral(1))
    (tmp_path / "captions.txt").write_text("A day out")
    for _ in range(2):
        assert cli("prepare", "face", tmp_path, "--out", tmp_path / "out", "--overwrite").code == 0
    collection = Collection(tmp_path / "out")
    assert labels_of(collection).keys() == {"a#1.png", "b#1.png"}
    assert collection.attributes == collection.model_labelled == ["Smiling", "Mouth_Open"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [(["--attribute", "Beard"], "takes Smiling and Mouth_Open"), (["--size", "1024"], "under half of --size: 1")],
)
def test_refusals_leave_nothing_behind(cli, tmp_path, flags, message):
    write_image(tmp_path / "a.png", astronaut())
    result = cli("prepare", "face", tmp_path / "a.png", "--out", tmp_path / "out", *flags)
    assert result.code and message in result.err and not (tmp_path / "out").exists()


def test_the_mesh_labels_what_the_table_lacks_in_the_order_asked_for(tmp_path, caplog):
    for name, pixels in {"a": neutral(), "b": astronaut()[:240, 105:345], "c": coffee()}.items():
        write_image(tmp_path / f"{name}.png", pixels)
    (tmp_path / "labels.csv").write_text("file,Hat\na.png,1\nb.png,0\nc.png,0")
    collection = Collection(tmp_path, ["smiling", "Hat"])
    assert collection.attributes == ["Smiling", "Hat"] and "model-labelled" in caplog.text
    assert labels_of(collection) == {"a.png": {"Smiling": False, "Hat": True}, "b.png": {"Smiling": True, "Hat": False}}
    assert [path.name for path, _ in collection.skipped] == ["c.png"]


def test_a_category_is_not_left_to_the_mesh(tmp_path):
    for name in "abc":
        write_image(tmp_path / f"{name}.png", coffee()[:16, :16])
    (tmp_path / "labels.csv").write_text("file,mouth\na.png,open\nb.png,shut\nc.png,open")
    collection = Collection(tmp_path, ["mouth_open", "mouth_shut"])
    assert not collection.model_labelled and labels_of(collection)["c.png"] == {"mouth_open": True, "mouth_shut": False}


def test_small_takes_the_guided_networks_for_faces_only(tmp_path, monkeypatch, caplog):
    for number in range(100):
        write_image(tmp_path / f"{number}.png", coffee()[number : number + 32, :32])
    monkeypatch.setattr("calotype.recipes.face.suiting._SURVEYED_IMAGES", 4)
    assert Face.suit_preset("small", tmp_path) == {}
    monkeypatch.setitem(SMALL_ON_FACES, "loss.backbone", str(tmp_path / "missing.safetensors"))
    assert Face.suit_preset("small", DATA / "face") == {} and "Using the compact networks" in caplog.text
    monkeypatch.setattr("calotype.recipes.face.suiting.load_backbone", lambda *_, **__: None)
    suited = resolve(FaceSettings, PRESETS["small"], Face.suit_preset("small", DATA / "face"))
    assert (suited.network.kind, suited.network.adjuster) == ("guided", "morph")
    assert Face.suit_preset("paper", DATA / "face") == {}
