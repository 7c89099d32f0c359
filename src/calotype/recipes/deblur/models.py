"""The deblur models that go by name."""

from pathlib import Path

from calotype.engine.contract.named_models import PackagedModel, PublishedModel
from calotype.media.weights.downloads import Download

_FFTFORMER = "https://raw.githubusercontent.com/kkkls/FFTformer/01306b5d4072146a011c8c6e9d4927cf4607f1d5"

MODELS = (
    PackagedModel(
        name="deblur",
        about="photos blurred by a shaking camera",
        licence="Apache-2.0",
        file=Path(__file__).with_name("default.safetensors"),
    ),
    PublishedModel(
        name="fftformer",
        about="motion blur in video frames, as in the GoPro set",
        licence="MIT",
        downloads=(
            Download(
                f"{_FFTFORMER}/pretrain_model/fftformer_GoPro.pth",
                66_441_171,
                "336717b7c4e97b66af112cc7878106cb185b698bd872c2a8247911507540b2a3",
            ),
        ),
    ),
)
