"""Uploads, messages and the temporary folder, without a server."""

import errno
import os
from pathlib import Path

import pytest

from calotype.recipes.depth.commands import DepthCommands
from calotype.web.jobs import Job
from calotype.web.runner import JobRunner
from calotype.web.wording import for_the_page


@pytest.fixture
def run(toy_model, tmp_path):
    def finished(work):
        runner, job = JobRunner(tmp_path), Job(lambda: toy_model, {"--units": "Steps per metre"})
        runner.submit(job, lambda: work(job))
        job.finished.wait()
        runner.close()
        return job

    return finished


def stored(root, folder, size=1):
    (root / folder).mkdir()
    (path := root / folder / "stored.png").write_bytes(bytes(size))
    return str(path)


@pytest.mark.parametrize(
    ("given", "kept"),
    [("$.png", "$.png"), ("-字 1.HEIC", "-字 1.HEIC")]
    + [(name, "stored.png") for name in ("../up.png", "..", "", None, "a\0.png", "a" * 300)],
)
def test_an_upload_keeps_its_name_unless_no_file_can_have_it(run, tmp_path, given, kept):
    job = run(lambda job: [job.file({"path": stored(tmp_path, "a"), "orig_name": given}, "a photo")])
    [path] = job.views
    assert path.name == for_the_page(str(path), job.folder, {}) == kept
    assert path.resolve().parents[2] == tmp_path


def test_namesakes_are_refused(run, tmp_path):
    job = run(
        lambda job: job.files([{"path": stored(tmp_path, each), "orig_name": "a.png"} for each in "ab"], "glyphs")
    )
    assert job.errors == ["Two files are named a.png. Remove one of them."]


def test_the_oldest_files_make_room_and_are_asked_for_again(run, tmp_path, monkeypatch):
    monkeypatch.setattr("calotype.web.runner.FOLDER_BYTES", 150)
    uploads = [stored(tmp_path, folder, 100) for folder in "cab"]
    for moment, folder in enumerate("cab"):
        os.utime(tmp_path / folder, (moment, moment))
    job = run(lambda job: job.file({"path": uploads[0], "orig_name": "old.png"}, "a photo"))
    assert job.errors == ["old.png was deleted to make room for newer files. Add it again."]
    assert [(tmp_path / folder).exists() for folder in "cab"] == [False, True, True]


def test_a_wrong_value_is_named_by_its_field(run):
    job = run(lambda job: job.predict(DepthCommands(), job.folder, color="a", depth="b", units=-1))
    assert job.errors == ["“Steps per metre”: '-1' is not a number above 0. Millimetres are 1000."]


@pytest.mark.parametrize(
    ("message", "worded"),
    [
        ("No face. Give its square (--box), or --box.", "No face. Give its square (“Head”), or “Head”."),
        ("It is far. Leave out --model. Try again.", "It is far. Try again."),
        ("It is padded. A .mkv keeps any size.", "It is padded."),
        (
            "Cannot read a--box or --box.png. Export a.mkv again.",
            "Cannot read a--box or --box.png. Export a.mkv again.",
        ),
    ],
)
def test_advice_is_what_the_page_can_follow(message, worded):
    assert for_the_page(message, Path("job"), {"--box": "Head"}) == worded


@pytest.mark.parametrize(
    ("error", "said"),
    [
        (MemoryError("private"), "Out of memory"),
        (OSError(errno.ENOSPC, "No space left on device", "private"), "No space left"),
        (KeyError("private"), "The terminal shows"),
    ],
)
def test_other_failures_are_explained_without_their_details(run, caplog, error, said):
    def fail(_):
        raise error

    job = run(fail)
    assert said in job.errors[0]
    assert "private" not in "".join(job.errors + job.notes)
    assert ("private" in caplog.text) == isinstance(error, KeyError)
