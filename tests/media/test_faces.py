from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.data import astronaut

from calotype.errors import CalotypeError, UsageError
from calotype.media.faces.boxes import Box, crop, paste, resize
from calotype.media.faces.detection import default_detector, detect_faces, find_face, load_detector, pick_face
from calotype.media.faces.published import YUNET
from calotype.media.faces.tracking import find_runs, main_track
from calotype.media.faces.yunet_network import OnnxYuNet, TorchYuNet
from calotype.media.images import read_rgb
from calotype.media.video import Frame
from tests.shared import DATA

FACE = Box(175, 68, 100)
PICTURE = np.random.default_rng(0).integers(0, 200, (40, 60, 3), np.uint8)
boxes = st.builds(Box, st.integers(-9, 59), st.integers(-9, 39), st.integers(10, 80))


@pytest.mark.parametrize("tilt", [0, 35, -35])
def test_the_offline_detector_finds_an_upright_or_tilted_face(tilt):
    photo = Image.fromarray(astronaut()).rotate(tilt, center=FACE.centre).crop((0, 0, 400, 280))
    found = find_face(np.array(photo), detect_faces)
    assert found.distance(FACE) < 0.15
    assert 80 < found.side < 125


@pytest.mark.parametrize("shape", [(1, 1, 3), (10, 900, 3), (100, 100, 3)])
def test_an_empty_picture_has_no_face(shape):
    assert find_face(np.zeros(shape, np.uint8), detect_faces) is None
    assert find_face(np.zeros(shape, np.uint8)) is None


@given(boxes)
def test_a_crop_repeats_the_edge_and_pastes_back_unchanged(box):
    rows, columns = (np.arange(box.side) + start for start in (box.top, box.left))
    face = crop(PICTURE, box, box.side)
    np.testing.assert_array_equal(face, PICTURE[rows.clip(0, 39)][:, columns.clip(0, 59)])
    np.testing.assert_array_equal(paste(PICTURE, face, box), PICTURE)


def test_a_paste_fades_in_within_its_box():
    result = paste(np.zeros((80, 120, 3), np.uint8), np.full((8, 8, 3), 255, np.uint8), Box(30, 10, 60))[..., 0]
    assert result.sum() == result[11:69, 31:89].sum()
    assert result[25:55, 45:75].min() == 255
    assert np.abs(np.diff(result.astype(int))).max() < 45


@pytest.mark.parametrize("box", [Box(60, 0, 10), Box(0, -10, 10), Box(0, 0, 10**6)])
def test_a_box_that_misses_the_picture_is_refused(box):
    with pytest.raises(CalotypeError, match="60 x 40"):
        crop(PICTURE, box, 8)


@given(st.text("0123456789,- x.", max_size=9))
def test_a_typed_box_gives_its_numbers_or_a_clear_error(text):
    try:
        box = Box.parse(text)
    except UsageError as error:
        assert "LEFT,TOP,SIDE" in str(error)
    else:
        assert list(box) == [int(part) for part in text.split(",")]
        assert box.side > 0


def test_boxes_parse_and_grow():
    assert Box.parse("-5, 20, 100").grown(2, lift=0.1) == Box(-55, -40, 200)


def follow(seconds, boxes_at):
    """Track what `boxes_at(time)` shows in a clip of 25 frames a second."""
    frames = [Frame(n / 25, Fraction(n, 25)) for n in range(25 * seconds + 1)]
    return main_track(find_runs(frames, boxes_at), seconds)


def test_jitter_false_boxes_and_a_smaller_face_leave_the_square_still():
    random = np.random.default_rng(0)

    def boxes_at(time):
        face = Box.around(*(random.uniform(-10, 10, 3) + np.array([200, 150, 100])))
        return [Box(400, 50, 60), face, Box(190, 170, 50), *([Box(600, 0, 300)] if time == 1 else [])]

    track = follow(4, boxes_at)
    (box,) = {track.at(n / 25) for n in range(101)}
    assert box.distance(Box.around(200, 150, 100)) < 0.05


def test_the_square_follows_a_walking_face_smoothly_through_a_short_loss():
    def face(time):
        return Box.around(100 + 50 * time, 100, 100)

    track, times = follow(8, lambda time: [] if 3 < time < 3.7 else [face(time)]), np.arange(201) / 25
    assert all(track.nearest_time(time) == time for time in times)
    assert max(track.at(time).distance(face(time)) for time in times) < 0.35
    assert np.abs(np.diff([track.at(time).left for time in times])).max() <= 4


def test_the_square_jumps_at_a_cut_but_never_to_someone_elsewhere():
    before, after, other = Box(0, 0, 100), Box(90, 0, 100), Box(400, 0, 100)
    track = follow(9, lambda time: [before] if time <= 2 else [after] if time <= 5 else [other])
    assert [track.at(time) for time in (2, 2.05, 2.15, 9)] == [before, before, after, after]
    assert [track.nearest_time(time) for time in (1, 2.05, 2.15, 8)] == [1, 2.05, 2.15, 5]
    assert follow(1, lambda _: []) is None


def test_a_face_that_is_often_lost_still_outranks_a_smaller_steady_one():
    face, bystander = Box(0, 0, 100), Box(400, 0, 60)
    track = follow(10, lambda time: [bystander] if 2 < time < 3.5 or 6 < time < 7.5 else [face, bystander])
    assert {track.at(time) for time in range(11)} == {face}


def yunet_stand_in(path, side=64):
    """A file with YuNet's input and outputs. If the first pixel is blue, two cells of stride 16 see one face."""
    import onnx.parser

    outputs, nodes = [], ["corner = Slice(input, zeros, ones)", "blue = Reshape(corner, single)"]
    for stride in (8, 16, 32):
        cells = (side // stride) ** 2
        scores, shapes = np.zeros((cells, 1)), np.zeros((cells, 4))
        if stride == 16:
            scores[[6, 7], 0] = 0.9, 0.8
            shapes[[6, 7]] = [0.5, 0.25, 0, np.log(2)], [-0.4, 0.25, 0, np.log(2)]
        for name, values in {"obj": scores, "bbox": shapes}.items():
            shape, numbers = f"float[1,{cells},{values.shape[1]}]", ",".join(map(str, values.ravel()))
            outputs.append(f"{shape} {name}_{stride}")
            nodes.append(f"{name}_{stride} = Constant<value = {shape} {{{numbers}}}>()")
        outputs.append(f"float[1,{cells},1] cls_{stride}")
        nodes.append(f"cls_{stride} = Mul(obj_{stride}, blue)")
    constants = "int64[4] zeros = {0,0,0,0}, int64[4] ones = {1,1,1,1}, int64[1] single = {1}"
    graph = f"yunet (float[1,3,{side},{side}] input) => ({', '.join(outputs)}) <{constants}> {{ {' '.join(nodes)} }}"
    path.write_bytes(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 13]> {graph}').SerializeToString())
    return path


def test_yunets_cells_become_boxes_in_the_pictures_own_pixels(tmp_path):
    pytest.importorskip("onnxruntime")
    detector = load_detector(yunet_stand_in(tmp_path / "yunet.onnx"))
    assert detector(np.full((96, 128, 3), (0, 0, 255), np.uint8)) == [Box.around(80, 40, 48)]
    assert detector(np.full((96, 128, 3), (255, 0, 0), np.uint8)) == []


def test_a_file_that_is_no_detector_is_refused(tmp_path):
    (tmp_path / "notes.onnx").write_text("notes")
    with pytest.raises(CalotypeError, match=r"notes\.onnx"):
        load_detector(tmp_path / "notes.onnx")


def test_without_yunet_the_offline_detector_stands_in_and_says_so(monkeypatch, caplog):
    monkeypatch.setenv("CALOTYPE_MODELS", "")
    assert default_detector.__wrapped__() is detect_faces
    assert "offline face detector" in caplog.text


def test_faces_are_counted_from_the_left_and_bystanders_not_at_all(caplog):
    small, large, bystander = Box(0, 0, 60), Box(200, 0, 100), Box(100, 0, 20)

    def pick(number):
        return pick_face(PICTURE, lambda _: [large, bystander, small], number, "party.jpg")

    assert [pick(1), pick(2)] == [small, large]
    assert not caplog.text
    assert pick(None) == large
    assert "party.jpg has 2 faces. Using the largest, number 2" in caplog.text
    for number in (0, 3):
        with pytest.raises(UsageError, match=r"party\.jpg, which has 2 faces"):
            pick(number)


def test_a_face_in_a_video_is_chosen_by_its_number():
    left, right = Box(0, 0, 60), Box(400, 0, 100)
    runs = find_runs([Frame(None, Fraction(n, 5)) for n in range(6)], lambda _: [right, left])
    assert [main_track(runs, 1, number).at(0.5) for number in (None, 1, 2)] == [right, left, right]


@pytest.mark.shared
@pytest.mark.parametrize(("case", "centre"), [("face-close-up", (180, 300)), ("face-small", (1895, 1465))])
def test_yunet_finds_a_close_up_and_a_small_face_in_4k(case, centre):
    (face,) = default_detector()(read_rgb(DATA / "inputs-more" / case / "photo.jpg"))
    assert face.distance(Box.around(*centre, face.side)) < 0.15


@pytest.mark.shared
def test_yunet_finds_one_face_in_each_portrait_and_in_a_tilted_one():
    portraits = [read_rgb(path) for path in sorted((DATA / "portraits").glob("*/*.jpg"))[::8]]
    for photo in [*portraits, np.array(Image.fromarray(portraits[0]).rotate(40))]:
        (face,) = default_detector()(photo)
        assert face.distance(Box.around(160, 170, 150)) < 0.25
        assert 110 < face.side < 190


@pytest.mark.shared
def test_yunet_in_pytorch_gives_what_onnx_runtime_gives():
    pytest.importorskip("onnxruntime")
    (path,) = YUNET.fetch()
    pixels = resize(astronaut(), 640, 640).astype(np.float32)
    for ours, theirs in zip(TorchYuNet(path)(pixels), OnnxYuNet(path)(pixels), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
    assert find_face(astronaut(), load_detector(path)).distance(FACE) < 0.15
