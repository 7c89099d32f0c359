import json
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tensorboard.compat.tensorflow_stub import pywrap_tensorflow

import calotype
from calotype.errors import CalotypeError
from calotype.media.weights.tensorflow import masked_crc32c, read_bundle
from calotype.recipes.face.settings import CELEBA_ATTRIBUTES
from calotype.recipes.face.training import Face
from tests.shared import REFERENCE

RUN = REFERENCE / "face" / "tiny_run"
FILES = ("model-1.index", "model-1.data-00000-of-00001")


def is_weight(key):
    return key.endswith("VARIABLE_VALUE") and "counter" not in key


@pytest.fixture
def run(tmp_path):
    return shutil.copytree(RUN, tmp_path / "run", copy_function=shutil.copyfile)


def reconfigure(run, **changes):
    (run / "config.json").write_text(json.dumps(json.loads((run / "config.json").read_text()) | changes))


@given(st.binary(max_size=300))
def test_the_checksum_is_tensorboards(data):
    assert masked_crc32c(data) == pywrap_tensorflow.masked_crc32c(data)


@pytest.mark.shared
def test_a_damaged_bundle_is_read_rightly_or_refused(tmp_path):
    whole = read_bundle(RUN / "model" / FILES[0], is_weight)
    assert len(whole) == 46

    @given(st.sampled_from(FILES), st.data())
    def check(name, data):
        contents = {file: bytearray((RUN / "model" / file).read_bytes()) for file in FILES}
        place = data.draw(st.integers(0, len(contents[name]) - 1))
        place = data.draw(st.sampled_from([place, -1 - place]))
        if flip := data.draw(st.integers(0, 255)):
            contents[name][place] ^= flip
        else:
            del contents[name][place:]
        for file, content in contents.items():
            (tmp_path / file).write_bytes(content)
        try:
            np.testing.assert_equal(read_bundle(tmp_path / FILES[0], is_weight), whole)
        except CalotypeError as error:
            assert name in str(error)

    check()


@pytest.mark.shared
def test_an_altered_index_with_a_sound_checksum_is_read_rightly_or_refused(tmp_path):
    table = (RUN / "model" / FILES[0]).read_bytes()
    shutil.copyfile(RUN / "model" / FILES[1], tmp_path / FILES[1])
    end = next(
        n for n in range(len(table), 0, -1) if masked_crc32c(table[:n]).to_bytes(4, "little") == table[n : n + 4]
    )

    @settings(max_examples=40)
    @given(st.integers(0, end - 1), st.binary(min_size=1, max_size=9))
    def check(place, junk):
        block = (table[:place] + junk + table[place + len(junk) :])[:end]
        (tmp_path / FILES[0]).write_bytes(block + masked_crc32c(block).to_bytes(4, "little") + table[end + 4 :])
        try:
            model = Face.convert(tmp_path, {}).model
        except CalotypeError as error:
            assert "model-1" in str(error)
        else:
            assert sum(tensor.sum().item() for tensor in model.state_dict().values()) == total

    total = sum(tensor.sum().item() for tensor in Face.convert(RUN, {}).model.state_dict().values())
    check()


@pytest.mark.shared
def test_convert_names_the_attributes_and_draws_the_web_demos_face(cli, tmp_path):
    out = tmp_path / "face.safetensors"
    result = cli("convert", "face", RUN, "--out", out)
    assert result.code == 0 and "-1 and 1" in result.err
    assert json.loads(cli("info", out, "--json").out)["attributes"] == list(CELEBA_ATTRIBUTES[:7])
    model, seen = calotype.load(out, device="cpu", precision="fp32"), []
    model.generator.register_forward_pre_hook(lambda _, inputs: seen.extend(inputs))
    model.predict(None, dict.fromkeys(model.attributes, 0) | {"Bald": 1, "Bangs": 0.5}, seed=7)
    np.testing.assert_allclose(seen[0][0], np.random.RandomState(7).normal(size=9), atol=1e-6)
    np.testing.assert_allclose(seen[1][0], [-0.94, -0.94, -0.94, -0.94, 0.98, 0.02, -0.94], atol=1e-6)


@pytest.mark.shared
def test_the_configuration_is_obeyed(run):
    reconfigure(run, attr=[8, 15, 20, 22, 26, 36, 39], leaky_alpha=0.1, train_adj=False)
    model = Face.convert(run, {"network.signed_labels": False}).model
    assert (model.attributes[2], model.settings.network.slope, model.adjuster) == ("Male", 0.1, None)
    assert not model.settings.network.signed_labels
    assert Face.convert(run, {"data.attributes": list("abcdefg")}).model.attributes == list("abcdefg")


@pytest.mark.shared
@pytest.mark.parametrize(
    ("changes", "message"),
    [({"attr": [1, 2]}, "has 7 attributes"), ({"attr": "all"}, "list of column"), ({"leaky_alpha": "x"}, "slope")],
)
def test_a_configuration_that_does_not_fit_is_refused(run, changes, message):
    reconfigure(run, **changes)
    with pytest.raises(CalotypeError, match=message):
        Face.convert(run, {})


@pytest.mark.shared
def test_the_pointer_cannot_lead_out_of_its_folder(run):
    pointer = run / "checkpoint" / "checkpoint"
    pointer.write_text('model_checkpoint_path: "/home/trainer/result/b/checkpoint/2-2"\n')
    assert Face.convert(run, {}).origin.endswith("2-2")
    pointer.write_text('model_checkpoint_path: "../model/model-1"\n')
    with pytest.raises(CalotypeError, match="names no checkpoint"):
        Face.convert(run, {})


def test_a_folder_without_a_checkpoint_is_refused(tmp_path):
    with pytest.raises(CalotypeError, match="no TensorFlow checkpoint"):
        Face.convert(tmp_path, {})
