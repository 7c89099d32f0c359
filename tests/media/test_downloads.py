"""Fetching published files, from a server on loopback."""

import hashlib
import os
import random
import subprocess
import sys

import pytest

from calotype.errors import CalotypeError
from calotype.media.files.cache_folder import cache_folder
from calotype.media.weights import alexnet, transfer
from calotype.media.weights.downloads import NamedFiles
from tests.runs import wait_for

CONTENT = random.Random(0).randbytes(300_000)


@pytest.fixture
def files(file_server):
    downloads = (file_server.publish("net.pth", CONTENT), file_server.publish("head.pth", b"head"))
    return NamedFiles(name="net", about="tests", licence="Beerware", downloads=downloads)


def cached_content():
    return [path for path in cache_folder().glob("*") if path.stat().st_size]


def test_files_come_once_with_progress_and_their_licence_on_stderr(files, file_server, capfd, monkeypatch, tmp_path):
    monkeypatch.delenv("CALOTYPE_MIRROR")  # These files' own address is the server's.
    assert not files.is_here()
    paths = files.fetch()
    out, err = capfd.readouterr()
    assert [path.read_bytes() for path in paths] == [CONTENT, b"head"]
    assert out == "" and "300.0/300.0 kB" in err and err.count("Beerware") == 1
    (tmp_path / "ordinary").touch()
    assert paths[0].stat().st_mode == (tmp_path / "ordinary").stat().st_mode

    assert files.is_here() and files.fetch() == paths
    assert capfd.readouterr() == ("", "") and file_server.asked == ["/net.pth", "/head.pth"]


def test_a_damaged_copy_in_the_cache_is_replaced(files):
    files.fetch()[0].write_bytes(CONTENT[::-1])
    assert not files.is_here()
    assert files.fetch()[0].read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("served", "fault", "reason"),
    [
        (CONTENT[::-1], None, "another checksum"),
        (b"<html>Sign in to this network</html>", None, "another checksum"),
        (CONTENT * 2, None, "more than the 300,000 bytes"),
        (None, None, "answered 404"),
        (CONTENT, "cut", "was cut"),
        (CONTENT, "stall", "was silent"),
    ],
    ids=["altered", "a page", "too long", "gone", "cut", "stalled"],
)
def test_a_bad_download_leaves_nothing_and_can_be_tried_again(files, file_server, monkeypatch, served, fault, reason):
    file_server.files["/net.pth"], file_server.fault = served, fault
    with monkeypatch.context() as patch, pytest.raises(CalotypeError, match=reason):
        if fault == "stall":
            patch.setattr(transfer, "TIMEOUT_SECONDS", 0.2)
        files.fetch()
    assert cached_content() == []
    file_server.files["/net.pth"], file_server.fault = CONTENT, None
    assert files.fetch()[0].read_bytes() == CONTENT


def test_offline_nothing_is_asked_and_the_advice_works(files, file_server, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(CalotypeError, match="HF_HUB_OFFLINE") as refusal:
        files.fetch()
    cache_folder().mkdir()
    for download in files.downloads:
        assert f"{download.url}\n    and save it as {download.cached}" in str(refusal.value)
        download.cached.write_bytes(file_server.files[f"/{download.name}"])
    assert files.fetch()[0].read_bytes() == CONTENT and file_server.asked == []


def test_model_folders_are_searched_by_checksum_and_need_no_cache(files, file_server, monkeypatch, tmp_path, caplog):
    first, second, elsewhere = tmp_path / "first", tmp_path / "second", tmp_path / "elsewhere"
    for folder in (first / "deep/er", second, elsewhere):
        folder.mkdir(parents=True)
    (first / "net.pth").write_bytes(CONTENT[::-1])
    (first / "deep/er/net (1)").write_bytes(CONTENT)
    (first / "deep/circle").symlink_to(first)
    (first / "broken").symlink_to(tmp_path / "nothing")
    (second / "link").symlink_to(elsewhere)
    (elsewhere / "other.bin").write_bytes(b"head")
    cache_folder().write_text("not a folder")
    monkeypatch.setenv("CALOTYPE_MODELS", os.pathsep.join(map(str, [tmp_path / "typo", first, second])))
    assert files.fetch() == [first / "deep/er/net (1)", second / "link/other.bin"]
    assert file_server.asked == [] and "typo, which is not a folder" in caplog.text

    (first / "deep/er/net (1)").unlink()
    with pytest.raises(CalotypeError, match="cannot be written") as refusal:
        files.fetch()
    assert f"{first / 'net.pth'} has that name, but another checksum" in str(refusal.value)


def test_two_processes_share_one_download(files, file_server):
    program = f"from calotype.media.weights.downloads import *; print(flush=True); {files!r}.fetch()"
    file_server.fault = "stall"
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.DEVNULL) as first:
        wait_for(lambda: file_server.asked or first.poll() is not None)
        with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as second:
            second.stdout.readline()
            here_too_soon = files.downloads[0].cached.exists()
            file_server.go_on.set()
    assert (first.returncode, second.returncode) == (0, 0) and not here_too_soon
    assert files.is_here() and file_server.asked == ["/net.pth", "/head.pth"]


def test_alexnet_obeys_offline_mode_is_checked_and_stays_off_stdout(file_server, monkeypatch, tmp_path, capfd):
    from torchvision.models import AlexNet_Weights

    url = AlexNet_Weights.IMAGENET1K_V1.url
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    file_server.publish(transfer.file_name_of(url), CONTENT)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(CalotypeError, match=f"HF_HUB_OFFLINE is set. Get {url}"):
        alexnet.fetch_alexnet()
    assert file_server.asked == []
    monkeypatch.setenv("HF_HUB_OFFLINE", "0")
    with pytest.raises(CalotypeError, match="another checksum"):
        alexnet.fetch_alexnet()
    monkeypatch.setattr(alexnet, "_SHA256_START", hashlib.sha256(CONTENT).hexdigest()[:8])
    assert alexnet.fetch_alexnet().read_bytes() == CONTENT and capfd.readouterr().out == ""
