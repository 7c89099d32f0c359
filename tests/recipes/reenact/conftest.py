import pytest
import torch
from skimage.data import astronaut

from calotype.engine.config.resolve import resolve
from calotype.engine.runtime.device import Runtime
from calotype.engine.storage.model_file import encode_model, header_for
from calotype.media.faces.boxes import Box, crop
from calotype.recipes.reenact.prediction import ReenactModel
from calotype.recipes.reenact.settings import PRESETS, ReenactSettings
from calotype.recipes.reenact.training import Reenact


def _random_model(kind="published", **settings):
    """A tiny model none of whose weights is zero, so that every layer counts."""
    torch.manual_seed(0)
    model = ReenactModel(resolve(ReenactSettings, PRESETS["tiny"], {"network.kind": kind}, settings), {})
    for parameter in model.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.1)
    return model


@pytest.fixture
def random_model():
    return _random_model


@pytest.fixture(scope="session")
def model_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    for kind in ("published", "warp"):
        model = _random_model(kind, size=32)
        (folder / f"{kind}.safetensors").write_bytes(encode_model(header_for(Reenact, model), model.state_dict()))
    return {path.stem: path for path in folder.iterdir()}


@pytest.fixture
def predictor():
    def build(kind, **runtime):
        model = _random_model(kind, size=32)
        model.for_prediction(Runtime(**runtime))
        return model

    return build


@pytest.fixture(scope="session")
def faces():
    """Crops of one portrait, each framed a little further right."""
    photo = astronaut()
    return lambda count, side=32: [crop(photo, Box(120 + 6 * n, 15, 186), side) for n in range(count)]
