"""Uploads, messages and the temporary folder, without a server."""

import errno
import os

import numpy as np
import pytest

from calotype.media.point_clouds import write_point_cloud
from calotype.recipes.depth.commands import DepthCommands
from calotype.web.jobs import JobRunner


@pytest.fixture
def runner(toy_model, tmp_path):
    return JobRunner(toy_model, tmp_path)


def stored(runner, folder, size=1):
    (runner.folder / folder).mkdir()
    (path := runner.folder / folder / "stored.png").write_bytes(bytes(size))
    return str(path)


@pytest.mark.parametrize(
    ("given", "kept"),
    [("$.png", "$.png"), ("-字 1.HEIC", "-字 1.HEIC")]
    + [(name, "stored.png") for name in ("../up.png", "..", "", None, "a\0.png", "a" * 300)],
)
def test_an_upload_keeps_its_name_unless_no_file_can_have_it(runner, given, kept):
    with runner.job() as job:
        path = job.file({"path": stored(runner, "a"), "orig_name": given}, "a photo")
    assert path.name == job.as_user_knows_it(str(path)) == kept
    assert path.resolve().parents[2] == runner.folder


def test_namesakes_are_refused(runner):
    with runner.job() as job:
        job.files([{"path": stored(runner, folder), "orig_name": "a.png"} for folder in "ab"], "glyphs")
    assert job.error == "Two files are named a.png. Remove one of them."


def test_the_oldest_files_make_room_and_are_asked_for_again(runner, monkeypatch):
    monkeypatch.setattr("calotype.web.jobs.FOLDER_BYTES", 150)
    uploads = [stored(runner, folder, 100) for folder in "cab"]
    for moment, folder in enumerate("cab"):
        os.utime(runner.folder / folder, (moment, moment))
    with runner.job() as job:
        job.file({"path": uploads[0], "orig_name": "old.png"}, "a photo")
    assert job.error == "old.png was deleted to make room for newer files. Add it again."
    assert [(runner.folder / folder).exists() for folder in "cab"] == [False, True, True]


def test_a_wrong_value_gets_the_message_of_the_command_line(runner):
    with runner.job() as job:
        job.predict(DepthCommands(), runner.folder, color="a", depth="b", units=-1)
    assert job.error == "--units: '-1' is not a number above 0. Millimetres are 1000."


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (MemoryError("private"), "Out of memory"),
        (OSError(errno.ENOSPC, "No space left on device", "private"), "No space left"),
        (KeyError("private"), "The terminal shows"),
    ],
)
def test_other_failures_are_explained_without_their_details(runner, caplog, error, said):
    with runner.job() as job:
        raise error
    assert said in job.error
    assert "private" not in job.error + "".join(job.notes)
    assert ("private" in caplog.text) == isinstance(error, KeyError)


def test_the_turned_view_puts_near_points_left_of_far_ones(tmp_path):
    from calotype.recipes.depth.page import turned_view

    metres, colours = np.full((40, 40), 3, np.float32), np.full((40, 40, 3), (0, 0, 255), np.uint8)
    metres[15:25, 15:25], colours[15:25, 15:25] = 2, (255, 0, 0)
    write_point_cloud(cloud := tmp_path / "a.ply", metres, colours, np.array([[40, 0, 20], [0, 40, 20], [0, 0, 1.0]]))
    view = turned_view(cloud)
    near, far = (np.nonzero(view[..., channel] == 255)[1].mean() for channel in (0, 2))
    assert 2 < far - near < 4  # sin 12° metres, at about 13 pixels to the metre.
