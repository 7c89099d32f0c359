import argparse
import random
import zipfile

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from calotype.errors import CalotypeError
from calotype.media.weights.torch_files import read_tensors, read_torch_file, unwrap_tensors

WEIGHTS = {"conv.weight": torch.arange(6.0), "head_module.bias": torch.ones(2)}


class Call:
    def __init__(self, function, *arguments):
        self.call = (function, arguments)

    def __reduce__(self):
        return self.call


def assert_right(tensors):
    assert tensors.keys() == WEIGHTS.keys() and all(tensors[name].equal(WEIGHTS[name]) for name in WEIGHTS)


@pytest.fixture(params=[True, False], ids=["zip", "legacy"])
def saved(tmp_path, request):
    def save(content):
        torch.save(content, tmp_path / "net.pth", _use_new_zipfile_serialization=request.param)
        return tmp_path / "net.pth"

    return save


def test_training_leftovers_may_lie_beside_the_weights(saved):
    path = saved({"args": argparse.Namespace(size=3), "best": np.float64(0.5), "model": {"params": WEIGHTS}})
    assert read_torch_file(path)["args"].size == 3
    assert_right(read_tensors(path))


def test_an_old_file_keeps_its_types_views_and_shared_storages(saved):
    whole = torch.arange(600.0)
    content = {"whole": whole, "view": whole[7:19].view(3, 4).T, "count": torch.tensor(5), "empty": torch.ones(0)}
    content |= {f"half {n}": torch.nn.Parameter(torch.full((3,), n).half()) for n in range(70)}
    torch.testing.assert_close(read_tensors(saved(content)), content, rtol=0, atol=0)


def test_safetensors_are_known_by_content(tmp_path):
    save_file(WEIGHTS, tmp_path / "net.bin")
    assert_right(read_tensors(tmp_path / "net.bin"))


def test_only_whole_prefixes_are_stripped():
    one = torch.ones(1)
    assert list(unwrap_tensors({"module.module.a._orig_mod.b": one}, "x")) == ["a.b"]
    kept = {"module.a": one, "my_orig_mod.module.b": one}
    assert unwrap_tensors(kept, "x") == kept


@pytest.mark.parametrize(
    "content", [{}, [1], {"gen": WEIGHTS, "dis": WEIGHTS}, {"a": torch.ones(1), "_orig_mod.a": torch.ones(1)}]
)
def test_what_is_not_one_network_is_refused(content):
    with pytest.raises(CalotypeError, match=r"net\.pth .*Save"):
        unwrap_tensors(content, "net.pth")


def test_a_crafted_pickle_runs_no_code(saved, tmp_path):
    with pytest.raises(CalotypeError, match="could run code"):
        read_torch_file(saved({"params": Call(open, str(tmp_path / "proof"), "w")}))
    assert not (tmp_path / "proof").exists()


def test_a_whole_network_is_refused_with_the_remedy(saved):
    with pytest.raises(CalotypeError, match=r"Linear.*state_dict"):
        read_torch_file(saved(torch.nn.Linear(2, 2)))


def test_claimed_sizes_are_refused_unallocated(saved):
    with pytest.raises(CalotypeError, match="past the limit of 16 times its size"):
        read_torch_file(saved({"args": argparse.Namespace(a=[torch.zeros(1).expand(10**6, 10**6)])}))
    with pytest.raises(CalotypeError, match="bytearray"):
        read_torch_file(saved(Call(bytearray, 10**12)))


def test_an_archive_that_unpacks_to_far_more_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("calotype.media.weights.torch_files.CHECKPOINT_ALLOWANCE_BYTES", 0)
    with zipfile.ZipFile(tmp_path / "net.pth", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("net/data.pkl", bytes(10**6))
    with pytest.raises(CalotypeError, match="past the limit"):
        read_torch_file(tmp_path / "net.pth")


def test_any_truncation_is_refused(saved):
    content = (path := saved(WEIGHTS)).read_bytes()
    for length in random.Random(0).sample(range(len(content)), 40):
        path.write_bytes(content[:length])
        with pytest.raises(CalotypeError, match=r"net\.pth is"):
            read_tensors(path)


def test_altered_weights_fail_their_checksum(tmp_path):
    torch.save(WEIGHTS, path := tmp_path / "net.pth")
    path.write_bytes(path.read_bytes().replace(np.float32(5).tobytes(), np.float32(7).tobytes()))
    with pytest.raises(CalotypeError, match="damaged"):
        read_tensors(path)


@pytest.mark.parametrize(
    ("content", "message"), [(b"version https://git-lfs.github", "git lfs pull"), (b"<html>", "not a PyTorch")]
)
def test_failed_downloads_are_recognised(tmp_path, content, message):
    (tmp_path / "net.pth").write_bytes(content)
    with pytest.raises(CalotypeError, match=message):
        read_tensors(tmp_path / "net.pth")
