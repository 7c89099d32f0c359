import numpy as np
import pytest


@pytest.fixture(scope="session")
def tiny_model(tiny_runs):
    """The file of a barely trained model, which still interpolates."""
    return tiny_runs.run("depth") / "model.safetensors"


@pytest.fixture
def random():
    return np.random.default_rng(0)
