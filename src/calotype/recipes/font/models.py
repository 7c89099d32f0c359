"""The font models that go by name."""

from pathlib import Path

from calotype.engine.contract.named_models import PackagedModel

MODELS = (
    PackagedModel(
        name="font",
        about="Chinese, Japanese, Korean and Latin, in the style of a hundred printed or handwritten glyphs",
        licence="Apache-2.0; its content faces, and so the fonts that it draws, OFL-1.1",
        file=Path(__file__).with_name("painter.safetensors"),
    ),
)
