import numpy as np
import pytest
import torch

from calotype.engine.config.resolve import resolve
from calotype.engine.runtime.device import Runtime
from calotype.recipes.deblur.prediction import DeblurModel
from calotype.recipes.deblur.settings import PRESETS, DeblurSettings

_NETWORKS = {
    "published": {"scales": 3},
    "single": {"scales": 1},
    "unet": {"kind": "unet"},
    "nafnet": {"kind": "nafnet", "encoder_blocks": [1, 2], "decoder_blocks": [1, 1]},
    "fftformer": {"kind": "fftformer", "encoder_blocks": [1, 1, 1]},
}


@pytest.fixture
def random_model():
    """Build a small model by name. None of its weights is zero, so that every layer counts."""

    def build(name, **runtime):
        torch.manual_seed(0)
        model = DeblurModel(resolve(DeblurSettings, PRESETS["tiny"], {"network": _NETWORKS[name], "size": 32}), {})
        for parameter in model.parameters():
            if not parameter.any():
                torch.nn.init.normal_(parameter, std=0.2)
        model.for_prediction(Runtime(**runtime))
        return model

    return build


@pytest.fixture
def noise():
    random = np.random.default_rng(0)
    return lambda *shape, dtype=np.uint8: random.integers(np.iinfo(dtype).max + 1, size=shape, dtype=dtype)
