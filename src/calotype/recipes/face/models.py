"""The face models that go by name."""

from pathlib import Path

from calotype.engine.contract.named_models import PackagedModel
from calotype.media.faces.published import FACE_LANDMARKER, YUNET

MODELS = (
    PackagedModel(
        name="face",
        about="edits Smiling, Male and Age_50_Plus in a photo of any size, and draws faces of 96 pixels",
        licence="Apache-2.0",
        file=Path(__file__).with_name("portrait.safetensors"),
        needs=(YUNET, FACE_LANDMARKER),
    ),
)
