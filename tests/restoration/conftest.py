import numpy as np
import pytest
import torch


@pytest.fixture
def noise():
    random = np.random.default_rng(0)
    return lambda *shape, dtype=np.uint8: random.integers(np.iinfo(dtype).max + 1, size=shape, dtype=dtype)


@pytest.fixture
def spandrel_file(tmp_path):
    """Save a small Compact, as BasicSR would."""
    from spandrel.architectures.Compact import Compact

    def save(scale, channels=3):
        torch.manual_seed(0)
        network = Compact(num_in_ch=channels, num_out_ch=channels, num_feat=4, num_conv=1, upscale=scale)
        path = tmp_path / f"{scale}x.pth"
        torch.save({"params_ema": network.state_dict()}, path)
        return path

    return save
