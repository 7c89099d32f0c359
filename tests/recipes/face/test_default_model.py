"""The model that ships, and with it the guided generator and the morph adjuster."""

import json

import numpy as np
import onnxruntime
import pytest
from PIL import Image
from skimage.data import astronaut

import calotype
from calotype.errors import CalotypeError, UsageError
from calotype.media.faces import landmarks
from calotype.media.faces.boxes import resize
from calotype.media.faces.mesh import face_mesh
from calotype.media.images import read_rgb, write_image
from calotype.recipes.face.mesh_attributes import from_the_front, mouth_corners, read_from_mesh
from tests.shared import DATA

pytestmark = pytest.mark.shared

SMILE = {"Smiling": 1}


@pytest.fixture(scope="module")
def model():
    return calotype.load("face", device="cpu", precision="fp32")


@pytest.fixture(scope="module")
def portraits():
    """Three people, each neutral and smiling."""
    paths = sorted((DATA / "portraits/neutral").iterdir())[:3]
    return [(read_rgb(path), read_rgb(DATA / "portraits/smiling" / path.name)) for path in paths]


def shape_of(photo):
    return from_the_front(face_mesh().find(photo))


def changed(first, second):
    return np.abs(first.astype(int) - second)


def test_drawn_faces_smile_as_asked(model):
    for wanted in (0, 1):
        meshes = face_mesh().find_in_crops(list(model.draw({"Smiling": wanted}, count=12)))
        assert sum(read_from_mesh(mesh, ["Smiling"])[0] == wanted for mesh in meshes) >= 9


def test_a_smile_widens_and_lifts_the_mouth_and_leaves_the_rest(model, portraits):
    real, ours = [], []
    for neutral, smiling in portraits:
        edited, before = model.predict(neutral, SMILE), mouth_corners(shape_of(neutral))
        real.append(np.subtract(mouth_corners(shape_of(smiling)), before))
        ours.append(np.subtract(mouth_corners(shape_of(edited)), before))
        eyes = int(face_mesh().find(neutral)[landmarks.IRISES, 1].min())
        assert changed(edited, neutral)[:eyes].mean() < 0.3
    assert (np.mean(ours, 0) > np.mean(real, 0) / 2).all()


def test_taking_a_smile_away_closes_the_lips(model):
    photos = astronaut(), model.predict(astronaut(), {"Smiling": 0})
    before, after = (landmarks.span(shape_of(photo), landmarks.LIPS_INNER)[1] for photo in photos)
    assert after < 0.03 < 0.08 < before


def test_asking_for_nothing_changes_nothing(model):
    assert changed(model.predict(astronaut(), {}), astronaut()).max() == 0


def test_a_large_photo_keeps_its_grain_and_a_grey_one_stays_grey(model, portraits):
    grey = resize(portraits[0][0], 960, 960).mean(2) + np.random.default_rng(0).normal(0, 6, (960, 960))
    photo = np.repeat(grey.clip(0, 255).astype(np.uint8)[..., None], 3, 2)
    edited = model.predict(photo, SMILE | {"Male": 1})
    assert (edited == edited[..., :1]).all()
    moved = changed(edited, photo)[:, 1:] > 3
    before, after = (changed(each[:, 1:], each[:, :-1])[moved].mean() for each in (photo, edited))
    assert moved.mean() > 0.02 and 0.8 < after / before < 1.1


def test_each_way_to_choose_faces(cli, portraits, tmp_path):
    photo = np.hstack([neutral for neutral, _ in portraits])
    write_image(tmp_path / "three.png", photo)

    def edited(*flags):
        arguments = "predict", "face", tmp_path / "three.png", "--attribute", "Smiling=1", "--overwrite"
        assert cli(*arguments, "--out", tmp_path / "out.png", *flags).code == 0
        return [bool(part.any()) for part in np.hsplit(changed(read_rgb(tmp_path / "out.png"), photo), 3)]

    assert edited("--face", "all") == [True, True, True]
    assert edited("--face", "3") == [False, False, True]
    assert edited("--box", "360,40,240") == [False, True, False]
    assert b"trainedAlgorithmicMedia" in (tmp_path / "out.png").read_bytes()


def test_a_photo_on_its_side_gets_the_same_edit(model, portraits):
    neutral = portraits[0][0]
    upright, turned = model.predict(neutral, SMILE), np.rot90(model.predict(np.rot90(neutral), SMILE), -1)
    assert changed(turned, upright).mean() < changed(neutral, upright).mean() / 2


def test_fine_tuning_takes_its_preset_and_keeps_the_editor(model, tiny_runs, tmp_path):
    settings = {"steps": 1, "batch_size": 2, "workers": 0, "validate_every": None, "preview_every": None}
    settings |= {"data.attributes": model.attributes, "loss.backbone": None, "loss.perceptual": 0}
    run = calotype.train("face", tiny_runs.faces(), tmp_path / "run", init="face", settings=settings, device="cpu")
    tuned = calotype.load(run)
    assert tuned.facts["_morphs"] == model.facts["_morphs"] and tuned.facts["model_labelled"] == ["Smiling"]
    assert json.loads((run / "provenance.json").read_text())["preset"] == "portrait"


def test_a_place_without_a_face_is_refused(model):
    with pytest.raises(CalotypeError, match="finds no face at 0,380,120"):
        model.predict(astronaut(), SMILE, box=(0, 380, 120))
    with pytest.raises(CalotypeError, match="does not fit a picture"):
        model.predict(astronaut(), SMILE, box=(600, 0, 100))
    with pytest.raises(UsageError, match="only one of them"):
        model.predict(astronaut(), SMILE, box=(0, 0, 100), face=1)


@pytest.mark.slow
def test_the_exported_editor_gives_the_same_edit(cli, model, portraits, tmp_path):
    assert cli("export", "face", "--out", tmp_path / "face.onnx").code == 0
    photo = np.array(Image.fromarray(portraits[0][0]).crop((30, 0, 290, 320)))
    inputs = {
        "image": photo.transpose(2, 0, 1)[None] / 255,
        "attributes": [[np.nan, np.nan, 1]],
        "points": face_mesh().find(photo)[None, :468],
    }
    session = onnxruntime.InferenceSession(tmp_path / "face-editor.onnx")
    (edited,) = session.run(None, {name: np.array(value, np.float32) for name, value in inputs.items()})
    ours = model.predict(photo, SMILE)
    assert changed(ours, 255 * edited[0].transpose(1, 2, 0)).mean() < changed(ours, photo).mean() / 4
