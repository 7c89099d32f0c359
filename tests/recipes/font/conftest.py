import shutil
from pathlib import Path

import matplotlib
import pytest
import torch

import calotype
from calotype.engine.config.resolve import resolve
from calotype.engine.storage.model_file import encode_model, header_for
from calotype.recipes.font.prediction import FontModel
from calotype.recipes.font.preparation import Request, prepare
from calotype.recipes.font.settings import PRESETS, FontSettings
from calotype.recipes.font.training import Font


@pytest.fixture(scope="session")
def fonts():
    return Path(matplotlib.get_data_path()) / "fonts" / "ttf"


@pytest.fixture(scope="session")
def prepared(fonts, tmp_path_factory):
    """Three seen fonts and the content font, two unseen fonts; E, j and 8 are the unseen characters."""
    seen = [fonts / f"{name}.ttf" for name in ("DejaVuSans-Bold", "DejaVuSerif", "DejaVuSansMono")]
    unseen = [fonts / f"{name}.ttf" for name in ("DejaVuSans-Oblique", "STIXGeneralBol")]
    out = tmp_path_factory.mktemp("font") / "data"
    prepare(Request(seen, fonts / "DejaVuSans.ttf", unseen, list("ABCDEabgijW./O8"), size=64), out)
    return out


@pytest.fixture
def data(prepared, tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(prepared, tmp_path / "data")


@pytest.fixture(scope="session")
def model_file(prepared, tmp_path_factory):
    """The `small` preset's generator, which draws legibly untrained, shaken so that references matter."""
    settings = resolve(FontSettings, PRESETS["small"], {"network.width": 4})
    torch.manual_seed(0)
    model = FontModel(settings, Font.training_data(prepared, settings).facts)
    torch.nn.init.normal_(model.generator.overall.weight, std=0.3)
    path = tmp_path_factory.mktemp("font") / "model.safetensors"
    path.write_bytes(encode_model(header_for(Font, model, origin="a test", licence="none", step=0), model.state_dict()))
    return path


@pytest.fixture(scope="session")
def model(model_file):
    return calotype.load(model_file, device="cpu", precision="fp32")
