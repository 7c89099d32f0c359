"""The reenact models that go by name."""

from pathlib import Path

from calotype.engine.contract.named_models import PackagedModel
from calotype.media.faces.published import FACE_LANDMARKER, YUNET

MODELS = (
    PackagedModel(
        name="reenact",
        about="any portrait that talks, blinks and turns a little, moved by a face mesh",
        licence="Apache-2.0",
        file=Path(__file__).with_name("mesh.safetensors"),
        needs=(YUNET, FACE_LANDMARKER),
    ),
)
