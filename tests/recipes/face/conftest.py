import numpy as np
import pytest
import torch

from calotype.engine.config.resolve import resolve
from calotype.engine.runtime.device import Runtime
from calotype.media.images import write_image
from calotype.recipes.face.prediction import FaceModel
from calotype.recipes.face.settings import PRESETS, FaceSettings

FACTS = {"attributes": ["Red", "Dark Hair"], "attribute_shares": [0.5, 0.25], "framing": [1.2, 0.0]}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("CALOTYPE_CACHE", str(tmp_path / "cache"))


@pytest.fixture(scope="session")
def make_model():
    """An untrained tiny model with the residual adjuster, ready to predict."""

    def make(overrides=None, runtime=None):
        torch.manual_seed(0)
        settings = resolve(FaceSettings, PRESETS["tiny"], {"network.adjuster": "residual"}, overrides or {})
        model = FaceModel(settings, FACTS)
        model.for_prediction(runtime or Runtime())
        return model

    return make


@pytest.fixture(scope="session")
def swatches(tmp_path_factory):
    """Forty images whose attributes can be read from their colour, the last eight kept for the test."""
    root, random = tmp_path_factory.mktemp("swatches"), np.random.default_rng(0)
    rows, splits = ["file,Red,Dark Hair"], ["file,partition"]
    for number in range(40):
        red, dark = number % 2, number // 2 % 2
        pixels = random.integers(0, 30, (16, 16, 3)) + np.array([200 * red, 200 * (1 - dark), 100])
        write_image(root / "images" / f"{number:02}.png", pixels.astype(np.uint8))
        rows.append(f"{number:02}.png,{red},{dark}")
        splits.append(f"{number:02}.png,{2 * (number >= 32)}")
    (root / "attributes.csv").write_text("\n".join(rows))
    (root / "partition.csv").write_text("\n".join(splits))
    return root
