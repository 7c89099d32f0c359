import pickle
from collections import OrderedDict

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import calotype
from calotype.errors import CalotypeError
from calotype.media.weights.paddle import read_pdparams
from calotype.recipes.font.convert import our_weights
from tests.shared import REFERENCE, seeded_weights

ARRAYS = {"a": np.arange(6, dtype="f4").reshape(2, 3), "b": np.asfortranarray(np.arange(6, dtype=">f8").reshape(2, 3))}


def checkpoint(**sections):
    named = {
        key: OrderedDict((name, (name, each)) for name, each in arrays.items()) for key, arrays in sections.items()
    }
    return pickle.dumps(named | {"epoch": 7, "loss": 0.5}, 4)


SMALL = checkpoint(generator=ARRAYS)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("paddle") / "last.pdparams"

    def read(content):
        path.write_bytes(content)
        return read_pdparams(path)

    return read


def test_layouts_and_step(read):
    np.testing.assert_equal(read(SMALL), ({"generator": ARRAYS}, 7))


def test_every_truncation_is_refused(read):
    for length in range(len(SMALL)):
        with pytest.raises(CalotypeError, match=r"last\.pdparams is damaged"):
            read(SMALL[:length])


@given(st.integers(0, len(SMALL) - 1), st.integers(1, 255))
def test_an_altered_byte_is_refused_or_alters_one_tensor_at_most(read, place, flip):
    """The format has no checksum, so a changed name or number cannot be noticed."""
    altered = bytearray(SMALL)
    altered[place] ^= flip
    try:
        sections, _ = read(bytes(altered))
    except CalotypeError as error:
        assert "last.pdparams" in str(error)
    else:
        found = [array for tensors in sections.values() for array in tensors.values()]
        assert sum(not np.array_equal(array, ARRAYS["a"]) for array in found) <= 1


def test_code_is_refused_and_not_run(read, tmp_path):
    class Opens:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with pytest.raises(CalotypeError, match="could run code"):
        read(pickle.dumps({"generator": {"a": Opens()}}, 4))
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "content",
    [
        checkpoint(generator={"a": np.array([1, "x"], object)}),
        b"\x80\x04\x8e" + (2**40).to_bytes(8, "little") + b".",  # A terabyte of bytes.
        b"\x80\x04}r\xff\xff\xff\x7f.",  # Two billion memo slots.
        pickle.dumps([1, 2], 4),
    ],
)
def test_unsound_content_is_refused(read, content):
    with pytest.raises(CalotypeError, match="not a Paddle checkpoint"):
        read(content)


def test_one_tensor_under_many_names_is_refused(read):
    with pytest.raises(CalotypeError, match="past the limit"):
        read(checkpoint(generator=dict.fromkeys(map(str, range(300)), np.zeros(2**17, "f4"))))


def test_batch_norm_names():
    names = our_weights(
        {f"decoder.layers.4.norm.{name}": np.ones(2) for name in ("weight", "bias", "_mean", "_variance")}
    )
    assert names.keys() == {f"decoder.4.norm.{name}" for name in torch.nn.BatchNorm2d(2).state_dict()}


@pytest.mark.shared
def test_convert_then_predict_gives_the_original_output(cli, tmp_path):
    cases, weights = np.load(REFERENCE / "font/cases.npz"), seeded_weights(REFERENCE / "font/weights.json")
    averaged = {name: array for name, array in weights.items() if not name.startswith(("feats", "projD"))}
    (tmp_path / "run").mkdir()
    (tmp_path / "run/last.pdparams").write_bytes(checkpoint(generator=ARRAYS, generator_ema=averaged))
    model = tmp_path / "model.safetensors"
    assert cli("convert", "font", tmp_path / "run", "--out", model, "--set", "size=64").code == 0

    pictures = {"content/湖": cases["content_64"][0]} | dict(
        zip(("own/江", "own/明"), cases["references_64"][0], strict=True)
    )
    for name, pixels in pictures.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / f"{name}.png")
    (tmp_path / "mapping.json").write_text('{"6E56": ["6C5F", "660E"]}')
    loaded = calotype.load(model, precision="fp32")
    drawn = loaded.predict(tmp_path / "own", content=tmp_path / "content", mapping=tmp_path / "mapping.json")
    np.testing.assert_allclose(drawn["湖"], (cases["output_64"][0, 0] + 1) * 127.5, atol=0.53)
    with pytest.raises(CalotypeError, match="--content"):
        loaded.predict(tmp_path / "own")


@pytest.mark.shared
def test_another_network_is_refused(cli, tmp_path):
    result = cli("convert", "font", REFERENCE / "font/tiny_paddle3.pdparams", "--out", tmp_path / "model.safetensors")
    assert result.code == 1 and "holds no FsFont generator" in result.err
    assert not list(tmp_path.iterdir())
