import pickle
from collections import Counter

import lmdb
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from calotype.engine.config.resolve import resolve
from calotype.errors import CalotypeError
from calotype.media.video import VideoWriter
from calotype.recipes.reenact import data
from calotype.recipes.reenact.clips import find_clips, person
from calotype.recipes.reenact.settings import PRESETS, ReenactSettings
from tests.shared import DATA


def settings(**changes):
    return resolve(ReenactSettings, PRESETS["tiny"], changes)


def write_clips(root, *names, frames=5, width=16):
    """In clip c, frame f has the red level c and the green level f."""
    for clip, name in enumerate(names):
        with VideoWriter(root / f"{name}.mkv") as video:
            for frame in range(frames):
                video.write(np.full((16, width, 3), (clip, frame, 0), np.uint8))


def label(frame):
    return tuple(frame[0, 0, :2].tolist())


def names(clips):
    return [clip.name for clip in clips]


@pytest.mark.parametrize("cache", [0, 8])
def test_pairs_take_people_equally_and_stay_within_one_clips_first_frames(tmp_path, cache):
    write_clips(tmp_path, "ann#1", "ann#2", "ann#3", "bob/one")
    found = data.training_data(tmp_path, settings(validate_every=None, cache_megabytes=cache, data={"max_frames": 3}))
    samples = pickle.loads(pickle.dumps(found.train))
    pairs = [[label(frame) for frame in samples.sample(n, np.random.default_rng(n))] for n in range(40)]
    assert all(source[0] == target[0] for source, target in pairs)
    assert {frame for pair in pairs for _, frame in pair} == {0, 1, 2}
    clips = Counter(source[0] for source, _ in pairs)
    assert (len(clips), clips[3]) == (4, 20)


def test_validation_holds_out_whole_people_and_never_the_test_split(tmp_path):
    write_clips(tmp_path, "Train/a#1", "Train/a#2", "Train/b#1", "Train/b#2", "test/c#1")
    found = data.training_data(tmp_path, settings())
    ((kept, _),), held = found.train.people, found.validation.clips
    assert len(held) == 2
    assert {person(kept), *map(person, held)} == {"a", "b"}
    assert names(data.test_data(tmp_path, settings()).clips) == ["c#1.mkv"]


def test_loose_clips_train_beside_a_test_and_a_validation_folder(tmp_path):
    write_clips(tmp_path, "a", "val/b", "test/c")
    found = data.training_data(tmp_path, settings())
    assert [names(clips) for clips in found.train.people] == [["a.mkv"]]
    assert names(found.validation.clips) == ["b.mkv"]


def test_splits_may_be_spelt_out(tmp_path):
    write_clips(tmp_path, "Training/ann", "validation/bob", "testing/cat")
    found = [names(find_clips(tmp_path, split, 16)[0]) for split in ("train", "val", "test")]
    assert found == [["ann.mkv"], ["bob.mkv"], ["cat.mkv"]]


def test_animations_pair_frame_zero_with_every_later_frame_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(data, "_FRAMES_PER_READ", 3)
    write_clips(tmp_path, "test/a", "test/b")
    samples = data.test_data(tmp_path, settings())
    for index in [*range(8), 5, 0, 7, 3]:
        source, target, clip, number = samples.example(index)
        assert (label(source), label(target), number) == ((clip, 0), (index // 4, index % 4 + 1), index)
    few = data.Animations(samples.clips, 16, most=4)
    assert [label(few.example(n).target) for n in range(len(few))] == [(0, 1), (0, 3), (1, 1), (1, 3)]


def test_unusable_clips_are_listed_with_their_reasons(tmp_path):
    write_clips(tmp_path, "a", "b")
    write_clips(tmp_path, "still", frames=1)
    write_clips(tmp_path, "wide", width=32)
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    reasons = {path.stem: reason for path, reason in data.training_data(tmp_path, settings()).skipped}
    assert reasons.keys() == {"still", "wide", "broken"}
    assert "one frame" in reasons["still"]
    assert "prepare reenact" in reasons["wide"]


def test_too_little_data_is_refused(tmp_path):
    with pytest.raises(CalotypeError, match="no usable train clips"):
        data.training_data(tmp_path, settings())
    write_clips(tmp_path, "train/a")
    with pytest.raises(CalotypeError, match="--no-validate"):
        data.training_data(tmp_path, settings())
    with pytest.raises(CalotypeError, match="no usable test clips"):
        data.test_data(tmp_path, settings())


@pytest.mark.shared
def test_the_originals_lmdb_holds_the_frames_of_its_clips():
    stored, skipped = find_clips(DATA / "reenact/lmdb", "train", 64)
    assert ([clip.length for clip in stored], skipped) == ([8, 8, 8], [])
    assert [person(clip) for clip in stored] == ["id00001", "id00011", "id00011"]
    videos = {clip.name: clip for clip in find_clips(DATA / "reenact/clips", "train", 64)[0]}
    frames = videos[f"{stored[1].name}.mp4"].read([21, 0], 64)
    assert np.abs(stored[1].read([3, 0], 64) - frames.astype(int)).mean() < 2
    assert len(data.test_data(DATA / "reenact/lmdb", settings())) == 7


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    root = tmp_path_factory.mktemp("lmdb")
    lengths = {"a#1": b"0000004", "b#1": b"0000002", "short": b"0000001", "bad": b"-7"}
    with lmdb.open(str(root / "256")) as environment, environment.begin(write=True) as transaction:
        for name, length in lengths.items():
            transaction.put(f"{name}-length".encode(), length)
    return root


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_list_is_read_however_it_was_saved(database, encoding):
    (database / "train_list.txt").write_bytes("a#1 \r\n\r\nshort\r\nbad\r\nb#1\r\n../x".encode(encoding))
    clips, skipped = find_clips(database, "train", 16)
    assert [(clip.name, clip.length) for clip in clips] == [("a#1", 4), ("b#1", 2)]
    assert [reason.partition(":")[0] for _, reason in skipped] == ["line 3", "line 4", "line 6"]
    with pytest.raises(CalotypeError, match="lacks the frame a#1-0000003"):
        clips[0].read([3], 16)


@given(st.integers(0, 8), st.integers(0, 8), st.binary(max_size=4))
def test_an_altered_list_gives_real_clips_or_a_clear_error(database, start, stop, inserted):
    text = b"a#1\nb#1\n"
    (database / "train_list.txt").write_bytes(text[:start] + inserted + text[stop:])
    try:
        clips, _ = find_clips(database, "train", 16)
    except CalotypeError as error:
        assert "train_list.txt" in str(error)
    else:
        assert {(clip.name, clip.length) for clip in clips} <= {("a#1", 4), ("b#1", 2)}
