"""The depth models that go by name."""

from pathlib import Path

from calotype.engine.contract.named_models import PackagedModel, PublishedModel
from calotype.media.weights.downloads import Download

_COSTDCNET = "https://raw.githubusercontent.com/kamse/CostDCNet/9df35c34a506b451c4a89cff95eaf4bf0bf36ef0/weights"

MODELS = (
    PackagedModel(
        name="depth",
        about="any sensor at any scale: points, LiDAR, zones, small or holed maps",
        licence="Apache-2.0",
        file=Path(__file__).with_name("universal.safetensors"),
    ),
    PublishedModel(
        name="costdcnet",
        about="rooms, from about 500 scattered, clean points",
        licence="AGPL-3.0",
        downloads=(
            Download(
                f"{_COSTDCNET}/enc2d.pth", 4_176_754, "fde4f20985f9dd30208ad01962fa9fa751ad3d27fa0a4cc96de4a25c3fe09ea9"
            ),
            Download(
                f"{_COSTDCNET}/enc3d.pth", 1_462_878, "b0dfb3d2b6d36c625bdb427540a86ab66f8d9ef42d83a1958eb8aad74face3f8"
            ),
            Download(
                f"{_COSTDCNET}/unet3d.pth",
                2_110_505,
                "0d43499dac85f5970550e55b5925c13a98f6474a07ac80da72b4b0bdd4da12e7",
            ),
        ),
    ),
)
