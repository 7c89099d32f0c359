import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from calotype.errors import CalotypeError, UsageError
from calotype.media.files.cache import DecodedCache
from calotype.media.files.finding import IMAGE_SUFFIXES, VIDEO_SUFFIXES, find_files, inside, pair_by_name
from calotype.media.files.outputs import Failures, check_output, plan_outputs, process_each


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def touch(*names):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


def found(root):
    return [path.as_posix() for path in find_files(Path(root), IMAGE_SUFFIXES)]


def plan(inputs, out, **options):
    def suffix_for(path):
        return ".mp4" if path.suffix in VIDEO_SUFFIXES else ".png"

    suffixes = IMAGE_SUFFIXES | VIDEO_SUFFIXES
    pairs = plan_outputs(list(map(Path, inputs)), Path(out), suffixes=suffixes, suffix_for=suffix_for, **options)
    return {source.as_posix(): target.as_posix() for source, target in pairs}


def test_files_come_in_natural_order_without_clutter(caplog):
    wanted = ["in/2.JPG", "in/10.png", "in/a.jpg/inner.png", "in/B.png", "in/c9/1.png", "in/c10/1.png"]
    touch(*wanted, "in/._2.JPG", "in/@eaDir/2.JPG", "in/.git/a.png", "in/notes.txt", "in/png", "in/IMG.CR2")
    assert found("in") == wanted
    assert "IMG.CR2" in caplog.text
    assert found("in/notes.txt") == ["in/notes.txt"]
    with pytest.raises(CalotypeError, match="gone does not exist"):
        found("gone")


def test_links_are_followed_but_not_in_circles():
    touch("in/sub/a.png", "elsewhere/b.png")
    links = {"in/sub/back": "..", "in/up": "..", "in/self": "self", "in/more": "../elsewhere", "in/x.png": "gone"}
    for link, target in links.items():
        Path(link).symlink_to(target)
    assert found("in") == ["in/more/b.png", "in/sub/a.png", "in/x.png"]


@pytest.mark.parametrize("name", ["../a", "a/../../b", "..\\a", "/etc/a", "C:\\a", "\\\\host\\a", "", ".", "a\0"])
def test_a_name_cannot_lead_outside(name):
    with pytest.raises(CalotypeError, match="leads outside root"):
        inside(Path("root"), name)


def test_ordinary_names_stay_inside():
    assert inside(Path("root"), "./sub\\a..b.png") == Path("root/sub/a..b.png")


def test_pairs_go_by_name_whatever_the_suffix_case_or_accents():
    partners = {"1.jpg": "1.jpg", "1.png": "1.png", "2.v1.jpg": "2.v1.png", "sub/CAFE\u0301.png": "sub/café.png"}
    touch(*(f"a/{name}" for name in partners), *(f"b/{name}" for name in partners.values()))
    touch("a/3.jpg", "b/3.png", "b/3.tif", "a/4.png")
    pairs, skipped = pair_by_name(Path("a"), Path("b"))
    assert pairs == [(Path("a", first), Path("b", second)) for first, second in partners.items()]
    assert [skip.path.as_posix() for skip in skipped] == ["a/3.jpg", "a/4.png", "b/3.png", "b/3.tif"]


def test_a_folder_is_mirrored_and_no_outputs_collide():
    expected = {
        "in/a.jpg": "out/a-2.png",
        "in/a.jpg.png": "out/a.jpg.png",
        "in/a.png": "out/a.png",
        "in/B.jpg": "out/B.jpg.png",
        "in/b.png": "out/b.png",
        "in/c.jpg": "out/c.jpg.png",
        "in/c.png/my.v2.heic": "out/c.png/my.v2.png",
        "in/clip.mov": "out/clip.mp4",
    }
    touch(*expected)
    assert plan(["in"], "out") == expected


def test_several_inputs_keep_apart():
    touch("x/a.png", "y/a.png")
    assert plan(["x", "y"], "out") == {"x/a.png": "out/x/a.png", "y/a.png": "out/y/a.png"}
    assert plan(["x/a.png", "y/a.png", "x/a.png"], "out") == {"x/a.png": "out/a.png", "y/a.png": "out/a-2.png"}


def test_out_is_a_file_only_for_one_file():
    touch("a.jpg", "b.mov", "folder.png/keep")
    for out, target in {
        "r.TIF": "r.TIF",
        "r": "r/a.png",
        "r.v2": "r.v2/a.png",
        "folder.png": "folder.png/a.png",
    }.items():
        assert plan(["a.jpg"], out) == {"a.jpg": target}
    for inputs, out in ((["a.jpg", "b.mov"], "r.png"), (["a.jpg"], "r.heic"), (["b.mov"], "r.png"), ([], "r")):
        with pytest.raises(UsageError):
            plan(inputs, out)


def test_earlier_results_inside_the_input_are_not_input():
    touch("in/a.jpg", "in/out/a.png")
    with pytest.raises(CalotypeError, match="--overwrite"):
        plan(["in"], "in/out")
    assert plan(["in"], "in/out", overwrite=True) == {"in/a.jpg": "in/out/a.png"}


def test_an_input_is_never_replaced():
    touch("in/a.png")
    Path("alias").symlink_to("in")
    for inputs, out in ((["in"], "in"), (["in"], "alias"), (["in/a.png"], "in/../in/a.png")):
        with pytest.raises(CalotypeError, match="is an input"):
            plan(inputs, out, overwrite=True)


def test_impossible_outputs_and_empty_inputs_are_named():
    touch("empty/notes.txt", "file")
    with pytest.raises(CalotypeError, match="nothing to read in empty"):
        plan(["empty"], "out")
    for path, message in {"file/a.png": "file is a file", "empty": "is a folder", "x" * 300: "too long"}.items():
        with pytest.raises(CalotypeError, match=message):
            check_output(Path(path), overwrite=True)


def test_one_bad_file_does_not_stop_the_rest():
    def work(source, target):
        if source.name == "bad":
            raise CalotypeError("cut off")
        target.touch()

    with pytest.raises(CalotypeError, match=r"1 of 2 files failed; 1 were written\.\n  bad: cut off"):
        process_each([(Path("bad"), Path("first")), (Path("good"), Path("second"))], work)
    assert Path("second").exists()


def fail(error):
    raise error


def test_failures_are_listed_in_the_plans_order_whenever_they_happened():
    a, b, c = map(Path, "abc")
    with pytest.raises(CalotypeError) as caught, Failures([(a, a), (b, b), (c, c)]) as failures:
        assert failures.attempt(c, fail, CalotypeError("c is empty")) is None
        assert failures.attempt(b, max, 1, 2) == 2
        failures.attempt(a, fail, CalotypeError("no room"))
    assert str(caught.value) == "2 of 3 files failed; 1 were written.\n  a: no room\n  c is empty"


@pytest.mark.parametrize(("names", "error"), [("a", UsageError("wrong")), ("ab", KeyboardInterrupt())])
def test_a_lone_files_error_and_an_interruption_pass_unchanged(names, error):
    plan = [(Path(name), Path(name)) for name in names]
    with pytest.raises(type(error)) as caught:
        process_each(plan, lambda source, _: fail(error if source.name == names[-1] else CalotypeError("cut off")))
    assert caught.value is error


def test_the_cache_keeps_what_fits_and_travels_empty():
    loads = []

    def load():
        loads.append(1)
        return np.zeros(600_000, np.uint8)

    cache = DecodedCache(megabytes=1)
    assert not any(cache.get(key, load).flags.writeable for key in "abab")
    assert len(loads) == 3 and len(pickle.dumps(cache)) < 200
    copy = pickle.loads(pickle.dumps(cache))
    assert copy.get("b", load) is copy.get("b", load)


def test_heavy_libraries_load_only_when_used():
    script = """
import sys, calotype.media.files.outputs
assert "numpy" not in sys.modules
from calotype.media import depth, images, video
from calotype.media.files import lmdb
from calotype.media.text import tables
from calotype.recipes.font.glyphs import font_file
assert not {"torch", "av", "h5py", "lmdb", "fontTools", "imagecodecs", "tifffile", "pi_heif"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
