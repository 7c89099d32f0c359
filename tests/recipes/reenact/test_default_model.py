"""The default model on real faces, measured with the face mesh."""

import json
import shutil
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

import calotype
from calotype.errors import CalotypeError
from calotype.media.faces import landmarks
from calotype.media.faces.mesh import Follower, face_mesh
from calotype.media.images import read_rgb, write_image
from calotype.media.synthetic_mark import SYNTHETIC_COMMENT
from calotype.media.video import VideoReader, VideoWriter
from calotype.recipes.reenact.puppet import face
from calotype.recipes.reenact.puppet.figure import Puppet
from calotype.recipes.reenact.signals import following, shape_drift, signals
from tests.shared import DATA

CLIPS, PORTRAIT = DATA / "reenact/clips", DATA / "portraits/neutral/001.jpg"
shared = pytest.mark.shared


def read_clip(path):
    return np.stack([frame.pixels for frame in VideoReader(path)])


def clip(name):
    (path,) = CLIPS.glob(f"*/*{name}*")
    return read_clip(path)


def write_clip(path, frames):
    with VideoWriter(path) as video:
        for frame in frames:
            video.write(frame)
    return path


def track(frames):
    return np.stack(Follower(face_mesh())([(frame, None) for frame in frames]))


def changed(before, after):
    return (np.asarray(before) != after).any(-1)


@pytest.fixture(scope="module")
def model():
    return calotype.load("reenact")


@pytest.fixture(scope="module")
def portrait():
    return read_rgb(PORTRAIT)


@pytest.fixture(scope="module")
def talk():
    return clip("lbax4n")[::3]


@pytest.fixture(scope="module")
def tilt():
    return clip("id00011#duo")[:24:3]


@shared
@pytest.mark.parametrize("kind", ["neutral", "smiling"])
def test_a_portrait_talks_and_blinks_and_keeps_its_shape(model, talk, kind):
    source = read_rgb(DATA / "portraits" / kind / "001.jpg")
    shown = track(model.predict(source, talk))
    scores = following(track(talk), shown)
    assert min(scores["mouth_correlation"], scores["eyes_correlation"]) > 0.9
    assert 0.8 < scores["mouth_amplitude"] < 1.2
    assert signals(shown)["eyes"].min() < 0.035
    assert max(shape_drift(face_mesh().find(source), points) for points in shown) < 0.025


@shared
def test_the_modes_separate_and_the_strength_scales(model, portrait, talk, tilt):
    def spread(name, *drivers, **options):
        return np.ptp(signals(track(model.predict(portrait, *drivers, **options)))[name])

    roll = np.ptp(signals(track(tilt))["roll"])
    assert spread("roll", tilt, mode="expression") < 1
    assert spread("mouth", talk[:8], mode="pose") < 0.01
    assert spread("roll", talk[:8], tilt) == pytest.approx(roll, rel=0.1)
    assert spread("roll", tilt, pose_strength=0.5) == pytest.approx(roll / 2, rel=0.1)
    assert not changed(portrait, model.predict(portrait, talk[9], pose_strength=0, expression_strength=0)).any()


@shared
def test_a_source_driven_by_itself_or_relatively_starts_as_it_is(model, portrait, talk):
    assert not changed(portrait, model.predict(portrait, portrait)).any()
    first, later = model.predict(portrait, talk[[0, 9]], relative=True)
    assert not changed(portrait, first).any()
    assert changed(portrait, later).any()


@shared
def test_a_still_driver_with_noise_gives_a_steady_head(model, portrait, talk):
    noisy = (talk[0] + np.random.default_rng(0).normal(0, 3, (12, *talk[0].shape))).clip(0, 255).astype(np.uint8)
    assert np.abs(np.diff(model.predict(portrait, noisy).astype(int), axis=0)).mean() < 0.15


@shared
def test_hair_moves_with_the_head_and_a_busy_background_stays():
    photo = astronaut()
    puppet = Puppet(face.Face(photo, face_mesh().find(photo), face_mesh()), cut=True)
    wanted = puppet.motion.copy()
    wanted[face.POSITION] += 3, 0
    result = puppet.draw(wanted).astype(int)
    assert np.abs(result[25:60, 193:263] - photo[25:60, 190:260]).mean() < 4
    assert np.abs(result[25:60, 190:260] - photo[25:60, 190:260]).mean() > 8
    assert not changed(photo, result)[:130, :110].any()
    assert not changed(photo, result)[:200, 345:].any()


@shared
def test_the_gaze_follows_and_teeth_show_in_the_sources_light(portrait):
    teeth = []
    for picture in (portrait, portrait // 2):
        own = face.Face(picture, face_mesh().find(picture), face_mesh())
        wanted = own.motion.copy()
        wanted[face.GAZE.start] += 0.03
        wanted[face.GAP] += 0.15
        result = Puppet(own, cut=True).draw(wanted)
        shown = face.Face(result, face_mesh().find(result), face_mesh())
        assert (shown.motion - own.motion)[face.GAZE.start] > 0.015
        x, y, _ = shown.points[13].astype(int)
        column = result[y + 1 : y + 10, x - 3].mean(1)
        assert column.max() > 2.5 * column.min()
        teeth.append(column.max())
    assert teeth[1] == pytest.approx(teeth[0] / 2, rel=0.15)


@shared
@pytest.mark.parametrize("turn", [-25, 25])
def test_a_turned_head_keeps_its_skull_and_hides_its_far_ear(turn):
    photo = read_rgb(DATA / "portraits/neutral/061.jpg")  # A dark head on a light wall.
    own = face.Face(photo, face_mesh().find(photo), face_mesh())
    wanted = own.motion.copy()
    wanted[face.YAW] += np.radians(turn)
    result = Puppet(own, cut=True).draw(wanted)
    shown = face.Face(result, face_mesh().find(result), face_mesh())
    assert np.degrees(shown.motion - own.motion)[face.YAW] == pytest.approx(turn, abs=3)

    before, after = (picture.mean(2) < 150 for picture in (photo, result))
    skull = slice(before.any(1).argmax() + 10, int(own.points[10, 1]) + 20)
    assert (after[skull].sum(1) >= before[skull].sum(1)).all()
    far_cheek = shown.points[:, 0].min() if turn > 0 else shown.points[:, 0].max()
    beside_ears = np.flatnonzero(after[int(shown.points[landmarks.CHEEKS, 1].mean())])
    assert np.abs(beside_ears[[0, -1]] - far_cheek).min() < 7


@shared
@pytest.mark.parametrize("name", ["006", "120"])
def test_closed_lips_hide_the_teeth_of_a_smile(name):
    photo = read_rgb(DATA / f"portraits/smiling/{name}.jpg")
    own = face.Face(photo, face_mesh().find(photo), face_mesh())
    wanted = own.motion.copy()
    wanted[face.GAP] = 0
    result = Puppet(own, cut=True).draw(wanted)
    x, y, _ = own.points[13].astype(int)
    teeth, seam = (picture[y - 1 : y + 6, x - 15 : x + 15, 1] for picture in (photo, result))
    assert seam.max() < 0.8 * teeth.max()


@shared
def test_a_turn_beyond_reach_is_eased_with_one_warning(model, portrait, talk, caplog):
    model.predict(portrait, talk[:4])
    assert not caplog.text
    yaws = signals(track(model.predict(portrait, clip("id00012#solo")[::2])))["yaw"]
    assert 28 < np.abs(yaws).max() < 43  # The driver reaches 51.
    assert caplog.text.count("beyond what one photo can show") == 1


@shared
@pytest.mark.parametrize("side", [48, 1500])
def test_a_tiny_or_large_photo_keeps_its_size_and_type(model, portrait, tilt, side):
    source = Image.fromarray(portrait).resize((side, side))
    result = model.predict(source, tilt[-1])
    assert result.size == source.size
    assert signals(track([np.array(result)]))["roll"] < -25


@shared
def test_a_picture_without_a_face_is_named(model, portrait):
    blank = np.full((64, 64, 3), 128, np.uint8)
    for name, inputs in {"source": (blank, portrait), "driving": (portrait, np.stack([blank] * 2))}.items():
        with pytest.raises(CalotypeError, match=f"no face in `{name}`"):
            model.predict(*inputs)


@shared
def test_frames_without_a_face_hold_a_driver_and_leave_a_source_alone(cli, portrait, talk, tmp_path):
    blank = np.full_like(talk[0], 128)
    video = write_clip(tmp_path / "gaps.mkv", [blank, talk[9], blank, talk[3], talk[3]])
    for name, (source, driving) in {"driven": (PORTRAIT, video), "source": (video, PORTRAIT)}.items():
        inputs = "--source", source, "--driving", driving, "--no-crop"
        result = cli("predict", "reenact", *inputs, "--out", tmp_path / f"{name}.mkv")
        assert result.code == 0
        assert result.err.count("hidden or turned away") == 1
    frames = read_clip(tmp_path / "driven.mkv")
    assert not changed(portrait, frames[0]).any()
    assert changed(portrait, frames[1]).any() and not changed(frames[1], frames[2]).any()
    edited = changed(read_clip(video), read_clip(tmp_path / "source.mkv")).any((1, 2))
    assert edited.tolist() == [False, True, False, True, True]


@shared
def test_a_gif_drives_with_its_timing_unless_a_picture_is_asked_for(cli, tmp_path):
    folder = DATA / "inputs-more/animated-driver"
    command = "predict", "reenact", "--source", folder / "portrait.png", "--driving", folder / "driver.gif"
    assert cli(*command, "--out", tmp_path / "out.mp4").code == 0
    assert list(VideoReader(tmp_path / "out.mp4").times()) == [Fraction(n, 10) for n in range(8)]
    assert SYNTHETIC_COMMENT.encode() in (tmp_path / "out.mp4").read_bytes()
    assert cli(*command, "--out", tmp_path / "out.png").code == 0


@shared
def test_only_the_chosen_face_changes(cli, portrait, talk, tmp_path):
    write_image(source := tmp_path / "pair.png", pair := np.hstack([portrait, portrait[:, ::-1]]))
    write_image(driver := tmp_path / "driver.png", talk[9])
    command = "predict", "reenact", "--source", source, "--driving", driver, "--mode", "expression", "--out"
    assert "has 2 faces" in cli(*command, tmp_path / "any.png").err
    for number in (1, 2):
        assert cli(*command, tmp_path / f"{number}.png", "--face", number).code == 0
        halves = np.split(changed(pair, read_rgb(tmp_path / f"{number}.png")), 2, axis=1)
        assert [half.any() for half in halves] == [number == 1, number == 2]
    assert cli(*command, tmp_path / "3.png", "--face", 3).code == 2


@shared
def test_a_trained_model_that_melts_the_face_says_so(predictor, portrait, talk, caplog):
    predictor("warp").predict(portrait, portrait)
    assert not caplog.text
    predictor("published").predict(portrait, talk[:2])
    assert "deformed the face" in caplog.text


@shared
def test_eval_scores_the_default_model_across_people(cli, talk, tmp_path):
    write_clip(tmp_path / "data/test/a#1.mkv", talk[3:15])
    (tmp_path / "portraits").mkdir()
    shutil.copy(PORTRAIT, tmp_path / "portraits")
    result = cli("eval", "reenact", "--data", tmp_path / "data", "--portraits", tmp_path / "portraits", "--json")
    report = json.loads(result.out)
    scores = report["scores"]
    assert scores["psnr"] > report["baselines"]["copy"]["psnr"]
    assert scores["mouth_correlation"] > 0.9
    assert scores["shape_drift"] < 0.025
    assert scores["pose_leak"] < 0.1
    assert "yaw_correlation" not in scores
    assert [pair["driver"] for pair in report["pairs"]] == ["a#1.mkv"]


@shared
def test_prepare_stops_a_clip_at_a_cut_between_people_framed_alike(cli, tmp_path):
    write_clip(tmp_path / "edited.mp4", [*clip("sbia1a")[:14], *clip("lbax4n")[:17]])
    assert cli("prepare", "reenact", tmp_path / "edited.mp4", "--out", tmp_path / "data", "--size", 32).code == 0
    assert [len(read_clip(path)) for path in sorted((tmp_path / "data").glob("*.mp4"))] == [14, 17]


def test_it_can_be_shown_but_neither_exported_nor_trained(cli, tmp_path):
    assert "kind: mesh" in cli("info", "reenact").out
    exported = cli("export", "reenact", "--out", tmp_path / "model.onnx")
    assert (exported.code, "nothing to export" in exported.err) == (1, True)
    trained = cli("train", "reenact", "--init", "reenact", "--data", tmp_path, "--out", tmp_path / "run")
    assert (trained.code, "no weights to train" in trained.err) == (2, True)
    assert not list(tmp_path.iterdir())


def test_offline_it_says_what_to_fetch(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("CALOTYPE_MODELS", "")
    write_image(photo := tmp_path / "photo.png", astronaut()[:256, 96:352])
    result = cli("predict", "reenact", "--source", photo, "--driving", photo, "--no-crop", "--out", tmp_path / "a.png")
    assert (result.code, "face_landmarker.task" in result.err) == (1, True)
