import numpy as np
import pytest

import calotype
from tests.recipes.depth.frames import scene_frame, write_scene


@pytest.fixture(scope="session")
def tiny_model(tmp_path_factory):
    """The file of a barely trained model, which still interpolates."""
    folder = tmp_path_factory.mktemp("depth")
    write_scene(folder / "data" / "room", [scene_frame(seed) for seed in range(5)])
    settings = {"steps": 2, "workers": 0, "validate_every": None, "preview_every": None}
    calotype.train("depth", data=folder / "data", out=folder / "run", preset="tiny", settings=settings)
    return folder / "run" / "model.safetensors"


@pytest.fixture
def random():
    return np.random.default_rng(0)
